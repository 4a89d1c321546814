"""The options that commands share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pilus.engine.execution import Seeded
from pilus.engine.stops import Stops


@Parameter(name="*", group="Running and output")
@dataclass(frozen=True, kw_only=True)
class Common(Seeded):
    """The options of every command that writes a folder.

    Parameters
    ----------
    workers
        The number of threads or processes; -1 for one a core. By default motif, gp, phylo, align
        and tsp use the cores that they are allowed, up to OMP_NUM_THREADS, and the rest use one.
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

    workers: int | None = None
    scheduler: str | None = None
    out: Path | None = None
    overwrite: bool = False
    no_report: bool = False
    quiet: bool = False
    json: bool = False


@Parameter(name="*", group="Stops")
@dataclass(frozen=True, kw_only=True)
class Limits(Stops):
    """The stops of every search."""

    target: Annotated[float | None, Parameter(name=("--target", "--target-fitness"))] = None


COMMON = Common()
LIMITS = Limits()
