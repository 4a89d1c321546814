"""First tours: a noisy nearest-neighbour walk, then 2-opt and Or-opt on the neighbour lists."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, uniform
from pilus.tsp.data.metric import NOISE, NONE, Index, Metric, distance
from pilus.tsp.data.neighbours import WIDTH, Neighbours

LOOKOUT = 256
BREADTH = 5


@kernel
def walk(stream: Stream, metric: Metric, near: Neighbours, order: Array, detour: float) -> None:
    """Fill `order` by going to the nearest unvisited city, or at `detour` to a farther one.

    Where all neighbours are taken it looks among the unvisited cities of the closest numbers,
    which for points lie close in space.
    """
    count, size = metric.gate, len(order)
    # The unvisited cities form a ring, in the order of their numbers.
    ring = np.empty((count, 2), np.int64)
    free = np.zeros(size, np.bool_)
    for city in range(count):
        ring[city, 0], ring[city, 1], free[city] = (city - 1) % count, (city + 1) % count, True
    order[size - 1] = count
    city = metric.start if metric.start != NONE else below(stream, count)
    if metric.end != NONE:
        count -= 1
        order[count] = metric.end
        _visit(ring, free, metric.end)
        city = city if free[city] else ring[city, 1]
    for at in range(count):
        order[at] = city
        _visit(ring, free, city)
        best, least = NONE, np.inf
        for k in range(WIDTH):
            if free[near.cities[city, k]]:
                best = near.cities[city, k]
                if uniform(stream) >= detour:
                    break
        for side in range(2 if best == NONE else 0):
            other = city
            for _ in range(min(LOOKOUT, (count - at) // 2)):
                other = ring[other, side]
                length = distance(metric, city, other)
                if length < least:
                    best, least = other, length
        city = best


@kernel(inline=True, allocates=False)
def _visit(ring: Array, free: Array, city: Index) -> None:
    before, after = ring[city, 0], ring[city, 1]
    ring[before, 1], ring[after, 0], free[city] = after, before, False


@kernel
def improve(
    metric: Metric, near: Neighbours, order: Array, stack: Array, count: int, effort: int
) -> int:
    """Make improving moves from the first `count` cities of `stack`, and from those they touch.

    It returns how many are left on the stack after about `effort` steps.
    """
    size = len(order)
    place = np.empty(size, np.uint32)
    waiting = np.zeros(size, np.bool_)
    moved = np.empty(6, np.int64)
    for at in range(size):
        place[order[at]] = at
    for at in range(count):
        waiting[stack[at]] = True
    while count and effort > 0:
        count -= 1
        city = stack[count]
        waiting[city] = False
        steps = _move(metric, near, order, place, city, moved)
        effort -= 100 + steps
        for k in range(6 if steps else 0):
            if not waiting[moved[k]]:
                waiting[moved[k]], stack[count] = True, moved[k]
                count += 1
    return count


@kernel(inline=True, allocates=False)
def _beside(order: Array, place: Array, city: Index, way: int) -> Index:
    at = place[city] + way
    return np.int64(order[0 if at == len(order) else at])


@kernel(inline=True, allocates=False)
def _between(place: Array, first: Index, city: Index, last: Index, way: int) -> bool:
    """Whether a city lies on the path from `first` to `last`, going one way."""
    if way < 0:
        first, last = last, first
    low, at, high = place[first], place[city], place[last]
    return bool((low <= at) ^ (at <= high) ^ (low <= high))


@kernel(inline=True, allocates=False)
def _move(
    metric: Metric, near: Neighbours, order: Array, place: Array, t1: Index, moved: Array
) -> int:
    """Make the first improving move that removes an edge of t1, and return its steps, or 0.

    The edges t1-t2, t3-t4 and t5-t6 give way to t2-t3, t4-t5 and t6-t1. Without the third it is
    2-opt; with it a path of any length moves elsewhere, either way round.
    """
    for way in range(-1, 2, 2):
        t2 = _beside(order, place, t1, way)
        first = distance(metric, t1, t2)
        for i in range(WIDTH):
            t3, lead = np.int64(near.cities[t2, i]), first - near.lengths[t2, i]
            if lead <= 0.0:
                break
            if t3 == t1 or t3 == _beside(order, place, t2, way):
                continue
            for turn in range(-1, 2, 2):
                t4 = _beside(order, place, t3, turn * way)
                second = distance(metric, t3, t4)
                gain = lead + second
                noise = NOISE * (first + second)
                if turn < 0 and gain - distance(metric, t4, t1) > noise:
                    _note(moved, t1, t2, t3, t4, t1, t1)
                    return _exchange(order, place, t1, t2, t4, t3)
                for j in range(BREADTH):
                    t5, ahead = np.int64(near.cities[t4, j]), gain - near.lengths[t4, j]
                    if ahead <= 0.0:
                        break
                    inside = _between(place, t2, t5, t3, way)
                    if (t5 == t3) | (t5 == t1) | (t5 == t4) | ((turn > 0) & (not inside)):
                        continue
                    for side in range(-1, 2, 2):
                        if turn < 0 and (side > 0) != inside:
                            continue
                        t6 = _beside(order, place, t5, side * way)
                        if (t6 == t4) | (t6 == t1):
                            continue
                        third = distance(metric, t5, t6)
                        if ahead + third - distance(metric, t6, t1) > noise + NOISE * third:
                            _note(moved, t1, t2, t3, t4, t5, t6)
                            return _exchange_three(order, place, moved, turn, side)
    return 0


@kernel(inline=True, allocates=False)
def _note(moved: Array, t1: Index, t2: Index, t3: Index, t4: Index, t5: Index, t6: Index) -> None:
    moved[0], moved[1], moved[2], moved[3], moved[4], moved[5] = t1, t2, t3, t4, t5, t6


@kernel(allocates=False)
def _exchange_three(order: Array, place: Array, moved: Array, turn: int, side: int) -> int:
    t1, t2, t3, t4, t5, t6 = moved[0], moved[1], moved[2], moved[3], moved[4], moved[5]
    if turn < 0:
        return _exchange(order, place, t1, t2, t4, t3) + _exchange(order, place, t1, t4, t6, t5)
    if side < 0:
        return _exchange(order, place, t1, t2, t6, t5) + _exchange(order, place, t2, t5, t3, t4)
    steps = _exchange(order, place, t1, t2, t3, t4) + _exchange(order, place, t1, t3, t6, t5)
    return steps + _exchange(order, place, t3, t5, t2, t4)


@kernel(allocates=False)
def _exchange(order: Array, place: Array, a: Index, b: Index, c: Index, d: Index) -> int:
    """Replace a-b and c-d, which point the same way, by a-c and b-d; reverse the shorter side."""
    size = len(order)
    if _beside(order, place, a, 1) != b:
        b, c = a, d
    low, high = np.int64(place[b]), np.int64(place[c])
    length = (high - low) % size + 1
    if 2 * length > size:
        low, high, length = high + 1, low - 1, size - length
    left = length // 2
    while left:
        low, high = low % size, high % size
        run = min(left, size - low, high + 1)
        for k in range(run):
            i, j = np.uint32(low + k), np.uint32(high - k)
            one, other = np.uint32(order[j]), np.uint32(order[i])
            order[i], order[j], place[one], place[other] = one, other, i, j
        low, high, left = low + run, high - run, left - run
    return int(length) + 1
