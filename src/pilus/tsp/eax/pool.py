"""A dish's tours in the form that edge assembly needs, with a count of every edge."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.tsp.data.metric import Metric, distance

SLOTS = 128
MAX_MEMBERS = 30_000
BYTES_PER_CITY = 20
CHAMPION = 0
"""The row of the best tour from before this population."""


class TourPool(NamedTuple):
    """All that follows from the tours' `order`; the first axis is the member.

    Attributes
    ----------
    links
        Each city's two neighbours in the tour, the lower number first.
    place
        Each city's position in `order`.
    longest
        The longer of each city's two edges.
    counts
        How many members use an edge, not counting the CHAMPION; see `slot`.
    entropy
        The term of the edge entropy for each count.
    """

    order: Array
    links: Array
    place: Array
    longest: Array
    counts: Array
    entropy: Floats


def pool_of(metric: Metric, orders: Array) -> TourPool:
    """Index some tours. The pool shares `orders`, and changes them in place."""
    members, size = orders.shape
    shares = np.arange(1, 4 * members + 256) / members
    pool = TourPool(
        orders.view(np.uint32),
        np.empty((members, size, 2), np.uint32),
        np.empty((members, size), np.uint32),
        np.empty((members, size), np.float32),
        np.zeros(size * SLOTS, np.uint16),
        np.append(0.0, -shares * np.log(shares)),
    )
    _index(metric, pool)
    return pool


@kernel(inline=True)
def slot(a: int, b: int) -> np.uint64:
    """Where an edge is counted.

    A city has SLOTS counters for its edges to higher numbers, which keeps memory linear. The few
    edges that share one only blur the entropy.
    """
    return np.uint64(min(a, b) * SLOTS + (max(a, b) & (SLOTS - 1)))


@kernel(allocates=False)
def recount(counts: Array, log: Array) -> None:
    """Take in the edges that members have exchanged, as rows of a removed and an added slot."""
    for k in range(len(log)):
        counts[log[k, 0]] -= 1
        counts[log[k, 1]] += 1


@kernel(allocates=False)
def _index(metric: Metric, pool: TourPool) -> None:
    members, size = pool.order.shape
    for row in range(members):
        before, city = pool.order[row, size - 2], pool.order[row, size - 1]
        behind = distance(metric, before, city)
        for at in range(size):
            after = pool.order[row, at]
            ahead = distance(metric, city, after)
            pool.links[row, city, 0] = min(before, after)
            pool.links[row, city, 1] = max(before, after)
            pool.longest[row, city] = max(behind, ahead)
            pool.place[row, after] = at
            pool.counts[slot(city, after)] += row != CHAMPION
            before, city, behind = city, after, ahead
