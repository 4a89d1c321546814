"""NSGA-II over subsets that are never empty, never too large and never scored twice."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pilus.algorithms.nsga2 import NSGA2
from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Search, Space
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import stored_as
from pilus.numerics.streams import generator
from pilus.operators.cache import cached, new_table

CACHE_ROOM = 2**20


@stored_as("SubsetSearch")
@dataclass(frozen=True)
class SubsetSearch:
    """Subsets of one to `most` items; all of them, if they number no more than `budget`."""

    size: int
    most: int
    budget: int
    pareto: ClassVar[bool] = True

    def plan(self, space: Space, fitness: Fitness, initial: Genes | None) -> Search:
        counts = range(1, self.most + 1)
        totals = itertools.accumulate(math.comb(space.size, count) for count in counts)
        if all(total <= self.budget for total in totals):
            subsets = [s for n in counts for s in itertools.combinations(range(space.size), n)]
            genes = np.zeros((len(subsets), space.size), np.int8)
            for row, subset in enumerate(subsets):
                genes[row, subset] = 1
            return Search(
                space, fitness, (), len(genes), initial=(genes,), until=Stops(max_generations=0)
            )
        steps = NSGA2(size=self.size, mutation=self._mutate).steps(space)
        search = Search(space, fitness, steps, self.size, opening=[self._spread])
        table = new_table(min(self.budget, CACHE_ROOM), math.inf, objectives=2)
        return cached(search, table, patience=200)

    def _spread(self, dish: Dish) -> None:
        """Start from subsets of all sizes, the largest first."""
        rng, (genes,) = generator(dish.stream), dish.members.genes
        counts = np.geomspace(self.most, 1, len(genes)).round()
        genes[:] = rng.permuted(np.arange(genes.shape[1]) < counts[:, None], axis=1)

    def _mutate(self, dish: Dish) -> None:
        """Add an item, drop one or do both. Flipping bits would mostly add to a small subset."""
        rng = generator(dish.stream)
        for genome in dish.brood.genes[0]:
            inside, outside = genome.nonzero()[0], (genome == 0).nonzero()[0]
            move = rng.integers(3)
            added = int(len(outside) > 0 and (move != 0 or len(inside) < 2))
            dropped = max(int(move != 1 and len(inside) > 0), len(inside) + added - self.most)
            genome[rng.choice(inside, dropped, replace=False)] = 0
            genome[rng.choice(outside, added)] = 1
        dish.brood.changed.fill(True)
