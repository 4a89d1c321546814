"""Non-dominated sorting and crowding (Deb et al. 2002). Every objective is minimised."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Flags, Floats, Ints
from pilus.numerics.jit import kernel

LONGEST_TIE = 8


def fronts(scores: Floats, violation: Floats, repeats_last: bool = False) -> Ints:
    """Give each row of `scores` its front, from 0. A smaller violation always dominates.

    With `repeats_last`, a row that equals an earlier one comes after all that do not.
    """
    order = scores[:, 0].argsort()
    if not _break_ties(scores, violation, order):
        order = np.lexsort((*scores.T[::-1], violation))
    return _fronts(scores, violation, order, repeats_last)


def crowding(scores: Floats, front: Ints) -> Floats:
    """Give each row its crowding distance within its front: infinite at the ends."""
    distance = np.zeros(len(scores))
    columns = np.ascontiguousarray(scores.T)
    _add_gaps(columns, front, columns.argsort(axis=1), distance)
    return distance


def pareto_key(scores: Floats, violation: Floats) -> Floats:
    """A key that sorts by front, and within one puts the least crowded first."""
    front = fronts(scores, violation)
    return front + 0.5 / (1.0 + crowding(scores, front))


def thinned(scores: Floats, count: int) -> Ints:
    """The `count` rows of a front that are left when the most crowded go, one at a time."""
    if count >= len(scores):
        return np.arange(len(scores))
    columns = np.ascontiguousarray(scores.T)
    return _thin(columns, columns.argsort(axis=1), count).nonzero()[0]


def newcomers(held: Floats, offered: Floats) -> tuple[Flags, Flags]:
    """Of two fronts, the held rows that stay, and the offered rows that no held row matches."""
    return _newcomers(np.ascontiguousarray(held.T), offered)


@kernel
def _newcomers(columns: Floats, offered: Floats) -> tuple[Flags, Flags]:
    objectives, count = columns.shape
    stay, enter = np.ones(count, np.bool_), np.ones(len(offered), np.bool_)
    sides = np.empty(count, np.uint8)  # 1: the held row is worse somewhere; 2: better somewhere
    for row in range(len(offered)):
        sides[:] = 0
        for k in range(objectives):
            column, value = columns[k], offered[row, k]
            for i in range(count):
                sides[i] |= np.uint8(column[i] > value) | np.uint8(column[i] < value) << np.uint8(1)
        matched = False
        for i in range(count):
            matched |= sides[i] & 1 == 0
            stay[i] &= sides[i] != 1
        enter[row] = not matched
    return stay, enter


@kernel
def _room(columns: Floats, spans: Floats, links: Ints, row: int) -> float:
    """A row's crowding distance, from its neighbours below and above in each objective."""
    room = 0.0
    for k in range(len(columns)):
        below, above = links[row, k, 0], links[row, k, 1]
        if below < 0 or above < 0:
            room += 1e9  # finite, so that an end in two objectives outlasts an end in one
        elif 0.0 < spans[k] < np.inf:
            room += (columns[k, above] - columns[k, below]) / spans[k]
    return room


