"""A command's folder: claiming it, keeping an earlier run safe, and noting the command in it."""

from __future__ import annotations

import contextlib
import json
import shutil
import sys
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from pilus.engine import signals
from pilus.errors import InputError
from pilus.formats.atomic import sole_use, write_text

COMMAND_FILE = "command.json"
COMMAND_FORMAT = 1
# What a later run in the same folder must not mistake for its own.
RUN_FILES = (
    "checkpoint.npz", "result.json", "history.csv", "transfers.csv", "figures.json",
    "report.html", "runs.csv", "finished.jsonl", "summary.csv", "tests.csv", "pairs.csv",
    "front.csv",
)  # fmt: skip


@contextlib.contextmanager
def continued(folder: Path, stops: dict[str, Any] | None) -> Iterator[None]:
    """Hold a run's folder, and note new stops in it, which then outlast a kill."""
    path = folder / COMMAND_FILE
    with sole_use(folder):
        before = path.read_text("utf-8")
        if stops is not None:
            write_text(path, json.dumps(json.loads(before) | {"stops": stops}))
        try:
            yield
        except InputError:
            write_text(path, before)
            raise


@contextlib.contextmanager
def claimed(out: Path | None, overwrite: bool, command: dict[str, Any]) -> Iterator[Path]:
    """Hold the folder `out`, or a fresh one, and note the command in it."""
    folder = out or _fresh_folder(command["arguments"][0])
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file; name a folder")
    held = list(folder.iterdir()) if folder.exists() else []
    if held and not overwrite:
        cure = f"go on with `pilus resume {folder}`, " if folder / COMMAND_FILE in held else ""
        raise InputError(f"{folder} is not empty; {cure}name another --out, or add --overwrite")
    made = not out or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with sole_use(folder), _set_aside(folder):
            write_text(folder / COMMAND_FILE, json.dumps({"format": COMMAND_FORMAT, **command}))
            yield folder
    except InputError:
        if made and not any(folder.iterdir()):
            folder.rmdir()
        raise


@contextlib.contextmanager
def _set_aside(folder: Path) -> Iterator[None]:
    """Keep an earlier run in a subfolder until this one has ended well.

    If this one fails with nothing saved, the earlier one is put back.
    """
    names = [name for name in (*RUN_FILES, COMMAND_FILE) if (folder / name).exists()]
    earlier = _numbered(folder / "earlier") if names else None
    for name in names:
        (folder / name).replace(f"{earlier}/{name}")
    signalled = len(signals.received)
    try:
        yield
    except BaseException as error:
        saved = any((folder / name).exists() for name in RUN_FILES)
        if not saved and (earlier or isinstance(error, InputError)):
            (folder / COMMAND_FILE).unlink(missing_ok=True)
            for name in names:
                Path(f"{earlier}/{name}").replace(folder / name)
            if earlier:
                earlier.rmdir()
        raise
    else:
        if earlier and len(signals.received) == signalled:
            shutil.rmtree(earlier)
    finally:
        if earlier and earlier.exists():
            print(f"pilus: the earlier run is kept in {earlier}", file=sys.stderr)


def _fresh_folder(command: str) -> Path:
    return _numbered(Path(f"pilus-{command}-{time.strftime('%Y%m%d-%H%M%S')}"))


def _numbered(stem: Path) -> Path:
    """Make a folder of this name, with a number if the name is taken."""
    for number in count(1):
        folder = stem if number == 1 else Path(f"{stem}-{number}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder
