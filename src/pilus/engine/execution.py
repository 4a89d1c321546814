"""How a run is carried out: its seed, workers, checkpoint and progress bar."""

from __future__ import annotations

import os
import sys
from concurrent.futures import Executor
from dataclasses import dataclass

from pilus.cores import allowed_cores
from pilus.errors import InputError, check_count, check_positive


@dataclass(frozen=True, kw_only=True)
class Seeded:
    """The part of `Execution` that is the same in Python and on the command line.

    Parameters
    ----------
    seed
        One seed gives one answer. By default one is drawn, and kept in the result.
    """

    seed: int | None = None


@dataclass(frozen=True, kw_only=True)
class Execution(Seeded):
    """How a run is carried out. Only the seed can change its answer.

    Parameters
    ----------
    workers
        The number of threads or processes; -1 for one a core.
    executor
        A `concurrent.futures.Executor` or a Dask client to work on.
    checkpoint
        A file to save to as the run goes, and to go on from if it is there.
    progress
        Whether to show a progress bar; by default, on a terminal.
    timeout
        The seconds after which a call of the fitness has failed.
    """

    workers: int = 1
    executor: Executor | None = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: bool | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.seed is not None:
            check_count("seed", self.seed, 0)
        worker_count(self.workers)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError("executor must be a concurrent.futures.Executor")
        if self.timeout is not None:
            check_positive("timeout", self.timeout)


def worker_count(workers: int) -> int:
    """The number of workers, where -1 is one for each core that this process may use."""
    if workers != -1:
        check_count("workers (-1 for one a core)", workers)
        return workers
    return allowed_cores()


def wants_bar(progress: bool | None) -> bool:
    """Whether to show a progress bar: as the user said, or else on a terminal."""
    return sys.stderr is not None and sys.stderr.isatty() if progress is None else progress
