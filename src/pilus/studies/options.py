"""The options of `compare`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from pilus.engine.execution import Execution
from pilus.engine.stops import Budget


@dataclass(frozen=True)
class StudyOptions(Budget, Execution):
    """The arguments of `compare`. Those that are given replace a study file's values.

    Parameters
    ----------
    algorithms
        What to compare, as a list or as a dict by name. Each is an algorithm, the name of one, a
        `Grid`, or an outside optimiser ``function(fitness, space, max_evaluations, seed)``.
        Without `problems`, this is the path of a study file instead.
    problems
        A list, or a dict by name, of `Problem` objects or names of built-in ones.
    title
        The title of the report.
    replicates
        The runs of each algorithm on each problem; 20 by default.
    paired
        Whether the algorithms share each replicate's seed, which calls for the paired tests.
    on_error
        As for `pilus.minimize`.
    checkpoint
        A folder for the journal of finished runs, from which the study goes on if it is there.
    """

    algorithms: Any
    problems: Any = None
    _: KW_ONLY
    title: str | None = None
    replicates: int | None = None
    paired: bool | None = None
    on_error: str | None = None
