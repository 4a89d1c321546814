"""The best ever seen: one genome, or a front."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pilus.engine.population import Population
from pilus.numerics.arrays import Flags, Floats
from pilus.numerics.jit import kernel
from pilus.numerics.pareto import fronts, newcomers, thinned
from pilus.numerics.spread import dominated, thinned_by_shift

FRONT_LIMIT = 1000
FRONT_THINNED = 800  # well below the limit, so that thinning is seldom needed
MANY_THINNED = 500
DROPPED_KEPT = 200_000


@dataclass(slots=True, eq=False)
class Archive:
    """The best scored genomes that were ever offered; the earliest wins a tie.

    Attributes
    ----------
    members
        One genome, or for several objectives a front of at most FRONT_LIMIT, in the order of the
        first objective.
    violation, score
        Those of the best genome; for a front, the least of each, by its first objective.
    gains
        How many offers have improved it.
    dropped
        The scores that thinning took off the front, which later members must not be worse than.
    """

    members: Population | None = None
    violation: float = math.inf
    score: float = math.inf
    gains: int = 0
    dropped: list[Floats] = field(default_factory=list)

    def offer(self, population: Population) -> None:
        """Keep whatever in a population is scored and better."""
        if population.scores.shape[1] > 1:
            self._offer_to_front(population)
            return
        row = _best_row(
            population.scores, population.violation, population.changed, self.violation, self.score
        )
        if row < 0:
            return
        self.members = population.take(np.arange(row, row + 1))
        self.violation = population.violation.item(row)
        self.score = population.scores.item(row)
        self.gains += 1

    def cleaned(self, sources: Sequence[Archive]) -> Archive:
        """This archive without the members that are dominated by what it or its sources dropped."""
        alike = [one for one in (self, *sources) if one.violation == self.violation]
        if self.members is None or not (dropped := [x for one in alike for x in one.dropped]):
            return self
        beaten = dominated(self.members.scores, np.concatenate(dropped))
        return replace(self, members=self.members.take(np.flatnonzero(~beaten)))

    def _drop(self, scores: Floats) -> None:
        self.dropped = [*self.dropped, scores]
        while sum(map(len, self.dropped)) > DROPPED_KEPT:
            del self.dropped[0]

    def _offer_to_front(self, population: Population) -> None:
        missed = np.where(population.changed, np.inf, population.violation)
        least = missed.min(initial=np.inf)
        if least == np.inf or least > self.violation:
            return
        rows = np.flatnonzero(missed == least)
        held = self.members if least == self.violation else None
        stay = np.zeros(0, np.bool_)
        self.dropped = [] if held is None else self.dropped
        if held is not None:
            stay, enter = newcomers(held.scores, population.scores.take(rows, 0))
            if not len(rows := rows[enter]):
                return
        pool = population.take(rows)
        kept = np.concatenate([stay, fronts(pool.scores, pool.violation, repeats_last=True) == 0])
        pool = pool if held is None else Population.joined([held, pool])
        rows = kept.nonzero()[0]
        rows = rows[pool.scores[rows, 0].argsort(kind="stable")]
        if len(rows) > FRONT_LIMIT:
            scores = pool.scores[rows]
            many = scores.shape[1] > 2
            left = (
                thinned_by_shift(scores, MANY_THINNED) if many else thinned(scores, FRONT_THINNED)
            )
            self._drop(np.delete(scores, left, 0))
            rows = rows[left]
        self.gains += bool(rows.max() >= len(stay))
        self.members = pool.take(rows)
        self.violation = self.members.violation.item(0)
        self.score = self.members.scores.item(0)


@kernel(allocates=False)
def _best_row(
    scores: Floats, violation: Floats, changed: Flags, missed: float, score: float
) -> int:
    best = -1
    for i in range(len(changed)):
        better = violation[i] < missed or (violation[i] == missed and scores[i, 0] < score)
        if better and not changed[i]:
            best, missed, score = i, violation[i], scores[i, 0]
    return best
