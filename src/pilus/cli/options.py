"""The options that commands share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


@Parameter(name="*", group="Running and output")
@dataclass(frozen=True, kw_only=True)
class Common:
    """The options of every command that writes a folder.

    Parameters
    ----------
    seed
        One seed gives one answer. By default one is drawn.
    workers
        Threads or processes; -1 for one a core.
    scheduler
        The address of a Dask scheduler to work on.
    out
        The folder to write. By default a fresh one is made.
    overwrite
        Replace an earlier run in that folder.
    no_report
        Skip report.html.
    quiet
        Show no progress.
    json
        Print the result as JSON.
    """

    seed: int | None = None
    workers: int = 1
    scheduler: str | None = None
    out: Path | None = None
    overwrite: bool = False
    no_report: bool = False
    quiet: bool = False
    json: bool = False


@Parameter(name="*", group="Stops")
@dataclass(frozen=True, kw_only=True)
class Limits:
    """The stops of every search.

    Parameters
    ----------
    max_evaluations
        Stop at this many evaluations.
    max_generations
        Stop after this many generations.
    max_time
        Stop after this many seconds.
    target
        Stop at a fitness this good.
    patience
        Stop after this many generations without a gain.
    """

    max_evaluations: int | None = None
    max_generations: int | None = None
    max_time: float | None = None
    target: Annotated[float | None, Parameter(name=("--target", "--target-fitness"))] = None
    patience: int | None = None


COMMON = Common()
LIMITS = Limits()
