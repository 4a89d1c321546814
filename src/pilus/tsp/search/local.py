"""Local search: Lin-Kernighan chains of 2-opt and Or-opt moves, and kicks out of their optima."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below
from pilus.tsp.data.metric import NOISE, Index, distance, partner_of, tour_length
from pilus.tsp.data.neighbours import WIDTH, Graph

BREADTH = 5
DEPTH = 4
"""The most moves in a chain."""
KICK_STEPS = 6
JOURNAL = 4096
WAITING, LOGGED, CHAIN, EFFORT = range(4)
"""The tallies of a route."""
TURN, SIDE = 6, 7
"""The fields of a move after its six cities. The side of a 2-opt move is 0."""


class Route(NamedTuple):
    """A tour under local search.

    Attributes
    ----------
    place
        Each city's position in `order`.
    stack, waiting
        The cities from which to look for a move, and a flag for each of them.
    chain
        The last chain that gave each city a new edge.
    journal
        The four cities of each exchange that may yet be undone.
    move
        The move that was last found; see `_find_move`.
    """

    order: Array
    place: Array
    stack: Array
    waiting: Array
    chain: Array
    journal: Array
    move: Ints
    tally: Ints


@kernel
def _route_of(order: Array, stack: Array) -> Route:
    size = len(order)
    place = np.empty(size, np.uint32)
    for at in range(size):
        place[order[at]] = at
    return Route(
        order, place, stack, np.zeros(size, np.bool_), np.zeros(size, np.int64),
        np.zeros((JOURNAL, 4), np.int64), np.zeros(8, np.int64), np.zeros(4, np.int64),
    )  # fmt: skip


@kernel
def improve(graph: Graph, order: Array, stack: Array, count: int, depth: int, effort: int) -> int:
    """Make improving chains from the first `count` cities of `stack`, and from those they touch.

    It returns how many are left on the stack after about `effort` steps.
    """
    route = _route_of(order, stack)
    for at in range(count):
        route.waiting[stack[at]] = True
    route.tally[WAITING] = count
    while route.tally[WAITING] and route.tally[EFFORT] < effort:
        route.tally[LOGGED] = 0
        _improve_next(graph, route, depth)
    return int(route.tally[WAITING])


@kernel
def kick(stream: Stream, graph: Graph, order: Array, kicks: int) -> None:
    """Make double bridges among nearby cities, and keep each that local search makes no longer."""
    route, metric = _route_of(order, np.empty(len(order), np.int32)), graph.metric
    place, tally, cuts, size = route.place, route.tally, np.zeros(4, np.int64), len(order)
    length = tour_length(metric, order)
    for _ in range(kicks):
        city = below(stream, size)
        for k in range(4):
            for _ in range(KICK_STEPS):
                city = int(np.int64(graph.near.cities[city, below(stream, WIDTH)]))
            at = np.int64(place[city])
            cuts[k] = (at + (order[(at + 1) % size] == partner_of(metric, city))) % size
            for i in range(k, 0, -1):
                cuts[i - 1], cuts[i] = min(cuts[i - 1], cuts[i]), max(cuts[i - 1], cuts[i])
        if cuts[0] == cuts[1] or cuts[1] == cuts[2] or cuts[2] == cuts[3]:
            continue
        a, b = np.int64(order[cuts[0]]), np.int64(order[cuts[0] + 1])
        c, d = np.int64(order[cuts[1]]), np.int64(order[cuts[1] + 1])
        e, f = np.int64(order[cuts[2]]), np.int64(order[cuts[2] + 1])
        g, h = np.int64(order[cuts[3]]), np.int64(order[(cuts[3] + 1) % size])
        gain = 0.0
        for old, new in ((a, b), (a, f)), ((c, d), (c, h)), ((e, f), (e, b)), ((g, h), (g, d)):
            gain += distance(graph.metric, old[0], old[1]) - distance(metric, new[0], new[1])
        if not abs(gain) <= length:  # beside a forbidden edge, the gain would lose its digits
            continue
        tally[LOGGED] = 0
        for p, q, r, s in (a, b, g, h), (a, g, f, e), (g, e, d, c), (e, c, b, h):
            _exchange(route, p, q, r, s)
        _wake(route, 0)
        while tally[WAITING] and tally[LOGGED] < JOURNAL - 3 * DEPTH:
            gain += _improve_next(graph, route, DEPTH)
        if gain < 0.0:
            _undo(route, 0)


@kernel(allocates=False)
def _improve_next(graph: Graph, route: Route, depth: int) -> float:
    """Take a city off the stack, and make a chain that shortens the tour; return its gain.

    Where no move gains, the chain makes the most promising one and goes on from its last edge.
    """
    tally, move = route.tally, route.move
    tally[WAITING] -= 1
    t1, start = np.int64(route.stack[tally[WAITING]]), tally[LOGGED]
    route.waiting[t1] = False
    for way in range(-1, 2, 2):
        t2 = _beside(route.order, route.place, t1, way)
        gain = distance(graph.metric, t1, t2)
        most = abs(gain)
        tally[CHAIN] += 1
        for level in range(depth):
            tally[EFFORT] += 50
            gain, closed = _find_move(graph, route, t1, t2, gain)
            if gain <= NOISE * most or not (closed or level + 1 < depth):
                break
            _make_move(route)
            if closed:
                _wake(route, start)
                return gain
            t2, most = move[5], max(most, gain)
            for k in range(1, 5):
                route.chain[move[k]] = tally[CHAIN]
        _undo(route, start)
    return 0.0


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
def _find_move(graph: Graph, route: Route, t1: Index, t2: Index, lead: float) -> tuple[float, bool]:
    """Find the first move that gains, given the `lead` that removing t1-t2 leaves.

    The edges t1-t2, t3-t4 and t5-t6 give way to t2-t3, t4-t5 and t6-t1. Without the third it is
    2-opt; with it a path of any length moves elsewhere, either way round. Return its gain and
    True. If there is none, find the move with the most gain before t6-t1, and return that.
    """
    (metric, near), order, place, chain = graph, route.order, route.place, route.chain
    way, now, best = 1 if _beside(order, place, t1, 1) == t2 else -1, route.tally[CHAIN], 0.0
    for i in range(WIDTH):
        t3, left = np.int64(near.cities[t2, i]), lead - near.lengths[t2, i]
        if left <= 0.0:
            break
        if t3 == t1 or t3 == _beside(order, place, t2, way):
            continue
        for turn in range(-1, 2, 2):
            t4 = _beside(order, place, t3, turn * way)
            second = distance(metric, t3, t4)
            gain, noise = left + second, NOISE * (lead + abs(second))
            closed = gain - distance(metric, t4, t1) if turn < 0 else 0.0
            if closed > noise:
                _note(route.move, (t1, t2, t3, t4, t1, t1), turn, 0)
                return closed, True
            own = min(chain[t3], chain[t4]) == now  # a chain does not remove its own edges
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
                    reach = ahead + distance(metric, t5, t6)
                    closed = reach - distance(metric, t6, t1)
                    if closed > noise + NOISE * abs(reach):
                        _note(route.move, (t1, t2, t3, t4, t5, t6), turn, side)
                        return closed, True
                    if reach > best and not own and min(chain[t5], chain[t6]) < now:
                        best = reach
                        _note(route.move, (t1, t2, t3, t4, t5, t6), turn, side)
    return best, False


@kernel(inline=True, allocates=False)
def _note(move: Ints, cities: tuple[Index, ...], turn: int, side: int) -> None:
    move[0], move[1], move[2], move[3], move[4], move[5] = cities
    move[TURN], move[SIDE] = turn, side


@kernel(allocates=False)
def _make_move(route: Route) -> None:
    move = route.move
    t1, t2, t3, t4, t5, t6 = move[0], move[1], move[2], move[3], move[4], move[5]
    if move[TURN] < 0:
        _exchange(route, t1, t2, t4, t3)
        if move[SIDE]:
            _exchange(route, t1, t4, t6, t5)
    elif move[SIDE] < 0:
        _exchange(route, t1, t2, t6, t5)
        _exchange(route, t2, t5, t3, t4)
    else:
        _exchange(route, t1, t2, t3, t4)
        _exchange(route, t1, t3, t6, t5)
        _exchange(route, t3, t5, t2, t4)


@kernel(allocates=False)
def _wake(route: Route, start: int) -> None:
    """Put the cities of the journal's rows from `start` on the stack."""
    for row in range(start, route.tally[LOGGED]):
        for k in range(4):
            city = route.journal[row, k]
            if not route.waiting[city]:
                route.waiting[city], route.stack[route.tally[WAITING]] = True, city
                route.tally[WAITING] += 1


@kernel(allocates=False)
def _undo(route: Route, start: int) -> None:
    """Take back the journal's rows from `start`."""
    journal = route.journal
    for row in range(route.tally[LOGGED] - 1, start - 1, -1):
        a, b, c, d = journal[row, 0], journal[row, 1], journal[row, 2], journal[row, 3]
        _reverse(route.order, route.place, a, c, b, d)
    route.tally[LOGGED] = start


@kernel(allocates=False)
def _exchange(route: Route, a: Index, b: Index, c: Index, d: Index) -> None:
    """Replace a-b and c-d, which point the same way, by a-c and b-d, and note it."""
    row = route.journal[route.tally[LOGGED]]
    row[0], row[1], row[2], row[3] = a, b, c, d
    route.tally[LOGGED] += 1
    route.tally[EFFORT] += _reverse(route.order, route.place, a, b, c, d)


@kernel(allocates=False)
def _reverse(order: Array, place: Array, a: Index, b: Index, c: Index, d: Index) -> int:
    """Make an exchange by reversing the shorter side, and return its length."""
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
