"""Cutting two profiles down to the columns whose partners are in doubt."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.align.pairs.anchors import END_REACH
from pilus.align.pairs.library import Library
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

FLANK = 24
"""The columns at either end of an anchored run of equal letters that go into the table."""


class Doubt(NamedTuple):
    """What the anchors between profiles a and b settle, and what they leave.

    Attributes
    ----------
    settled
        Each column of a's partner in b if that needs no table, or -1.
    ours, theirs
        The columns of a and of b that go into the table.
    sure
        For each of `ours`, the place in `theirs` of its anchored partner, or -1.
    """

    settled: Ints
    ours: Ints
    theirs: Ints
    sure: Ints


@kernel
def in_doubt(anchors: Ints, a: tuple[Array, Ints], b: tuple[Array, Ints], n: int, m: int) -> Doubt:
    """From the anchors between the consensus letters, and their columns, of n and m columns.

    Long runs of equal letters are settled, and columns far beyond the other's ends are left out.
    """
    (x, x_columns), (y, y_columns) = a, b
    settled, sure, places = np.empty(n, np.int64), np.empty(n, np.int64), np.zeros(m, np.int64)
    for i in range(n):
        settled[i] = sure[i] = -1
    run, i_last, j_last, lead = 0, -1, -1, 0
    for k in range(len(x)):
        if anchors[k] >= 0:
            i, j = x_columns[k], y_columns[anchors[k]]
            lead = j - i if i_last < 0 else lead
            run = run + 1 if i == i_last + 1 and j == j_last + 1 and x[k] == y[anchors[k]] else 0
            sure[i], i_last, j_last = j, i, j
            if run >= 2 * FLANK:
                settled[i - FLANK], places[j - FLANK] = j - FLANK, -1
    trail = m - n if i_last < 0 else j_last - i_last
    ours, theirs, count = np.empty(n, np.int64), np.empty(m, np.int64), 0
    for j in range(max(lead - END_REACH, 0), min(n + trail + END_REACH, m)):
        if places[j] == 0:
            theirs[count], places[j], count = j, count, count + 1
    theirs, count = theirs[:count], 0
    for i in range(max(-lead - END_REACH, 0), min(m - trail + END_REACH, n)):
        if settled[i] < 0:
            ours[count], sure[count], count = i, places[sure[i]] if sure[i] >= 0 else -1, count + 1
    return Doubt(settled, ours[:count], theirs, sure[:count])


@kernel
def resolved(doubt: Doubt, found: Ints, library: Library) -> tuple[Ints, Floats]:
    """Each column's partner and its probability, given the partners `found` in the table."""
    partners, chances = doubt.settled, np.empty(len(doubt.settled))
    for i in range(len(partners)):
        chances[i] = partners[i] >= 0
    for k in range(len(found)):
        i, j = doubt.ours[k], doubt.theirs[found[k]]
        # Beside a settled run, the table's margin would allow a pair that crosses it.
        crosses = False
        for other in range(max(i - 4, 0), min(i + 5, len(partners))):
            crosses |= partners[other] >= 0 and (partners[other] - j) * (other - i) <= 0
        for entry in range(library.starts[k], library.starts[k + 1]):
            if library.partners[entry] == len(found) + found[k] and not crosses:
                partners[i], chances[i] = j, library.weights[entry]
    return partners, chances
