"""Each city's short list of the cities that a good tour may join it to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.tsp.metric import GEO, MATRIX, Metric, distance, unit_vectors

WIDTH = 12
BRIDGES = 4
ALL_PAIRS_LIMIT = 4000
THINNING = 6


class Neighbours(NamedTuple):
    """WIDTH `cities` for each city, nearest first, and their `lengths`. The last may repeat."""

    cities: Array
    lengths: Floats


def neighbours_of(metric: Metric, size: int) -> Neighbours:
    """The lists for tours of `size` cities, which counts the gate if there is one.

    A list holds the nearest cities, and up to BRIDGES farther ones that no listed city is nearer
    to. Those join clusters, which the nearest alone would leave apart.
    """
    count = metric.gate
    pools = np.arange(count)[None]
    if metric.kind != MATRIX and count > ALL_PAIRS_LIMIT:
        pools = _pools(unit_vectors(*metric.table.T[:2]) if metric.kind == GEO else metric.table)
    near = Neighbours(np.zeros((size, WIDTH), np.uint32), np.zeros((size, WIDTH)))
    _choose(metric, pools, near)
    if size > count:
        near.cities[:, 1:], near.lengths[:, 1:] = near.cities[:, :-1], near.lengths[:, :-1]
        near.cities[:count, 0], near.lengths[:, 0] = count, 0.0
    return near


def _pools(points: Floats) -> Ints:
    """The cities to choose each list from: the nearest, and the nearest in ever thinner samples.

    A city stands in its own pool for any that would be there twice.
    """
    from scipy.spatial import KDTree

    parts, stride = [KDTree(points).query(points, WIDTH + 1)[1]], THINNING
    while len(sample := points[::stride]) > 1:
        parts.append(stride * KDTree(sample).query(points, min(THINNING, len(sample)))[1])
        stride *= THINNING
    pools = np.sort(np.hstack(parts), axis=1).astype(np.int64, copy=False)
    own = np.arange(len(points))[:, None]
    np.copyto(pools[:, 1:], own, where=pools[:, 1:] == pools[:, :-1])
    return pools


@kernel
def _choose(metric: Metric, pools: Ints, near: Neighbours) -> None:
    lengths = np.empty(pools.shape[1])
    hidden = np.empty(pools.shape[1], np.bool_)
    for city in range(metric.gate):
        pool, cities, reach = pools[city % len(pools)], near.cities[city], near.lengths[city]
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
