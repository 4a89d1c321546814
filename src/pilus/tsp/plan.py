"""The stages of a run: the neighbour lists, and then one search after another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.execution import worker_count
from pilus.engine.population import Genes
from pilus.engine.protocols import Legacy, Memory, Search, stage
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Tag
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Ints
from pilus.numerics.streams import new_stream
from pilus.tsp.data.cities import Cities
from pilus.tsp.data.metric import NOISE
from pilus.tsp.data.neighbours import Graph, NeighbourFinder, Neighbours
from pilus.tsp.data.sites import tours_of_revision_2
from pilus.tsp.options import TourOptions
from pilus.tsp.search import methods, regions
from pilus.tsp.search.local import improve
from pilus.tsp.search.schedule import Outcome, Schedule
from pilus.tsp.search.space import Length, Routes
from pilus.tsp.search.steps import SEEDING_STRETCH
from pilus.tsp.search.walk import walk

REVISIONS = {"eax": Tag("tsp/eax", 4), "plain": Tag("tsp/plain", 3)}
QUICK_POINTS, QUICK_MATRIX = 30_000, 4000
LEAST_POPULATION = 4


@dataclass(eq=False)
class Stages:
    """The plan.

    Its memory holds the "neighbours"; the "number" of the search; the "initial" tours for it, which
    are the champion or what was inherited; the champion's "length"; and how many have "agreed".
    """

    cities: Cities
    space: Routes
    options: TourOptions
    given: Genes | None

    def __post_init__(self) -> None:
        options = self.options
        self.plain = options.algorithm == "plain"
        self.usual_stops = Stops(max_generations=methods.PLAIN_GENERATIONS) if self.plain else None
        self.finder = NeighbourFinder(self.space.metric, self.space.size)
        if options.population and not self.plain:
            methods.check_room(self.space.size, self._layout(options.population))

    def search(self, memory: Memory) -> Search | None:
        options, number = self.options, memory.get("number", 0)
        if "done" in memory:
            return None
        if "neighbours" not in memory:
            return stage(self.space, Length(self.space.metric), self._find_neighbours)
        space = replace(self.space, near=Neighbours(*memory["neighbours"]))
        initial, schedule = memory.get("initial") or self.given, self._schedule(memory)
        if self.plain:
            size = options.population or methods.PLAIN_POPULATION
            layout = self._layout(size)._replace(offspring=options.offspring or size)
            return methods.plain(space, layout, _first(initial, size * options.dishes))
        size = schedule.members(number)
        layout = self._layout(options.population or max(size // options.dishes, LEAST_POPULATION))
        if (schedule.tied or self.cities.one_way) and not options.offspring:
            # Fewer of their children are shorter than the parent.
            layout = layout._replace(offspring=2 * layout.offspring)
        if schedule.of_regions(number) and not options.population:
            return regions.sweep(space, methods.Layout(size, layout.offspring), _first(initial, 1))
        if initial is not None and len(initial[0]) < layout.dishes:
            initial = (initial[0][:1].repeat(layout.dishes, axis=0),)
        return methods.edge_assembly(space, layout, _first(initial, layout.members * layout.dishes))

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        if "neighbours" not in memory:
            memory["neighbours"] = dishes[0].memory["neighbours"]
            return
        best = min((dish.best for dish in dishes), key=lambda best: best.score)
        assert best.members is not None
        before, number = memory.get("length", np.inf), memory.get("number", 0)
        alone = min(dish.memory.get("stage", {}).get("alone", best.score) for dish in dishes)
        agrees = max(alone, before) <= best.score * (1 + NOISE * self.space.size)
        outcome = Outcome(
            (before - best.score) * len(self.cities) / (best.score or 1.0),
            memory.get("agreed", 0) + 1 if agrees else 0,
        )
        single = self.plain or self.options.population
        if single or self.space.proven(best.score) or self._schedule(memory).ends(number, outcome):
            memory.clear()
            memory["done"] = True
        else:
            memory |= {"initial": best.members.genes, "length": best.score}
            memory |= {"number": number + 1, "agreed": outcome.agreed}

    def inherit(self, legacy: Legacy) -> Memory:
        space, genes = self.space, legacy.genes(self.options.population or 1)
        if genes is None or (best := legacy.best.members) is None:
            return {}
        if legacy.revisions.get(REVISIONS[self.options.algorithm].name, 1) <= 2:
            ends = (None, None) if space.closed else (space.start, space.end)
            genes = space.encode(tours_of_revision_2(self.cities, genes[0], *ends))
            best.genes = (genes[0][:1].copy(),)
            best.scores = Length(space.metric).score(best.genes, np.arange(1), ())
            legacy.best.score = best.scores.item()
        return {"initial": genes}

    def tour(self, state: State, best: Ints | None) -> Ints:
        """The answer: the best tour with any regions that are evolved and not yet put into it."""
        dish = state.dishes[0]
        if best is None:
            return self._quick_tour(state)
        if "bounds" not in dish.memory or not dish.tasks:
            return best
        orders = dish.members.genes[0].copy()
        regions.splice_all(dish, orders[0], dish.tasks.answers)
        return self.space.decode((orders,), 0)

    def _quick_tour(self, state: State) -> Ints:
        """For a run that stopped before its search: a greedy walk on the lists that are done.

        For a small problem, the lists are finished and the tour is improved, in half a second.
        """
        space, finder, tasks = self.space, self.finder, state.dishes[0].tasks
        parts = dict(tasks.answers if tasks else {})
        small = space.size <= (QUICK_MATRIX if self.cities.metric == "matrix" else QUICK_POINTS)
        if "neighbours" in state.memory:
            near = Neighbours(*state.memory["neighbours"])
        else:
            missing = set(range(finder.parts)) - parts.keys() if small else ()
            near = finder.joined(parts | {number: finder.part(number) for number in missing})
        graph = Graph(space.metric, near)
        order = self.given[0][0].copy() if self.given else np.empty(space.size, np.int32)
        if not self.given:
            walk(new_stream(state.seed), graph, order, 0.0)
        if small:
            improve(graph, order, order.copy(), space.size, 1, SEEDING_STRETCH)
        return space.decode((order[None],), 0)

    def _layout(self, members: int) -> methods.Layout:
        options = self.options
        offspring, workers = options.offspring or methods.OFFSPRING, worker_count(options.workers)
        return methods.Layout(
            int(members), int(offspring), options.dishes, options.transfer, workers
        )

    def _schedule(self, memory: Memory) -> Schedule:
        lengths = Neighbours(*memory["neighbours"]).lengths
        # A gate heads every list, and so does an edge that a one-way matrix's reduction made free.
        first = int(self.space.size > self.space.metric.gate or self.cities.one_way)
        tied = np.isclose(lengths[:, first], lengths[:, first + 1], 1e-9, 0).mean() > 0.5
        timed = self.options.max_time is not None
        return Schedule(self.space.size, timed, bool(tied), self.cities.one_way)

    def _find_neighbours(self, dish: Dish) -> Tasks:
        def keep(parts: list[Any]) -> None:
            dish.memory["neighbours"] = list(self.finder.joined(dict(enumerate(parts))))

        return Tasks("neighbour lists", self.finder.part, range(self.finder.parts), keep)


def _first(genes: Genes | None, count: int) -> Genes | None:
    return None if genes is None else (genes[0][:count],)
