"""Non-dominated sorting and crowding (Deb et al. 2002). Every objective is minimised."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Flags, Floats, Ints
from pilus.numerics.jit import kernel


def fronts(scores: Floats, violation: Floats) -> Ints:
    """Give each row of `scores` its front, from 0. A smaller violation always dominates."""
    order = np.lexsort((*scores.T[::-1], violation))
    return _fronts(scores, violation, order)


def crowding(scores: Floats, front: Ints) -> Floats:
    """Give each row its crowding distance within its front: infinite at the ends."""
    distance = np.zeros(len(scores))
    for column in scores.T:
        values = np.ascontiguousarray(column)
        _add_gaps(values, front, np.lexsort((values, front)), distance)
    return distance


def pareto_key(scores: Floats, violation: Floats) -> Floats:
    """A key that sorts by front, and within one puts the least crowded first."""
    front = fronts(scores, violation)
    return front + 0.5 / (1.0 + crowding(scores, front))


def repeated(scores: Floats) -> Flags:
    """Which rows equal an earlier row."""
    order = np.lexsort(scores.T)
    ordered = scores[order]
    flags = np.zeros(len(scores), np.bool_)
    flags[order[1:]] = (ordered[1:] == ordered[:-1]).all(axis=1)
    return flags


def thinned(scores: Floats, count: int) -> Ints:
    """The `count` rows of a front that are left when the most crowded go, one at a time."""
    if count >= len(scores):
        return np.arange(len(scores))
    columns = np.ascontiguousarray(scores.T)
    return _thin(columns, columns.argsort(axis=1, kind="stable"), count).nonzero()[0]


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
def _fronts(scores: Floats, violation: Floats, order: Ints) -> Ints:
    # In lexical order only earlier rows can dominate, so a row's front is found by bisection.
    count, objectives = scores.shape
    front = np.empty(count, np.int64)
    newest = np.empty(count, np.int64)
    earlier = np.empty(count, np.int64)
    made = floor = 0
    for place in range(count):
        row = order[place]
        if place and violation[row] != violation[order[place - 1]]:
            floor = made
        low, high = floor, made
        while low < high:
            middle = (low + high) // 2
            rival = newest[middle]
            dominated = False
            while rival >= 0 and not dominated:
                no_worse, better = True, False
                for k in range(objectives):
                    no_worse &= scores[rival, k] <= scores[row, k]
                    better |= scores[rival, k] < scores[row, k]
                dominated = no_worse and better
                rival = earlier[rival] if objectives > 2 else -1
            if dominated:
                low = middle + 1
            else:
                high = middle
        earlier[row] = newest[low] if low < made else -1
        newest[low] = row
        front[row] = low
        made = max(made, low + 1)
    return front


@kernel
def _add_gaps(values: Floats, front: Ints, order: Ints, distance: Floats) -> None:
    first = 0
    while first < len(order):
        last = first
        while last + 1 < len(order) and front[order[last + 1]] == front[order[first]]:
            last += 1
        distance[order[first]] = distance[order[last]] = np.inf
        span = values[order[last]] - values[order[first]]
        if 0.0 < span < np.inf:
            for place in range(first + 1, last):
                gap = values[order[place + 1]] - values[order[place - 1]]
                distance[order[place]] += gap / span
        first = last + 1
