"""What the scikit-learn estimators share."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from pilus.api.result import Result
from pilus.engine.execution import worker_count

P = ParamSpec("P")
R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Conventions:
    """scikit-learn's names for the seed and the workers.

    Parameters
    ----------
    random_state
        The seed, as a number or a `numpy.random.RandomState`.
    n_jobs
        The number of workers: -1 for one a core, -2 for all cores but one, and so on.
    """

    random_state: Any = None
    n_jobs: int | None = None


def workers_of(n_jobs: int | None) -> int:
    """The workers that `n_jobs` stands for, among the cores that this process may use."""
    return max(worker_count(-1) + 1 + n_jobs, 1) if n_jobs and n_jobs < 0 else n_jobs or 1


def uninterrupted(search: Callable[P, R], *arguments: P.args, **keywords: P.kwargs) -> R:
    """Run a search in which Ctrl-C raises, since a fit that was cut short would pass for whole."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "interrupted")
        result = search(*arguments, **keywords)
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return result
