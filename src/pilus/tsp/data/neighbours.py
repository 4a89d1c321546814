"""Each city's short list of the cities that a good tour may join it to."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.tsp.data.boxes import QUADRANTS, Boxes, boxes_of, enlist, look_around
from pilus.tsp.data.metric import (
    DIRECTED,
    GEO,
    MATRIX,
    Index,
    Metric,
    distance,
    partner_of,
    unit_vectors,
)

WIDTH = 12
BRIDGES = 4
PER_QUADRANT = 2
PART_PAIRS, PART_CITIES = 2**21, 2**14


class Neighbours(NamedTuple):
    """WIDTH `cities` for each city, nearest first, and their `lengths`.

    A list that is short ends with the city itself, at an infinite length.
    """

    cities: Array
    lengths: Floats


class Graph(NamedTuple):
    """The distances between the cities, and their neighbour lists."""

    metric: Metric
    near: Neighbours


def no_neighbours(size: int, first: int = 0) -> Neighbours:
    """Empty lists for some cities, numbered from `first`."""
    cities = np.repeat(np.arange(first, first + size, dtype=np.uint32)[:, None], WIDTH, axis=1)
    return Neighbours(cities, np.full((size, WIDTH), np.inf))


class NeighbourFinder:
    """Finds the lists a part at a time, for tours of `size` cities, which counts any gate.

    The nearest cities alone would leave clusters and rows apart. So a point's list also holds the
    nearest in each quadrant around it. With a matrix it holds up to BRIDGES farther cities that
    no listed one is nearer to.
    """

    def __init__(self, metric: Metric, size: int) -> None:
        self.metric, self.size, count = metric, size, metric.gate
        self._all_pairs = metric.kind in (MATRIX, DIRECTED)
        self._step = max(PART_PAIRS // count, 1) if self._all_pairs else PART_CITIES
        self.parts = -(-count // self._step)

    def part(self, number: int, memory: object = None) -> list[Array]:
        """The cities and the lengths of some of the lists."""
        first = number * self._step
        near = no_neighbours(min(self._step, self.metric.gate - first), first)
        if self._all_pairs:
            _from_matrix(self.metric, first, near)
        else:
            _from_points(self.metric, self._boxes, first, near)
        return list(near)

    def joined(self, parts: Mapping[int, list[Array]]) -> Neighbours:
        """All lists from the parts that are done, with the gate first in each."""
        near, count = no_neighbours(self.size), self.metric.gate
        for number, (cities, lengths) in parts.items():
            rows = slice(number * self._step, number * self._step + len(cities))
            near.cities[rows], near.lengths[rows] = cities, lengths
        if self.size > count:
            for array, first in zip(near, (count, 0.0), strict=True):
                array[:count, 1:], array[:count, 0] = array[:count, :-1], first
        return near

    def whole(self) -> Neighbours:
        """All lists, found in one go."""
        return self.joined({number: self.part(number) for number in range(self.parts)})

    @cached_property
    def _boxes(self) -> Boxes:
        table = self.metric.table
        return boxes_of(unit_vectors(*table.T[:2]) if self.metric.kind == GEO else table)


@kernel
def _from_points(metric: Metric, boxes: Boxes, first: int, near: Neighbours) -> None:
    found = np.empty((QUADRANTS + 1, WIDTH), np.uint32)
    squares = np.empty((QUADRANTS + 1, WIDTH))
    stack = np.empty(128, np.int64)
    for row in range(len(near.cities)):
        city, cities, lengths = first + row, near.cities[row], near.lengths[row]
        look_around(boxes, city, PER_QUADRANT, found, squares, stack)
        count = 0
        for side in range(QUADRANTS + 1):
            for k in range(PER_QUADRANT if side < QUADRANTS else WIDTH):
                other = found[side, k]
                fresh = (squares[side, k] < np.inf) & (other != partner_of(metric, city))
                for i in range(count):
                    fresh &= cities[i] != other
                if fresh and count < WIDTH:
                    enlist(cities, lengths, count, other, distance(metric, city, other))
                    count += 1


@kernel
def _from_matrix(metric: Metric, first: int, near: Neighbours) -> None:
    count = metric.gate
    lengths = np.empty(count)
    for row in range(len(near.cities)):
        city, cities, reach = first + row, near.cities[row], near.lengths[row]
        # Each list starts looking elsewhere, so that ties do not fill all with the same cities.
        other = city * 40503 % count
        for _ in range(count):
            other = other + 1 if other + 1 < count else 0
            lengths[other] = abs(distance(metric, city, other)) if other != city else np.inf
            if lengths[other] < reach[WIDTH - 1]:
                enlist(cities, reach, WIDTH - 1, other, lengths[other])
        seen = 0
        for at in range(WIDTH - BRIDGES, WIDTH):
            best, least = city, np.inf
            for other in range(count):
                if lengths[other] < np.inf and _hidden(
                    metric, cities[seen:at], other, lengths[other]
                ):
                    lengths[other] = np.inf
                if lengths[other] < least:
                    best, least = other, lengths[other]
            if best == city:
                break
            last, seen = at, at
            while last < WIDTH - 1 and cities[last] != best:
                last += 1
            for k in range(last, at, -1):
                cities[k], reach[k] = cities[k - 1], reach[k - 1]
            cities[at], reach[at] = best, least
        for k in range(1, WIDTH):
            enlist(cities, reach, k, cities[k], reach[k])


@kernel(inline=True, allocates=False)
def _hidden(metric: Metric, listed: Array, city: Index, length: float) -> bool:
    """Whether a city at some length is listed, or nearer than that to a listed one."""
    for other in listed:
        if other == city or abs(distance(metric, other ^ (metric.kind == DIRECTED), city)) < length:
            return True
    return False