@kernel
def _thin(columns: Floats, orders: Ints, count: int) -> Flags:
    objectives, size = columns.shape
    links, spans = np.empty((size, objectives, 2), np.int64), np.empty(objectives)
    for k in range(objectives):
        spans[k] = columns[k, orders[k, -1]] - columns[k, orders[k, 0]]
        for place in range(size):
            links[orders[k, place], k, 0] = orders[k, place - 1] if place else -1
            links[orders[k, place], k, 1] = orders[k, place + 1] if place + 1 < size else -1
    # A knockout tree: each node names the most crowded row beneath it.
    room, tree, kept = np.empty(size), np.empty(2 * size, np.int64), np.ones(size, np.bool_)
    for row in range(size):
        room[row], tree[size + row] = _room(columns, spans, links, row), row
    for node in range(size - 1, 0, -1):
        tree[node] = tree[2 * node + (room[tree[2 * node + 1]] < room[tree[2 * node]])]
    for _ in range(size - count):
        gone = tree[1]
        kept[gone] = False
        for k in range(objectives):
            for side in range(2):
                if links[gone, k, side] >= 0:
                    links[links[gone, k, side], k, 1 - side] = links[gone, k, 1 - side]
        for at in range(-1, 2 * objectives):
            row = gone if at < 0 else links[gone, at // 2, at % 2]
            if row >= 0:
                room[row] = _room(columns, spans, links, row) if kept[row] else np.inf
                node = (size + row) // 2
                while node:
                    tree[node] = tree[2 * node + (room[tree[2 * node + 1]] < room[tree[2 * node]])]
                    node //= 2
    return kept


@kernel
def _break_ties(scores: Floats, violation: Floats, order: Ints) -> bool:
    """Make an order by the first objective lexical, unless that takes more than a few swaps."""
    last = scores.shape[1] - 1
    for place in range(1, len(order)):
        if violation[place] != violation[0]:
            return False
        for at in range(place, 0, -1):
            one, other, k = order[at - 1], order[at], 0
            while k < last and scores[one, k] == scores[other, k]:
                k += 1
            if (scores[one, k], one) < (scores[other, k], other):
                break
            if place - at == LONGEST_TIE:
                return False
            order[at - 1], order[at] = other, one
    return True


@kernel
def _fronts(scores: Floats, violation: Floats, order: Ints, repeats_last: bool) -> Ints:
    # In lexical order only earlier rows can dominate, and the first objective need not be read.
    count, objectives = scores.shape
    front = np.empty(count, np.int64)
    # Two objectives: each front's least second one. More: the distinct rows so far, by column.
    seen, next_front = np.empty((max(objectives - 1, 1), count)), np.empty(count, np.int64)
    lifts = np.empty((2, count), np.int64)
    made = floor = held = 0
    for place in range(count):
        row, before = order[place], order[place - 1]
        same = place > 0 and violation[row] == violation[before]
        if not same:
            floor, held = made, 0
        for k in range(objectives):
            same &= scores[row, k] == scores[before, k]
        if same:
            front[row] = front[before] % count + count * repeats_last
            continue
        low, high = floor, made
        if objectives <= 2:
            while low < high:
                middle = (low + high) // 2
                beaten = seen[0, middle] <= scores[row, -1]
                low, high = (middle + 1, high) if beaten else (low, middle)
            seen[0, low] = scores[row, -1]
        else:
            source, target, spare = next_front, lifts[0], lifts[1]
            for k in range(1, objectives - 2):  # never in place, which would not vectorise
                column, value = seen[k - 1], scores[row, k]
                for i in range(np.uint64(held)):
                    target[i] = source[i] * (column[i] <= value)
                source, target, spare = target, spare, target
            low = max(low, _last_lift(seen, scores[row, -2], scores[row, -1], source, held))
            for k in range(1, objectives):
                seen[k - 1, held] = scores[row, k]
            next_front[held] = low + 1
            held += 1
        front[row] = low
        made = max(made, low + 1)
    return front


@kernel(inline=True, allocates=False)
def _last_lift(seen: Floats, one: float, other: float, lifts: Ints, count: int) -> int:
    """The greatest lift among the rows that are no worse in the last two objectives."""
    ones, others, most = seen[-2], seen[-1], 0
    for i in range(np.uint64(count)):
        lift = lifts[i] * ((ones[i] <= one) & (others[i] <= other))
        most = lift if lift > most else most
    return most


@kernel
def _add_gaps(columns: Floats, front: Ints, orders: Ints, distance: Floats) -> None:
    count = 0
    for number in front:
        count = max(count, number + 1)
    first, last, before = np.empty(count, np.int64), np.empty(count, np.int64), np.empty_like(front)
    for k in range(len(columns)):
        values = columns[k]
        last[:] = -1
        for row in orders[k]:
            if last[front[row]] < 0:
                first[front[row]] = row
            before[row], last[front[row]] = last[front[row]], row
        for row in range(len(front)):
            span = values[last[front[row]]] - values[first[front[row]]]
            if before[row] < 0 or row == last[front[row]]:
                distance[row] = np.inf
            middle = before[row]
            if middle >= 0 and before[middle] >= 0 and 0.0 < span < np.inf:
                distance[middle] += (values[row] - values[before[middle]]) / span
