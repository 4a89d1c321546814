"""Each city's short list of the cities that a good tour may join it to."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.tsp.data.metric import GEO, MATRIX, Metric, distance, unit_vectors

WIDTH = 12
BRIDGES = 4
ALL_PAIRS_LIMIT = 4000
THINNING = 6
PART_PAIRS, PART_CITIES = 2**20, 2**13


class Neighbours(NamedTuple):
    """WIDTH `cities` for each city, nearest first, and their `lengths`. The last may repeat."""

    cities: Array
    lengths: Floats


def no_neighbours(size: int) -> Neighbours:
    """Lists in which each city is its own only neighbour."""
    cities = np.repeat(np.arange(size, dtype=np.uint32)[:, None], WIDTH, axis=1)
    return Neighbours(cities, np.zeros((size, WIDTH)))


class NeighbourFinder:
    """Finds the lists a part at a time, for tours of `size` cities, which counts any gate.

    A list holds the nearest cities, and up to BRIDGES farther ones that no listed city is nearer
    to. Those join clusters, which the nearest alone would leave apart.
    """

    def __init__(self, metric: Metric, size: int) -> None:
        self.metric, self.size, count = metric, size, metric.gate
        self._all_pairs = metric.kind == MATRIX or count <= ALL_PAIRS_LIMIT
        self._step = max(PART_PAIRS // count, 1) if self._all_pairs else PART_CITIES
        self.parts = -(-count // self._step)

    def part(self, number: int, memory: object = None) -> list[Array]:
        """The cities and the lengths of some of the lists."""
        first, count = number * self._step, self.metric.gate
        rows = np.arange(first, min(first + self._step, count))
        near = no_neighbours(len(rows))
        pools = np.arange(count)[None] if self._all_pairs else self._pools(rows)
        _choose(self.metric, first, pools, near)
        return list(near)

    def joined(self, parts: Mapping[int, list[Array]]) -> Neighbours:
        """All lists from the parts that are done, with the gate first in each."""
        near, count = no_neighbours(self.size), self.metric.gate
        for number, (cities, lengths) in parts.items():
            rows = slice(number * self._step, number * self._step + len(cities))
            near.cities[rows], near.lengths[rows] = cities, lengths
        if self.size > count:
            near.cities[count] = 0
            near.cities[:, 1:], near.lengths[:, 1:] = near.cities[:, :-1], near.lengths[:, :-1]
            near.cities[:count, 0], near.lengths[:, 0] = count, 0.0
        return near

    @cached_property
    def _trees(self) -> dict[int, Any]:
        """Search trees of the cities and of ever thinner samples, by the sample's stride."""
        from scipy.spatial import KDTree

        table = self.metric.table
        points = unit_vectors(*table.T[:2]) if self.metric.kind == GEO else table
        strides = takewhile(lambda n: n < len(points), (THINNING**k for k in range(64)))
        return {stride: KDTree(points[::stride]) for stride in strides}

    def _pools(self, rows: Ints) -> Ints:
        """The cities to choose some lists from: the nearest, and the nearest in each sample.

        A city stands in its own pool for any that would be there twice.
        """
        points = self._trees[1].data[rows]
        parts = [
            stride * tree.query(points, min(THINNING, tree.n) if stride > 1 else WIDTH + 1)[1]
            for stride, tree in self._trees.items()
        ]
        pools = np.sort(np.hstack(parts), axis=1).astype(np.int64, copy=False)
        np.copyto(pools[:, 1:], rows[:, None], where=pools[:, 1:] == pools[:, :-1])
        return pools


@kernel
def _choose(metric: Metric, first: int, pools: Ints, near: Neighbours) -> None:
    lengths = np.empty(pools.shape[1])
    hidden = np.empty(pools.shape[1], np.bool_)
    for row in range(len(near.cities)):
        pool, cities, reach = pools[row % len(pools)], near.cities[row], near.lengths[row]
        city = first + row
        for k in range(WIDTH):
            cities[k], reach[k] = city, np.inf
        for i in range(len(pool)):
            lengths[i] = distance(metric, city, pool[i]) if pool[i] != city else np.inf
            if lengths[i] < reach[WIDTH - 1]:
                _insert(cities, reach, WIDTH - 1, pool[i], lengths[i])
        for i in range(len(pool)):
            hidden[i] = pool[i] == city or _hidden(
                metric, cities, WIDTH - BRIDGES, pool[i], lengths[i]
            )
        for bridges in range(BRIDGES):
            best = -1
            for i in range(len(pool)):
                if not hidden[i] and (best < 0 or lengths[i] < lengths[best]):
                    best = i
            if best < 0:
                break
            at = WIDTH - BRIDGES + bridges
            last = at
            while last < WIDTH - 1 and cities[last] != pool[best]:
                last += 1
            for k in range(last, at, -1):
                cities[k], reach[k] = cities[k - 1], reach[k - 1]
            cities[at], reach[at] = pool[best], lengths[best]
            for i in range(len(pool)):
                hidden[i] = hidden[i] or _hidden(metric, cities[at:], 1, pool[i], lengths[i])
        for k in range(1, WIDTH):
            if reach[k] == np.inf:
                cities[k], reach[k] = cities[k - 1], reach[k - 1]
            _insert(cities, reach, k, cities[k], reach[k])


@kernel(inline=True, allocates=False)
def _hidden(metric: Metric, listed: Array, count: int, city: int, length: float) -> bool:
    """Whether a city at some length is listed, or nearer than that to a listed one."""
    k = 0
    while k < count and listed[k] != city and distance(metric, listed[k], city) >= length:
        k += 1
    return k < count


@kernel(allocates=False)
def _insert(cities: Array, lengths: Floats, at: int, city: int, length: float) -> None:
    """Put a city into a sorted list, in place of entry `at`."""
    while at and lengths[at - 1] > length:
        cities[at], lengths[at] = cities[at - 1], lengths[at - 1]
        at -= 1
    cities[at], lengths[at] = city, length
