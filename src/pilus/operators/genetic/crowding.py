"""NSGA-II's survival, by front and crowding."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.pareto import fronts, thinned


@dataclass(frozen=True)
class CrowdedSurvival:
    """Members and brood fill the members' places front by front; repeated scores come last.

    The front that does not fit loses its most crowded one at a time (Kukkonen and Deb 2006),
    which leaves it more even than one cut by the first distances.
    """

    def __call__(self, dish: Dish) -> Population | None:
        if dish.phase:
            return None
        size = len(dish.members)
        pool = Population.joined([dish.brood, dish.members, *dish.arrivals])
        rows, dish.arrivals = self.survivors(dish, pool, size), []
        dish.members.fill(pool, rows)
        if not dish.fitness.noisy:
            return None
        dish.members.changed[:] = rows >= len(dish.brood)
        return dish.members

    def survivors(self, dish: Dish, pool: Population, size: int) -> Ints:
        """The rows that live on."""
        front = fronts(pool.scores, pool.violation, repeats_last=True)
        last = np.partition(front, size - 1)[size - 1]
        sure, tied = np.flatnonzero(front < last), np.flatnonzero(front == last)
        return np.concatenate([sure, self.thin(dish, pool.scores, sure, tied, size - len(sure))])

    def thin(self, dish: Dish, scores: Floats, sure: Ints, tied: Ints, count: int) -> Ints:
        """Those `count` of the tied rows that join the sure ones."""
        return tied[thinned(scores[tied], count)]
