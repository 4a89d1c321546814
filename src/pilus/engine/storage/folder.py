"""A command's folder, in which only the files that a run has recorded as its own are replaced.

command.json lists them under "files", each with its SHA-256; a file that the run is still writing
has none. A new set of files is first gathered in STAGING with its own command.json. Renaming that
to INCOMING commits it, and whoever next opens the folder can finish moving the files into place.
"""

from __future__ import annotations

import contextlib
import fnmatch
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pilus.engine import signals
from pilus.engine.storage.command import COMMAND_FILE, COMMAND_FORMAT, Record, read_command
from pilus.errors import InputError
from pilus.formats.atomic import sole_use, write_text
from pilus.formats.digest import file_digest

RESULT_FILE = "result.json"
STAGING, INCOMING = ".pilus-staging", ".pilus-incoming"
LIVE = "checkpoint.npz", "finished.jsonl", "runs.csv"
"""The files that a run writes in place as it goes."""


class RunFolder:
    """A folder that this process holds. `record` is its command.json, or empty if it has none."""

    def __init__(self, path: Path) -> None:
        self.path, self.record = path, dict[str, Any]()
        self._inputs: list[Path] = []
        with contextlib.suppress(InputError):
            self.record = read_command(path)
        if (path / INCOMING).exists():
            self._install()

    def owns(self, name: str) -> bool:
        """Whether a file is there as the run wrote it, and is no input of the present one."""
        file, digest = self.path / name, self.record.get("files", {}).get(name)
        if name == COMMAND_FILE and self.record:
            digest = ""
        if digest is None or file.is_symlink() or not file.is_file() or self._is_input(file):
            return False
        return not digest or file_digest(file) == digest

    def check(self, patterns: Iterable[str], inputs: Sequence[Path] = ()) -> None:
        """Refuse if a file that may be written is an input, or is not the run's own."""
        self._inputs, names = list(filter(os.path.exists, inputs)), os.listdir(self.path)
        for pattern in (COMMAND_FILE, *patterns):
            for name in names:
                if fnmatch.fnmatchcase(name.lower(), pattern) and not self.owns(name):
                    what = "which no run wrote"
                    if self._is_input(self.path / name):
                        what = "which is an input"
                    elif name in self.record.get("files", ()):
                        what = "which has been changed since the run wrote it"
                    raise InputError(
                        f"this would replace {self.path / name}, {what}; move that file, or use "
                        "another folder"
                    )

    def note(self, **entries: Any) -> None:
        """Change some entries of command.json."""
        write_text(self.path / COMMAND_FILE, json.dumps(self.record | entries))
        self.record |= entries

    def publish(self, write: Callable[[Path], None], keep: bool = False) -> None:
        """Have the result's files written, and put them in place, all or none.

        Those of an earlier sitting are removed, unless they are to `keep`.
        """
        files = self.record.get("files", {})
        kept = {name: digest for name, digest in files.items() if keep or name in LIVE}
        self._replace(self.record | {"files": kept}, write)

    def _is_input(self, file: Path) -> bool:
        return file.exists() and any(file.samefile(path) for path in self._inputs)

    def _own_files(self) -> list[str]:
        """With result.json first: while it is there, so are the others."""
        names = filter(self.owns, self.record.get("files", ()))
        return sorted(names, key=lambda name: name != RESULT_FILE)

    @contextlib.contextmanager
    def _staged(self) -> Iterator[Path]:
        staging = self.path / STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
        except OSError as error:
            if error.filename:
                error.filename = str(error.filename).replace(str(staging), str(self.path))
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _replace(self, record: Record, write: Callable[[Path], None]) -> None:
        with self._staged() as staging:
            write(staging)
            files = {file.name: file_digest(file) for file in staging.iterdir()}
            record = record | {"format": COMMAND_FORMAT, "files": record["files"] | files}
            write_text(staging / COMMAND_FILE, json.dumps(record))
            staging.rename(self.path / INCOMING)
        self._install()

    def _install(self) -> None:
        """Move INCOMING into place. result.json is the first to go and the last to come."""
        incoming = self.path / INCOMING
        if incoming.is_symlink():
            raise InputError(f"{incoming} is a link, which no run makes; remove it")
        if (incoming / COMMAND_FILE).exists():
            record, arriving = read_command(incoming), set(os.listdir(incoming)) - {COMMAND_FILE}
            for name in self._own_files():
                if name in arriving or name not in record["files"]:
                    (self.path / name).unlink()
            for name in sorted(arriving, key=lambda name: name == RESULT_FILE):
                target = _free_name(self.path / name)
                (incoming / name).rename(target)
                if target.name != name:
                    print(f"pilus: {self.path / name} is taken; wrote {target}", file=sys.stderr)
            (incoming / COMMAND_FILE).replace(self.path / COMMAND_FILE)
            self.record = record
        shutil.rmtree(incoming)  # renaming a file onto another link to itself leaves both

    def _begin(self, patterns: Sequence[str]) -> None:
        live = {name: "" for name in LIVE if name in patterns}
        self.note(format=COMMAND_FORMAT, files=self.record["files"] | live)

    def _set_aside(self) -> Path:
        """Put a second link to each of the run's files in a subfolder."""
        with self._staged() as staging:
            for name in (*self._own_files(), COMMAND_FILE):
                try:
                    os.link(self.path / name, staging / name)
                except OSError:  # a file system without hard links
                    shutil.copy2(self.path / name, staging / name)
            return staging.rename(_free_name(self.path / "earlier"))


