"""An optimiser from outside Pilus, held to a study's budget and scored by the study itself."""

from __future__ import annotations

import contextlib
import copy
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from pilus.api import noise
from pilus.api.fitness import UserFitness
from pilus.engine.population import Genes
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import stored_as
from pilus.engine.trials import excess
from pilus.errors import FitnessError, InputError
from pilus.numerics.arrays import Floats


class _Spent(BaseException):
    """Ends the optimiser from within its fitness call, past any ``except Exception``."""


@stored_as("Outside")
@dataclass(frozen=True)
class Outside:
    """``function(fitness, space, max_evaluations, seed, **settings)``, which is to minimise."""

    function: Callable[..., Any]
    settings: dict[str, Any]

    def run(self, fitness: UserFitness, stops: Stops, seed: int, x0: Any = None) -> Meter:
        """Let it search until it returns or the budget is spent.

        It gets the problem's guess if it has a parameter `x0` that no setting fills.
        """
        wanted = x0 is not None and "x0" in inspect.signature(self.function).parameters
        settings = ({"x0": copy.deepcopy(x0)} if wanted else {}) | self.settings
        meter = Meter(fitness, noise.less_reserve(stops) if fitness.noisy else stops, seed)
        try:
            with contextlib.suppress(_Spent):
                # A function, unlike a method, stays itself when an optimiser copies it.
                self.function(
                    lambda genome: meter.score(genome),
                    fitness.space, meter.budget, seed, **settings,
                )  # fmt: skip
        except (InputError, FitnessError):
            raise
        except Exception as error:
            raise InputError(f"the optimiser raised {type(error).__name__}: {error}") from error
        meter.seconds = perf_counter() - meter.started
        if not meter.evaluations:
            raise InputError("the optimiser never called the fitness in its own process")
        if meter.genes is None:
            raise FitnessError(f"all {meter.evaluations:,} evaluations gave NaN or failed")
        if fitness.noisy:
            meter.measure_afresh(noise.reserve(stops.max_evaluations or 0))
        return meter


class Meter:
    """Counts an outside optimiser's evaluations, and keeps the best that it has asked about.

    Attributes
    ----------
    genes, best, violation
        The best genome, its fitness in the problem's own direction, and its violation.
    gains
        (evaluations, best) at each improvement of a feasible genome.
    """

    def __init__(self, fitness: UserFitness, stops: Stops, seed: int) -> None:
        self._fitness, self._seed, self._sign = fitness, seed, fitness.signs[0]
        self.budget = stops.max_evaluations or 0
        self.started, self.seconds = perf_counter(), 0.0
        self._deadline = self.started + (stops.max_time or math.inf)
        self.evaluations = self.failures = 0
        self.genes: Genes | None = None
        self.best, self.violation = math.nan, math.inf
        self.gains: list[tuple[int, float]] = []
        self.stop_reason = "completed"

    def score(self, genome: Any) -> Any:
        """The score to minimise of a genome, or of each row of a 2-D array of them."""
        space = self._fitness.space
        many = hasattr(space, "matrix") and np.ndim(genome) == 2
        if self.evaluations >= self.budget:
            raise _Spent
        if self.evaluations and perf_counter() >= self._deadline:
            self.stop_reason = "max_time"
            raise _Spent
        genes = space.encode(genome if many else [genome])
        rows = np.arange(min(len(genes[0]), self.budget - self.evaluations))
        scores = []
        for row, values in enumerate(self._values(genes, rows).tolist()):
            self.evaluations += 1
            score, missed = self._sign * values[0], sum(values[1:], 0.0)
            if math.isnan(score) or math.isnan(missed):
                self.failures += 1
                missed = math.inf
            elif self.genes is None or (missed, score) < (self.violation, self._sign * self.best):
                self.genes = tuple(array[row : row + 1].copy() for array in genes)
                self.best, self.violation = values[0], missed
                if not missed:
                    self.gains.append((self.evaluations, self.best))
            scores.append(math.inf if missed else score)
        if self.evaluations >= self.budget:
            self.stop_reason = "max_evaluations"
            raise _Spent
        return np.array(scores) if many else scores[0]

    def measure_afresh(self, count: int) -> None:
        """Replace a noisy winner's lucky score by the mean of fresh ones."""
        assert self.genes is not None
        values = self._values(self.genes, np.zeros(count, np.int64))[:, 0]
        values = values[~np.isnan(values)]
        self.best = float(values.mean()) if len(values) else math.nan
        self.evaluations += count
        self.failures += count - len(values)

    def _values(self, genes: Genes, rows: Any) -> Floats:
        values = self._fitness.score(genes, rows, (self._seed, 0, 0, self.evaluations))
        if values.shape[1] != 1 + self._fitness.constrained:
            raise InputError("the fitness must give one number for a genome")
        if (
            not self._fitness.constrained
            and (own := getattr(values, "constraints", None)) is not None
        ):
            return np.column_stack([values, excess(own)])
        return values
