"""What the scikit-learn estimators share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pilus.engine.execution import worker_count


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
