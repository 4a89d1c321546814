"""The options that commands share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pilus.engine.execution import Basics
from pilus.engine.stops import Stops


@Parameter(name="*", group="Running and output")
@dataclass(frozen=True, kw_only=True)
class Common(Basics):
    """The options of every command that writes a folder.

    Parameters
    ----------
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
