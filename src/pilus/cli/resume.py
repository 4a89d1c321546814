"""`pilus resume`."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from pathlib import Path

from pilus.cli.main import COMMANDS, app
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import Resumption, resumption
from pilus.engine.storage.folder import COMMAND_FILE
from pilus.errors import InputError


def resume(folder: Path, /, *, limits: Limits = LIMITS, common: Common = COMMON) -> int:
    """Go on with a run, or extend a finished one.

    Stops given here replace all of the run's own from now on, and count from its very start.
    Give --workers or --scheduler again. The run's command is carried out again, so a FILE.py
    that it names is run.

    Parameters
    ----------
    folder
        The folder of a run that a command began.
    """
    if common.out or common.overwrite:
        raise InputError("a resumed run stays in its folder; leave out --out and --overwrite")
    path = folder / COMMAND_FILE
    try:
        stored = json.loads(path.read_bytes())
        arguments, directory = list(stored["arguments"]), Path(stored["directory"])
        if arguments[0] not in COMMANDS.keys() - {"resume"}:
            raise ValueError("it names no search")
        limits = Limits(**stored.get("stops", {})) if limits == LIMITS else limits
        resumed = Resumption(
            dataclasses.replace(common, out=folder.absolute()), limits, dict(stored["inputs"])
        )
    except FileNotFoundError:
        raise InputError(
            f"{folder} has no {COMMAND_FILE}, so no command began a run there"
        ) from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    token = resumption.set(resumed)
    try:
        with contextlib.chdir(directory if directory.is_dir() else "."):
            return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    finally:
        resumption.reset(token)
