"""Running many replicates in parallel, with a journal from which they resume."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, TypeVar

from pilus.engine import signals
from pilus.engine.execution import wants_bar
from pilus.engine.storage.describe import Settings
from pilus.engine.workers.pool import spread
from pilus.errors import CheckpointError, InputError
from pilus.formats.atomic import replacing, sole_use

FILE_NAME = "finished.jsonl"
FORMAT = 1
SYNC_SECONDS = 5.0
REDRAW_SECONDS = 0.2

Row = dict[str, Any]
T = TypeVar("T")


class Journal:
    """The finished runs of one study, by key. Without a folder they are kept in memory alone.

    The file's first line describes the study, and each later one holds a run. A last line cut
    short by a kill is dropped; any other damage is refused, and the file is left untouched.

    Attributes
    ----------
    study
        The stored description, or None if there is none yet.
    """

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.path = None if folder is None else Path(folder).absolute() / FILE_NAME
        self.study: Row | None = None
        self.rows: dict[str, Row] = {}
        self._revisions: dict[str, int] = {}
        self._whole_bytes = 0
        self._sync_due = 0.0
        if self.path is None:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.exists():
                self._read(self.path)
        except OSError as error:
            raise InputError(f"cannot keep a journal in {folder}: {error.strerror}") from None

    def claim(self, study: Mapping[str, Any]) -> None:
        """Say what decides the runs' results. A journal of anything else is refused."""
        settings = Settings.of(study)
        if self.study is None:
            self.study, self._revisions = settings.chosen, settings.revisions
        elif difference := settings.difference(self.study, self._revisions):
            raise self.refusal(difference)
        elif revised := settings.revised(self._revisions):
            warnings.warn(
                f"{self.path} holds runs of another revision of {', '.join(revised)}. They are "
                "kept; for a study of this revision alone, use another folder",
                RuntimeWarning, stacklevel=3,
            )  # fmt: skip

    def refusal(self, difference: str) -> CheckpointError:
        """The error for a journal of another study."""
        return CheckpointError(
            f"{self.path} is from another study: {difference}. Restore that, or use another folder"
        )

    def run(
        self,
        function: Callable[[T], Row],
        tasks: Mapping[str, T],
        workers: int = 1,
        executor: Executor | None = None,
        progress: bool | None = None,
        rescue: Callable[[T], Row] | None = None,
    ) -> list[Row]:
        """Do the tasks whose keys are missing, and return each task's row, in the tasks' order.

        A row is JSON data. Ctrl-C and SIGTERM raise KeyboardInterrupt, with no finished run lost.
        `rescue` does a task that keeps killing its worker.
        """
        keys = [key for key in tasks if key not in self.rows]
        signalled = len(signals.received)
        if keys:
            with (
                sole_use(self.path),
                signals.caught(_interrupt, terminate=self.path is not None),
                _counter(len(tasks), progress) as show,
                contextlib.closing(
                    spread(function, [tasks[key] for key in keys], workers, executor, rescue)
                ) as finished,
            ):
                if self.path is not None and self._whole_bytes:
                    os.truncate(self.path, self._whole_bytes)
                show(len(tasks) - len(keys))
                for count, (index, row) in enumerate(finished, len(tasks) - len(keys) + 1):
                    if len(signals.received) > signalled:
                        raise KeyboardInterrupt  # a fitness caught it, which spoilt this run
                    self._append(keys[index], row)
                    show(count)
        return [self.rows[key] for key in tasks]

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if number > 1 and not line.endswith(b"\n"):
                    break
                try:
                    entry = json.loads(line)
                    if number == 1 and entry["format"] > FORMAT:
                        raise CheckpointError(f"{path} is from a later Pilus; upgrade to open it")
                    if entry.pop("crc") != _checksum(entry) or not line.endswith(b"\n"):
                        raise ValueError
                    if number == 1:
                        self.study = dict(entry["study"])
                        self._revisions = dict(entry.get("revisions", {}))
                    else:
                        self.rows[entry["key"]] = entry["row"]
                except CheckpointError:
                    raise
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    cure = "delete that line, and its run is done again"
                    raise CheckpointError(
                        f"{path}, line {number} is damaged; "
                        + (cure if number > 1 else "use another folder")
                    ) from None
                self._whole_bytes += len(line)

    def _append(self, key: str, row: Row) -> None:
        line = _line({"key": key, "row": row})
        self.rows[key] = json.loads(line)["row"]  # as a resumed study would see it
        if self.path is None:
            return
        if not self._whole_bytes:  # made with the first run, so a mistyped study leaves no file
            with replacing(self.path, durable=True) as file:
                head = {"format": FORMAT, "study": self.study, "revisions": self._revisions}
                file.write(_line(head))
        with self.path.open("ab") as file:
            file.write(line)
            file.flush()
            self._whole_bytes = file.tell()
            if time.monotonic() >= self._sync_due:
                os.fsync(file.fileno())
                self._sync_due = time.monotonic() + SYNC_SECONDS


def run_seed(seed: int, *names: object) -> int:
    """A seed from 1 to 2**31 - 1, which depends on the study's seed and the run's names alone."""
    digest = hashlib.sha256(json.dumps([seed, *names]).encode()).digest()
    return 1 + int.from_bytes(digest[:8]) % (2**31 - 1)


def _checksum(entry: Row) -> int:
    return zlib.crc32(json.dumps(entry).encode())


def _line(entry: Row) -> bytes:
    return json.dumps(entry | {"crc": _checksum(entry)}, separators=(",", ":")).encode() + b"\n"


def _interrupt() -> None:
    raise KeyboardInterrupt


@contextlib.contextmanager
def _counter(total: int, wanted: bool | None) -> Iterator[Callable[[int], None]]:
    if not wants_bar(wanted):
        yield lambda done: None
        return
    from pilus.engine.bar import Bar

    bar, due = Bar(), 0.0

    def show(done: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            bar.show(f"{done:,} of {total:,} runs", done / total)
            due = time.monotonic() + REDRAW_SECONDS

    with contextlib.closing(bar):
        yield show