@contextlib.contextmanager
def opened(path: Path) -> Iterator[RunFolder]:
    """Hold a folder against other processes."""
    with sole_use(path):
        yield RunFolder(path)


@contextlib.contextmanager
def continued(
    path: Path, patterns: Sequence[str], inputs: Sequence[Path], entries: Record
) -> Iterator[RunFolder]:
    """Hold a run's folder to go on with it. The `entries` are noted, unless they prove bad."""
    with opened(path) as folder:
        folder.check(patterns, inputs)
        before = (path / COMMAND_FILE).read_text("utf-8")
        folder.record |= entries
        folder._begin(patterns)
        try:
            yield folder
        except InputError:
            write_text(path / COMMAND_FILE, before)
            raise


@contextlib.contextmanager
def claimed(
    out: Path | None, overwrite: bool, patterns: Sequence[str], inputs: Sequence[Path],
    command: Record,
) -> Iterator[RunFolder]:  # fmt: skip
    """Hold `out`, or a fresh folder, for a new run whose files match the `patterns`.

    An earlier run is kept in a subfolder until this one has ended well. If this one fails with
    nothing saved, the earlier one is put back.
    """
    path = out or _fresh_folder(command["arguments"][0])
    if path.exists() and not path.is_dir():
        raise InputError(f"--out {path} is a file; name a folder")
    if not overwrite and any(not file.name.startswith(".pilus") for file in path.glob("*")):
        cure = f"go on with `pilus resume {path}`, " * (path / COMMAND_FILE).exists()
        raise InputError(f"{path} is not empty; {cure}name another --out, or add --overwrite")
    made = not out or not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with opened(path) as folder:
            folder.check(patterns, inputs)
            with _earlier_kept(folder):
                record = command | {"folder": str(path.resolve()), "files": {}}
                folder._replace(record, lambda staging: None)
                folder._begin(patterns)
                yield folder
    finally:
        if made and not any(path.iterdir()):
            path.rmdir()


@contextlib.contextmanager
def _earlier_kept(folder: RunFolder) -> Iterator[None]:
    earlier, signalled = folder._set_aside() if folder.record else None, len(signals.received)
    first = folder.record
    try:
        yield
    except BaseException as error:
        if (folder.path / INCOMING).exists():
            folder._install()
        saved = folder.record is not first and folder._own_files()
        if earlier and not saved:
            earlier.rename(folder.path / INCOMING)
            folder._install()
        elif isinstance(error, InputError) and not saved:
            (folder.path / COMMAND_FILE).unlink(missing_ok=True)
        raise
    else:
        if earlier and len(signals.received) == signalled:
            old = RunFolder(earlier)
            for name in (*old._own_files(), COMMAND_FILE):
                (earlier / name).unlink()
            with contextlib.suppress(OSError):  # the user has put something in it meanwhile
                earlier.rmdir()
    finally:
        if earlier and (earlier / COMMAND_FILE).exists():
            print(f"pilus: the earlier run is kept in {earlier}", file=sys.stderr)


def _fresh_folder(command: str) -> Path:
    while True:
        path = _free_name(Path(f"pilus-{command}-{time.strftime('%Y%m%d-%H%M%S')}"))
        with contextlib.suppress(FileExistsError):  # another run took it just now
            path.mkdir()
            return path


def _free_name(path: Path) -> Path:
    """This path, with a number if it is taken."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return (
        path if not os.path.lexists(path) else next(x for x in numbered if not os.path.lexists(x))
    )
