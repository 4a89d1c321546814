"""The stages of a run: the neighbour lists, and then the search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Legacy, Memory, Search, stage
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Tag
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Ints
from pilus.numerics.streams import new_stream
from pilus.tsp.data.neighbours import NeighbourFinder, Neighbours
from pilus.tsp.options import TourOptions
from pilus.tsp.search import methods
from pilus.tsp.search.local import improve, walk
from pilus.tsp.search.space import Length, Tours
from pilus.tsp.search.steps import SEEDING_STRETCH

REVISIONS = {"eax": Tag("tsp/eax", 2), "plain": Tag("tsp/plain", 2)}
QUICK_CITIES = 30_000


@dataclass(eq=False)
class Stages:
    """The plan. Its memory holds the "neighbours", and any "initial" tours that it inherited."""

    space: Tours
    options: TourOptions
    given: Genes | None

    def __post_init__(self) -> None:
        options, plain = self.options, self.options.algorithm == "plain"
        usual = methods.population_for(self.space.size, options.dishes, options.max_time)
        self.size = int(options.population or (methods.PLAIN_POPULATION if plain else usual))
        self.offspring = int(options.offspring or (self.size if plain else methods.OFFSPRING))
        self.build = methods.plain if plain else methods.edge_assembly
        self.usual_stops = Stops(max_generations=methods.PLAIN_GENERATIONS) if plain else None
        self.finder = NeighbourFinder(self.space.metric, self.space.size)
        self._search(self.space, None)  # a population that is too large is refused at once

    def search(self, memory: Memory) -> Search | None:
        if "done" in memory:
            return None
        if "neighbours" not in memory:
            return stage(self.space, Length(self.space.metric), self._find_neighbours)
        space = replace(self.space, near=Neighbours(*memory["neighbours"]))
        return self._search(space, memory.get("initial") or self.given)

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        if memory.pop("neighbours", None):
            memory["done"] = True
        else:
            memory["neighbours"] = dishes[0].memory["neighbours"]

    def inherit(self, legacy: Legacy) -> Memory:
        return {"initial": legacy.genes(self.size * self.options.dishes)}

    def quick_tour(self, state: State) -> Ints:
        """For a run that stopped before its search: a greedy walk on the lists that are done.

        Up to QUICK_CITIES, the lists are finished and the tour is improved, in half a second.
        """
        space, finder, tasks = self.space, self.finder, state.dishes[0].tasks
        parts, small = dict(tasks.answers if tasks else {}), space.size <= QUICK_CITIES
        if "neighbours" in state.memory:
            near = Neighbours(*state.memory["neighbours"])
        else:
            missing = set(range(finder.parts)) - parts.keys() if small else ()
            near = finder.joined(parts | {number: finder.part(number) for number in missing})
        order = self.given[0][0].copy() if self.given else np.empty(space.size, np.int32)
        if not self.given:
            walk(new_stream(state.seed), space.metric, near, order, 0.0)
        if small:
            improve(space.metric, near, order, order.copy(), space.size, SEEDING_STRETCH)
        return space.decode((order[None],), 0)

    def _search(self, space: Tours, initial: Genes | None) -> Search:
        dishes, transfer = self.options.dishes, self.options.transfer
        return self.build(space, self.size, dishes, self.offspring, transfer, initial)

    def _find_neighbours(self, dish: Dish) -> Tasks:
        def keep(parts: list[Any]) -> None:
            dish.memory["neighbours"] = list(self.finder.joined(dict(enumerate(parts))))

        return Tasks("neighbour lists", self.finder.part, range(self.finder.parts), keep)
