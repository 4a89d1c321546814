"""Making a valid tour: by a noisy nearest-neighbour walk, or from any order of the sites."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, uniform
from pilus.tsp.data.metric import DIRECTED, NONE, Metric, distance, partner_of
from pilus.tsp.data.neighbours import WIDTH, Graph

LOOKOUT, LOOKOUT_WITHOUT_LIST = 48, 128


@kernel
def walk(stream: Stream, graph: Graph, order: Array, detour: float) -> None:
    """Fill `order` by going to the nearest unvisited site, or at `detour` to a farther one.

    Where all neighbours are taken it looks among the unvisited sites of the closest numbers,
    which for points lie close in space.
    """
    (metric, near), size = graph, len(order)
    # The unvisited sites form a ring, in the order of their numbers.
    ring = np.empty((size, 2), np.int64)
    free = np.zeros(size, np.bool_)
    for site in range(size):
        ring[site, 0], ring[site, 1], free[site] = (site - 1) % size, (site + 1) % size, True
    site = metric.gate if size > metric.gate else below(stream, size)
    for at in range(size):
        order[at] = site
        before, after = ring[site, 0], ring[site, 1]
        ring[before, 1], ring[after, 0], free[site] = after, before, False
        best, least = partner_of(metric, site), np.inf
        if best == NONE or not free[best]:
            best = NONE if site != metric.gate else below(stream, metric.gate)
            for k in range(WIDTH):
                if free[near.cities[site, k]]:
                    best = near.cities[site, k]
                    if uniform(stream) >= detour:
                        break
        lookout = LOOKOUT if near.lengths[site, 0] < np.inf else LOOKOUT_WITHOUT_LIST
        for side in range(2 if best == NONE else 0):
            other = site
            for _ in range(min(lookout, (size - at) // 2)):
                other = ring[other, side]
                length = distance(metric, site, other)
                if length < least:
                    best, least = other, length
        site = best


@kernel
def keep_ties(metric: Metric, order: Array) -> None:
    """Put each tied site next to its partner, and a one-way tour's pairs all the same way round.

    A valid tour stays the same cycle.
    """
    if not len(metric.partner):
        return
    size, at = len(order), 0
    shift = int(metric.partner[order[0]] == order[size - 1])
    given, placed = order.copy(), np.zeros(size, np.bool_)
    for step in range(size):
        site = given[step - shift]
        if metric.kind == DIRECTED:
            site = (site & ~1) | (given[-shift] & 1)
        for one in np.int64(site), partner_of(metric, site):
            if one != NONE and not placed[one]:
                order[at], placed[one], at = one, True, at + 1
