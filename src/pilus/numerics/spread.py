"""Thinning a front of any number of objectives, all of which are minimised."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel

BLOCK = 512
OUTLYING = 0.9


def dominated(scores: Floats, others: Floats) -> Flags:
    """Which rows of `scores` some row of `others` dominates."""
    return _dominated(scores, np.ascontiguousarray(others.T))


def thinned_by_shift(scores: Floats, count: int) -> Ints:
    """The `count` rows of a front that are left when the most needless go, one at a time.

    A row is measured by how much worse than it the nearest other row is, in just those objectives
    where that one is worse (the shift-based density of Li, Yang and Liu 2014). Unlike crowding,
    this also removes rows that lag behind the front.
    """
    if count >= len(scores):
        return np.arange(len(scores))
    scores = np.clip(scores, -1e300, 1e300)
    ordered = np.sort(scores, axis=0)
    span = ordered[-1] - ordered[0]
    # A few rows that are far worse in an objective must not flatten it for the others.
    usual = 3 * (ordered[int(OUTLYING * (len(scores) - 1))] - ordered[0])
    span = np.where(usual > 1e-3 * span, np.minimum(span, usual), span)
    shares = (scores - ordered[0]) / np.where(span > 0, span, 1.0)
    return _thin(np.ascontiguousarray(shares.T, np.float32), count).nonzero()[0]


@kernel
def _dominated(scores: Floats, columns: Floats) -> Flags:
    beaten = np.zeros(len(scores), np.bool_)
    sides = np.empty(BLOCK, np.uint8)  # 1: the other row is worse somewhere; 2: better somewhere
    for first in range(0, columns.shape[1], BLOCK):
        for row in range(len(scores)):
            sides[:] = 0
            for k in range(len(columns)):
                column, value = columns[k, first : first + BLOCK], scores[row, k]
                for i in range(len(column)):
                    worse, better = np.uint8(column[i] > value), np.uint8(column[i] < value)
                    sides[i] |= worse | better << np.uint8(1)
            found = False
            for i in range(BLOCK):
                found |= sides[i] == 2
            beaten[row] |= found
    return beaten


@kernel(inline=True, allocates=False)
def _least(values: Array, barred: Array) -> int:
    """The place of the least of some floats >= 0, compared as their bits so that it vectorises."""
    least = np.int32(2**31 - 1)
    for i in range(len(values)):
        least = min(least, np.int32(values[i] | barred[i]))
    for i in range(len(values)):
        if values[i] | barred[i] == least:
            return i
    return 0


@kernel(fastmath={"contract"})
def _thin(columns: Array, count: int) -> Flags:
    size = columns.shape[1]
    gaps = np.zeros((size, size), np.float32)
    bits, gone = gaps.view(np.int32), np.zeros(size, np.int32)
    nearest, room = np.empty(size, np.int64), np.empty(size, np.int32)
    for row in range(size):
        line = gaps[row]
        for k in range(len(columns)):
            column, value = columns[k], columns[k, row]
            for i in range(size):
                worse = column[i] - value
                worse = worse if worse > 0 else np.float32(0)
                line[i] += worse * worse
        line[row] = np.inf
        nearest[row] = _least(bits[row], gone)
        room[row] = bits[row, nearest[row]]
    left = size
    while left > count:
        row = _least(room, gone)
        if gone[nearest[row]]:  # its room has grown since it was measured
            nearest[row] = _least(bits[row], gone)
            room[row] = bits[row, nearest[row]]
        else:
            gone[row] = 2**31 - 1
            left -= 1
    return np.asarray(gone == 0)
