"""Writing a file so that it is either whole or as it was, and has one writer at a time."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pilus.errors import CheckpointError


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is complete.

    With `durable` it is on the disk first, so that it also outlasts a power cut.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a file with UTF-8 text."""
    with replacing(path) as file:
        file.write(text.encode())


@contextmanager
def sole_use(path: Path | None) -> Iterator[None]:
    """Hold a file or a folder, or refuse if another process does.

    The system drops the lock of a killed process, and workers do not inherit it. Where there are
    no POSIX locks (Windows, and some cluster file systems) the run goes on without one.
    """
    if path is None or sys.platform == "win32":
        yield
        return
    import fcntl

    lock = path / ".lock" if path.is_dir() else path.with_name(f".{path.name}.lock")
    lock = lock.absolute()
    while True:
        with lock.open("ab") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    raise CheckpointError(
                        f"{path} is in use by a run that is still going; wait for it, stop it, "
                        "or give this run a place of its own"
                    ) from None
            try:
                if not os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                    continue
            except FileNotFoundError:  # its last holder removed it after we opened it
                continue
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)
            return
