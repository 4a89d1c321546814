"""Reducing a one-way matrix by what every tour must pay to leave and to enter each city."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Floats
from pilus.numerics.jit import kernel
from pilus.tsp.data.metric import NONE

MOST_ASSIGNED = 1500


def reduce(table: Floats) -> float:
    """Take a price off each row and each column, in place, and return their sum.

    No entry falls below zero, so no tour is shorter than the sum, and the small entries are the
    promising edges: a stop that is slow to reach from anywhere hides none. Up to MOST_ASSIGNED
    cities, the prices are the highest possible, which are those of the assignment problem.
    """
    if len(table) > 1:
        np.fill_diagonal(table, np.inf)
    total = 0.0
    for axis in 1, 0:
        least = table.min(axis, keepdims=True)
        table -= least
        total += float(least.sum())
    if len(table) <= MOST_ASSIGNED:
        rows, columns = np.zeros((2, len(table)))
        _assign(table, rows, columns)
        table -= rows[:, None] + columns
        np.maximum(table, 0.0, out=table)
        total += float((rows + columns).sum())
    return total


@kernel
def _assign(table: Floats, rows: Floats, columns: Floats) -> None:
    """Raise the prices by the Hungarian method, with a shortest augmenting path for each row."""
    size = len(table)
    owner, before = np.full(size, NONE), np.full(size, NONE)
    reach, settled = np.empty(size), np.zeros(size, np.bool_)
    for first in range(size):
        for column in range(size):
            reach[column], settled[column] = np.inf, False
        row, last, least = first, NONE, 0.0
        while row != NONE:
            base, best, least = least - rows[row], NONE, np.inf
            for column in range(size):
                if not settled[column]:
                    length = base + table[row, column] - columns[column]
                    if length < reach[column]:
                        reach[column], before[column] = length, last
                    if reach[column] < least or (reach[column] == least and owner[column] == NONE):
                        best, least = column, reach[column]
            row, last, settled[best] = owner[best], best, True
        rows[first] += least
        for column in range(size):
            if settled[column] and column != last:
                rows[owner[column]] += least - reach[column]
                columns[column] -= least - reach[column]
        while last != NONE:
            owner[last] = first if before[last] == NONE else owner[before[last]]
            last = before[last]
