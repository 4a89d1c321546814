"""Very large tours: evolve regions side by side, and splice back those that come out shorter."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Memory, Search, Step, Work
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.streams import generator
from pilus.tsp.data.metric import NOISE, NONE, Metric, tour_length
from pilus.tsp.data.neighbours import NeighbourFinder
from pilus.tsp.search.methods import Layout, evolved
from pilus.tsp.search.space import Length, Tours
from pilus.tsp.search.steps import Lead

REGION_SITES = 2000
BATCH = 16
FEWEST_SITES = 8


class Region(NamedTuple):
    """The part of a tour that lies among some sites, as a small problem of its own.

    Each path that leaves the region and comes back is a tie between its two ends.

    Attributes
    ----------
    order
        The present tour, in the region's own numbers.
    places, tied
        For each entry of `order`: its place in the whole tour, and whether it is tied to the next.
    """

    metric: Metric
    order: Array
    places: Ints
    tied: Flags

    def space(self) -> Tours:
        size = len(self.order)
        return Tours(size, self.metric, NeighbourFinder(self.metric, size).whole())


def sweep(space: Tours, layout: Layout, initial: Genes | None) -> Search:
    """One pass over the map. Its only member is the whole tour; `layout` is each region's."""
    opening: list[Step] = [Lead(initial is not None, 0), Divide(layout.members)]
    return Search(
        space, Length(space.metric), [EvolveRegions(layout)], 1, opening=opening, initial=initial
    )


@dataclass(frozen=True)
class Divide:
    """Cut the map into cells of up to REGION_SITES sites, along other lines each time."""

    members: int

    def __call__(self, dish: Dish) -> None:
        points, rng = cast(Tours, dish.space).metric.table, generator(dish.stream)
        cells = _cells(rng, points, np.arange(len(points), dtype=np.int32))
        # The cells of a batch lie far apart, so that they seldom change each other's ties.
        batches = math.ceil(len(cells) / BATCH)
        cells = [cell for first in range(batches) for cell in cells[first::batches]]
        dish.memory |= {"sites": np.concatenate(cells), "population": self.members}
        dish.memory["bounds"] = np.cumsum([0, *map(len, cells)])


def _cells(rng: np.random.Generator, points: Floats, sites: Array) -> list[Array]:
    if (count := math.ceil(len(sites) / REGION_SITES)) == 1:
        return [sites]
    sample = points[sites[:: len(sites) // 200 + 1]]
    spans = sample[rng.integers(len(sample), size=2)] - sample[rng.integers(len(sample), size=2)]
    widest = spans[np.abs(spans).sum(axis=1).argmax()]
    split = len(sites) * int(rng.integers((count + 2) // 3, count // 2 + 1)) // count
    sites = sites[np.argpartition((points[sites] * widest).sum(axis=1), split)]
    return _cells(rng, points, sites[:split]) + _cells(rng, points, sites[split:])


@dataclass(frozen=True)
class EvolveRegions:
    """Give each of the next BATCH regions a population of its own, at one evaluation a region."""

    layout: Layout

    def __call__(self, dish: Dish) -> Tasks | Work:
        metric, order = cast(Tours, dish.space).metric, dish.members.genes[0][0]
        cells, place = _batch(dish), _places(order)
        if dish.allowance < len(cells):
            return Work(starved=True)

        def close(answers: list[list[Array]]) -> Work:
            kept = splice_all(dish, order, dict(enumerate(answers)))
            dish.count("regions evolved", len(cells))
            dish.count("regions spliced back", kept)
            dish.members.scores[0] = tour_length(metric, order)
            dish.memory["bounds"] = dish.memory["bounds"][len(cells) :]
            dish.settled = len(dish.memory["bounds"]) == 1
            return Work(len(cells))

        items = [
            (cut(metric, order, place, cell), int(dish.task_stream(index)[0]))
            for index, cell in enumerate(cells)
        ]
        return Tasks("regions", partial(_evolve, self.layout), items, close)


def _batch(dish: Dish) -> list[Array]:
    return np.split(dish.memory["sites"], dish.memory["bounds"][: BATCH + 1])[1:-1]


def _evolve(layout: Layout, item: tuple[Region, int], memory: Memory) -> list[Array]:
    """A region's best tour, and the ties that it was found under."""
    region, seed = item
    if len(region.order) < FEWEST_SITES:
        return []
    (orders,) = evolved(region.space(), layout, (region.order[None],), seed)
    return [orders[0], region.metric.partner]


def splice_all(dish: Dish, order: Array, answers: dict[int, list[Array]]) -> int:
    """Put the evolved regions of a dish's batch into a tour, and count those that shorten it."""
    metric, cells, place, kept = cast(Tours, dish.space).metric, _batch(dish), _places(order), 0
    for index, answer in sorted(answers.items()):
        if not answer:
            continue
        # A region that went in earlier may have changed which ends the paths outside join.
        region, (found, ties) = cut(metric, order, place, cells[index]), answer
        mended = found.copy()
        if _rethread(found, ties, region.metric.partner, mended) > 1:
            region.space().mend(found, mended)
        now = tour_length(region.metric, region.order)
        if tour_length(region.metric, mended) < now * (1 - NOISE):
            _expand(order, place, region, _places(region.order)[mended])
            kept += 1
    return kept


def cut(metric: Metric, order: Array, place: Ints, cell: Array) -> Region:
    """The region of a tour in some sites. A site with two ties is left to the path outside."""
    places = np.sort(place[cell])
    following = np.roll(places, -1)
    tied = following != (places + 1) % len(order)
    if len(metric.partner):
        tied |= metric.partner[order[places]] == order[following]
    free = ~(tied & np.roll(tied, 1))
    places, tied = places[free], tied[free]
    sites, own = np.unique(order[places], return_inverse=True)
    partner = np.full(len(sites), NONE, np.int32)
    ones, others = own[tied], np.roll(own, -1)[tied]
    partner[ones], partner[others] = others, ones
    inner = Metric(metric.kind, metric.table[sites], len(sites), partner)
    return Region(inner, own.astype(np.int32), places, tied)


def _places(order: Array) -> Ints:
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order))
    return place


@kernel
def _rethread(found: Array, old: Array, new: Array, order: Array) -> int:
    """Follow a tour's paths along new ties in place of the old. Count the cycles that they make."""
    size, at, cycles = len(found), 0, 0
    links, free = np.empty((size, 2), np.int32), np.ones(size, np.bool_)
    for i in range(size):
        site, before, after = found[i], found[i - 1], found[(i + 1) % size]
        links[site, 0] = new[site] if new[site] != NONE else before
        links[site, 1] = after if after != old[site] else before
    for site in found:
        cycles += free[site]
        while free[site]:
            order[at], free[site], at = site, False, at + 1
            site = links[site, 0 if free[links[site, 0]] else 1]
    return cycles


@kernel
def _expand(order: Array, place: Ints, region: Region, entries: Ints) -> None:
    """Visit a region's entries in a new order, with the paths outside in between."""
    old, size, count, at = order.copy(), len(order), len(entries), 0
    for i in range(count):
        entry, following = entries[i], entries[(i + 1) % count]
        way, step = 0, region.places[entry]
        if region.tied[entry] and following == (entry + 1) % count:
            way = 1
        elif region.tied[following] and entry == (following + 1) % count:
            way = -1
        for _ in range(way * (region.places[following] - step) % size if way else 1):
            order[at], place[old[step]] = old[step], at
            at, step = at + 1, step + way if -size < step + way < size else 0
