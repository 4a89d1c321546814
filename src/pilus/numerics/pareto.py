"""Non-dominated sorting and crowding (Deb et al. 2002). Every objective is minimised."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Floats, Ints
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
