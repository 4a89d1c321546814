"""Writing a file so that it is either whole or as it was, and has one writer at a time."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pilus.errors import CheckpointError


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is complete.

    With `durable` it is on the disk first, so that it also outlasts a power cut.
    """
    partial = path.with_name(f".pilus-{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # and never write through a link of that name
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a file with UTF-8 text."""
    with replacing(path) as file:
        file.write(text.encode())


@contextmanager
def sole_use(path: Path | None, wait: float = 0) -> Iterator[None]:
    """Hold a file or a folder, or refuse if another process still does after `wait` seconds.

    The system drops the lock of a killed process. On a file system without locks, as on some
    clusters, the run goes on without one.
    """
    if path is None:
        yield
        return
    from filelock import FileLock, Timeout

    name = path / ".pilus-lock" if path.is_dir() else path.with_name(f".pilus-{path.name}.lock")
    lock = FileLock(name.absolute(), timeout=wait, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise CheckpointError(
            f"{path} is in use by a run that is still going; wait for it, stop it, "
            "or give this run a place of its own"
        ) from None
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    try:
        yield
    finally:
        with suppress(OSError):  # while it is held, so that no other run can have taken it
            os.unlink(lock.lock_file)
        lock.release()
