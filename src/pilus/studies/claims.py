"""What `pilus reproduce` gives: a paper's claims beside our figures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pilus.report.page import Section

EXPERIMENTS = "petri", "riga", "motif", "repeats", "phylo", "align", "tsp"
"""Each has a module `pilus.studies.papers.NAME` with ``reproduce(request) -> Reproduction``."""


@dataclass(frozen=True)
class Request:
    """How to run an experiment. `quick` takes seconds; without `data`, inputs are generated."""

    quick: bool = False
    data: Sequence[Path] = ()
    seed: int = 1
    workers: int = 1
    executor: Executor | None = None
    folder: Path | None = None
    progress: bool | None = None


@dataclass(frozen=True)
class Claim:
    """A statement of the paper, our figure, and whether they agree; None if none can be drawn."""

    paper: str
    ours: str
    agrees: bool | None


@dataclass(frozen=True)
class Reproduction:
    """The outcome of an experiment.

    Attributes
    ----------
    choices
        The settings that are ours, not the paper's.
    runs
        One row a run, all with the same keys; they become runs.csv.
    sections
        Makes the report's own figures and tables. It is called within `report.page.style`.
    """

    title: str
    claims: Sequence[Claim]
    choices: Sequence[str]
    runs: Sequence[dict[str, Any]]
    sections: Callable[[], list[Section]] = field(default=list)
