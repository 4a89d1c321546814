"""`pilus resume`. A folder may come from anyone, so it is checked before it is obeyed."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from pilus.cli.main import TOOLS, parsed
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import Resumption, resumption
from pilus.cores import BLAS_LIMITS
from pilus.engine.storage.command import COMMAND_FILE, Record, read_command
from pilus.engine.storage.folder import INCOMING, opened
from pilus.errors import InputError
from pilus.formats.digest import file_digest, input_digest
from pilus.problems import userfile


def resume(folder: Path, /, *python: Path, limits: Limits = LIMITS, common: Common = COMMON) -> int:
    """Go on with a run, or extend a finished one.

    Stops given here replace all of the run's own from now on, and count from its very start.
    Give --workers or --scheduler again; without them a tool uses the cores of this machine.

    Parameters
    ----------
    folder
        The folder of a run that a command began.
    python
        The run's Python file, if it has been edited or lies within the folder. Unless it is named
        here, such a file is not run.
    """
    if common.out or common.overwrite:
        raise InputError("a resumed run stays in its folder; leave out --out and --overwrite")
    if (folder / INCOMING).exists():
        with opened(folder):
            pass
    record, home = read_command(folder), folder.resolve()
    named = [path.resolve() for path in python]
    try:
        limits = Limits(**record.get("stops", {})) if limits == LIMITS else limits
    except TypeError as error:
        raise InputError(f"{folder / COMMAND_FILE} is damaged: {error}") from None
    directory = next(path for path in _places(record, home, ".") if path.is_dir())
    arguments = record["arguments"]
    for name, digest in record["inputs"].items():
        found = _find(name, digest, _places(record, home, name), named)
        if found != (directory / name).resolve():
            arguments = [_with_path(word, name, found) for word in arguments]
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(directory))
        command = parsed(arguments)
        if arguments[0] == "resume" or "common" not in inspect.signature(command.func).parameters:
            raise InputError(f"{folder / COMMAND_FILE} names no search, so it is not carried out")
        resumed = Resumption(arguments[0], dataclasses.replace(common, out=home), limits)
        stack.callback(resumption.reset, resumption.set(resumed))
        check = partial(_check_python, record, home, named)
        stack.callback(userfile.guard.reset, userfile.guard.set(check))
        os.environ["PYTHONSAFEPATH"] = "1"  # a new worker imports nothing from that directory
        if resumed.command in TOOLS:  # as `program` does, but NumPy is loaded by now
            stack.enter_context(threadpool_limits(1, "blas"))
            os.environ.update(dict.fromkeys(BLAS_LIMITS, "1"))
        return command()


def _places(record: Record, home: Path, name: str) -> Iterator[Path]:
    """Where a path of the run may be now: moved with its folder, where it was, or here."""
    was = os.path.join(record["directory"], name)
    with contextlib.suppress(ValueError):  # on another drive
        yield (home / os.path.relpath(was, record["folder"])).resolve()
    yield from (Path(place).resolve() for place in (was, name, Path(name).name))


def _find(name: str, digest: str, places: Iterator[Path], named: list[Path]) -> Path:
    """An input's file. `_check_python` has the last word on a Python file."""
    files = (path for path in places if path.is_file())
    if name.endswith(".py"):
        found = next((path for path in named if path.name == Path(name).name), None)
        found = found or next(files, None)
    else:
        same = (path for path in files if not digest or input_digest(path, digest) == digest)
        found = next(same, None)
    if found is None:
        raise InputError(
            f"{name} has changed or gone since the run began; restore it, or resume from the "
            "folder that holds it"
        )
    return found


def _with_path(word: str, name: str, found: Path) -> str:
    """An argument with an input's new path, if it is PATH, --flag=PATH or PATH:NAME."""
    flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    path, colon, tail = value.rpartition(":") if ".py:" in value else (value, "", "")
    return f"{flag}{equals}{found}{colon}{tail}" if path and Path(path) == Path(name) else word


def _check_python(record: Record, home: Path, named: list[Path], path: Path) -> None:
    if path.resolve() in named:
        return
    again = f"`pilus resume {home} {path}`"
    if any(place.is_relative_to(home) for place in (path.resolve(), path.absolute())):
        raise InputError(f"{path} lies in the run's folder, so it is run only if named: {again}")
    if file_digest(path) not in record["inputs"].values():
        raise InputError(
            f"{path} has changed since the run began, or the run did not record it. Restore it; "
            f"or, if it gives the values that it gave before, name it: {again}"
        )
