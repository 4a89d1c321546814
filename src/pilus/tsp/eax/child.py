"""A child as a short list of changes to its parent: repairing, scoring and adopting it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Ints
from pilus.numerics.jit import kernel
from pilus.tsp.data.metric import Metric, distance
from pilus.tsp.data.neighbours import WIDTH, Graph
from pilus.tsp.eax.pool import TourPool, slot

MAX_CHANGES = 2048
MAX_SUBTOUR = 4096
STRIDE = 16
PENDING = np.uint64(8191)
A, B, NEXT = range(3)
"""The fields of a change."""


class Child(NamedTuple):
    """The changes that make a child, and the room to find its subtours.

    Attributes
    ----------
    changes
        A row (a, b, next) removes the edge a-b, and joins b to the a of row `next`.
    saved
        For each change, the parent's `longest` at the ends of the new edge.
    cuts, ranked
        The position after which each change cuts the parent; and the same in rising order.
        Segment i runs from after ranked[i] to ranked[i + 1], and has the ends 2i and 2i + 1.
    ends, joined
        The end at each a and b, and the end that a new edge joins each end to.
    subtour, sizes
        Each segment's subtour, and the cities in each subtour.
    touched
        The positions of the changes' cities.
    inside, hidden, hits
        The cities of the subtour being joined; their `longest`, which is -inf meanwhile so that
        they are not joined to each other; and the entries of their lists that are worth a look.
    pending
        A hash table of what the changes add to the pool's counts; zero between two children.
    """

    changes: Array
    saved: Array
    cuts: Array
    ranked: Array
    ends: Array
    joined: Array
    subtour: Ints
    sizes: Ints
    touched: Array
    inside: Array
    hidden: Array
    hits: Array
    pending: Array


def new_child() -> Child:
    """Room for one child. Repair adds two changes a subtour."""
    room = MAX_CHANGES + 1
    return Child(
        np.zeros((3 * room, 3), np.uint32), np.zeros((3 * room, 2), np.float32),
        np.zeros(room, np.int32), np.zeros(room, np.int32),
        np.zeros((room, 2), np.uint32), np.zeros(2 * room, np.uint32),
        np.zeros(room, np.int64), np.zeros(room, np.int64), np.zeros(6 * room, np.int32),
        np.zeros(MAX_SUBTOUR, np.uint32), np.zeros(MAX_SUBTOUR, np.float32),
        np.zeros(STRIDE * WIDTH + 1, np.uint32), np.zeros(int(PENDING), np.int8),
    )  # fmt: skip


@kernel(inline=True, allocates=False)
def _cut(place: Array, a: int, b: int) -> int:
    """The position after which an edge of the tour stands."""
    one, other = np.int64(place[a]), np.int64(place[b])
    return int(min(one, other) if abs(one - other) == 1 else max(one, other))


@kernel(inline=True, allocates=False)
def _rank(cuts: Array, count: int, position: int) -> int:
    rank = np.int32(0)
    for k in range(count):
        rank = np.int32(rank + (cuts[k] < np.int32(position)))
    return int(np.int64(rank))


@kernel(inline=True, allocates=False)
def _find_subtours(place: Array, child: Child, count: int) -> int:
    changes, _, cuts, ranked, ends, joined, subtour, sizes = child[:8]
    for k in range(count):
        cuts[k], subtour[k] = _cut(place, changes[k, A], changes[k, B]), -1
    for k in range(count):
        rank = _rank(cuts, count, cuts[k])
        flipped = np.uint32(place[changes[k, A]] != cuts[k])
        ranked[rank] = cuts[k]
        ends[k, flipped], ends[k, 1 - flipped] = 2 * (rank if rank else count) - 1, 2 * rank
    ranked[count] = ranked[0] + len(place)
    for k in range(count):
        one, other = ends[k, 1], ends[changes[k, NEXT], 0]
        joined[one], joined[other] = other, one
    subtours = 0
    for first in range(count):
        if subtour[first] < 0:
            end, cities = 2 * first, 0
            while subtour[end >> 1] < 0:
                subtour[end >> 1] = subtours
                cities += ranked[(end >> 1) + 1] - ranked[end >> 1]
                end = joined[end ^ 1]
            sizes[subtours] = cities
            subtours += 1
    return subtours


@kernel(inline=True, allocates=False)
def _relink(links: Array, city: int, old: int, new: int) -> None:
    kept = np.uint32(links[city, 0] ^ links[city, 1] ^ old)
    links[city, 0], links[city, 1] = min(kept, new), max(kept, new)


@kernel(inline=True, allocates=False)
def _apply(metric: Metric, links: Array, longest: Array, child: Child, k: int) -> None:
    """Make one change. `longest` only grows, which is safe for a bound."""
    changes = child.changes
    a, b, follower = changes[k, A], changes[k, B], changes[k, NEXT]
    c, d = changes[follower, A], changes[follower, B]
    _relink(links, b, a, c)
    _relink(links, c, d, b)
    length = np.float32(distance(metric, b, c))
    child.saved[k, 0], child.saved[k, 1] = longest[b], longest[c]
    longest[b], longest[c] = max(longest[b], length), max(longest[c], length)


@kernel(inline=True, allocates=False)
def _undo(links: Array, longest: Array, child: Child, k: int) -> None:
    changes = child.changes
    a, b, follower = changes[k, A], changes[k, B], changes[k, NEXT]
    c, d = changes[follower, A], changes[follower, B]
    _relink(links, c, b, d)
    _relink(links, b, c, a)
    longest[b], longest[c] = child.saved[k, 0], child.saved[k, 1]


@kernel(inline=True, allocates=False)
def _cheapest_join(
    graph: Graph, links: Array, longest: Array, child: Child,
    cities: int, count: int, least: float,
) -> float:  # fmt: skip
    """Find the cheapest exchange of two edges that joins `child.inside` to another subtour.

    If it costs less than `least`, write it as the next two changes. Return the lower of the two.
    """
    metric, near = graph
    inside, hidden, hits, changes = child.inside, child.hidden, child.hits, child.changes
    for i in range(cities):
        hidden[i], longest[inside[i]] = longest[inside[i]], -np.inf
    first, last = 0, 1
    while first < cities:
        # Twice the shorter new edge is at most the cost and the two removed edges. Few pairs
        # pass that test, and they are gathered without a branch.
        found = 0
        for i in range(first, min(last, cities)):
            a, room = inside[np.uint32(i)], least + hidden[np.uint32(i)]
            for k in range(WIDTH):
                hits[np.uint32(found)] = a * WIDTH + k
                found += 2.0 * near.lengths[a, k] - longest[near.cities[a, k]] < room
        for i in range(found):
            a, entry = np.uint32(hits[i] // WIDTH), np.uint32(hits[i] % WIDTH)
            c = near.cities[a, entry]
            b0, b1, d0, d1 = links[a, 0], links[a, 1], links[c, 0], links[c, 1]
            ab0, ab1 = distance(metric, a, b0), distance(metric, a, b1)
            cd0, cd1 = distance(metric, c, d0), distance(metric, c, d1)
            costs = (
                distance(metric, b0, d0) - ab0 - cd0, distance(metric, b0, d1) - ab0 - cd1,
                distance(metric, b1, d0) - ab1 - cd0, distance(metric, b1, d1) - ab1 - cd1,
            )  # fmt: skip
            low, high = min(costs[0], costs[1]), min(costs[2], costs[3])
            cost = near.lengths[a, entry] + min(low, high)
            if cost < least:
                least, second = cost, costs[1] < costs[0] if low <= high else costs[3] < costs[2]
                changes[count, A], changes[count, B] = a, b0 if low <= high else b1
                changes[count + 1, A], changes[count + 1, B] = d1 if second else d0, c
        first, last = last, last + min(last + 1, STRIDE)
    for i in range(cities):
        longest[inside[i]] = hidden[i]
    return least


@kernel(allocates=False)
def repair(
    graph: Graph, pool: TourPool, row: int, child: Child, count: int, gain: float, slack: float
) -> tuple[int, float]:
    """Join the subtours that `count` changes to a member leave, smallest first.

    Return the number of changes, and what is left of the gain. It gives up, with a gain of 0, at
    a join that costs all of it, and the slack too if more joins follow. The member is left as it
    was.
    """
    order, place = pool.order[row], pool.place[row]
    links, longest = pool.links[row], pool.longest[row]
    changes, ranked, subtour, sizes = child.changes, child.ranked, child.subtour, child.sizes
    inside, size, segments = child.inside, len(order), count
    subtours = _find_subtours(place, child, count)
    applied = 0
    for later in range(subtours - 2, -1, -1):
        for k in range(applied, count):
            _apply(graph.metric, links, longest, child, k)
        applied = count
        small = 0
        for i in range(1, subtours):
            small = i if sizes[i] < sizes[small] else small
        cities = 0
        for segment in range(segments if sizes[small] <= MAX_SUBTOUR else 0):
            if subtour[segment] == small:
                for at in range(ranked[segment] + 1, ranked[segment + 1] + 1):
                    inside[np.uint32(cities)] = order[np.uint32(at if at < size else at - size)]
                    cities += 1
        limit = gain + slack if later else gain
        cost = _cheapest_join(graph, links, longest, child, cities, count, limit)
        if not cost < limit:
            gain = 0.0
            break
        rank = _rank(ranked, segments, place[changes[count + 1, B]])
        target = subtour[(rank if rank else segments) - 1]
        changes[count, NEXT], changes[count + 1, NEXT] = count + 1, count
        count, gain = count + 2, gain - cost
        sizes[target] += sizes[small]
        sizes[small] = size + 1
        for segment in range(segments):
            subtour[segment] = target if subtour[segment] == small else subtour[segment]
    for k in range(applied - 1, -1, -1):
        _undo(links, longest, child, k)
    return count, gain


@kernel(inline=True, allocates=False)
def slots_of(changes: Array, k: int) -> tuple[np.uint64, np.uint64]:
    """Where the edges are counted that a change removes and adds."""
    b = changes[k, B]
    return slot(changes[k, A], b), slot(changes[changes[k, NEXT], A], b)


@kernel(inline=True, allocates=False)
def entropy_loss(pool: TourPool, child: Child, count: int) -> float:
    """The edge entropy that the population would lose if a child replaced its parent."""
    loss, pending = 0.0, child.pending
    for gained in range(1, -1, -1):  # so that no count falls below zero on the way
        for k in range(count):
            at = slots_of(child.changes, k)[gained]
            cell = np.uint64(at % PENDING)
            before = max(np.int64(pool.counts[at]) + pending[cell], 1 - gained)
            pending[cell] += 2 * gained - 1
            loss += pool.entropy[before] - pool.entropy[before + 2 * gained - 1]
    for k in range(count):
        removed, added = slots_of(child.changes, k)
        pending[np.uint64(removed % PENDING)] = pending[np.uint64(added % PENDING)] = 0
    return loss


@kernel(allocates=False)
def adopt(metric: Metric, pool: TourPool, row: int, child: Child, count: int) -> None:
    """Turn a member into its repaired child. The pool's counts are left to `recount`."""
    order, place = pool.order[row], pool.place[row]
    links, longest = pool.links[row], pool.longest[row]
    changes, size = child.changes, len(order)
    for k in range(count):
        _apply(metric, links, longest, child, k)
    # The longest run of untouched cities stays where it is, and the rest is written anew.
    first, kept = 0, 0
    for k in range(2 * count):
        city = changes[k >> 1, k & 1]
        longest[city] = max(
            distance(metric, city, links[city, 0]), distance(metric, city, links[city, 1])
        )
        child.touched[k] = place[city]
    for k in range(2 * count):
        behind = size
        for i in range(2 * count):
            gap = child.touched[k] - child.touched[i]
            behind = min(behind, gap if gap > 0 else gap + size)
        if behind > kept:
            first, kept = child.touched[k], behind
    city = order[first]
    before = order[first - 1] if kept > 1 else links[city, 0]
    for step in range(first + 1, first + 1 + size - kept):
        before, city = city, np.uint32(links[city, 0] ^ links[city, 1] ^ before)
        at = np.uint32(step if step < size else step - size)
        order[at], place[city] = city, at
