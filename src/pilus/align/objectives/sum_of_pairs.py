"""The classic objective: weighted sum of pairs, with affine gap costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pilus.align.data.columns import Side
from pilus.align.data.family import Family
from pilus.align.objectives.objective import Objective
from pilus.errors import check_memory
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel


@dataclass(frozen=True, eq=False)
class SumOfPairs(Objective):
    """The sum, over `pairs` of rows, of their pairwise score times both rows' `weights`.

    A gap of k residues costs gap_open + k * gap_extend; at either end of a row, opening costs
    half. A letter outside the `matrix` scores 0.
    """

    family: Family
    pairs: Ints
    weights: Floats
    matrix: Floats
    gap_open: float
    gap_extend: float

    def column_scores(self, columns: Array) -> Floats:
        scores = np.zeros(int(columns.max()) + 1)
        costs = _Costs(self.matrix, self.gap_open, self.gap_extend)
        family = self.family
        _add_pairs(columns, family.codes, family.offsets, self.pairs, self.weights, costs, scores)
        return scores

    def pair_up(self, a: Side, b: Side) -> Ints:
        """By profiles, which estimate the openings of gaps; the search rescores exactly."""
        check_memory("the sum-of-pairs objective", len(a.starts) * len(b.starts))
        ours, theirs = self._profile(a), self._profile(b)
        # Each residue pays gap_extend unless it is paired, so a pair earns that back twice.
        gains = np.pad(self.matrix, (0, 1)) + 2 * self.gap_extend
        depths = ours.sum(axis=1), theirs.sum(axis=1)
        opening = [self.gap_open * depths[k] * depths[1 - k].max(initial=0) for k in (0, 1)]
        return _affine(ours, np.einsum("kl,bl->kb", gains, theirs, order="C"), *opening)

    def _profile(self, side: Side) -> Floats:
        """The weight of each letter in each column."""
        width, letters = len(side.starts) - 1, len(self.matrix) + 1
        cells = np.repeat(np.arange(width) * letters, np.diff(side.starts))
        cells += self.family.codes[side.residues]
        weights = self.weights[self.family.owners[side.residues]]
        return np.bincount(cells, weights, width * letters).reshape(width, letters).astype(float)


class _Costs(NamedTuple):
    matrix: Floats
    gap_open: float
    gap_extend: float


@kernel
def _add_pairs(
    columns: Array, codes: Array, offsets: Ints, pairs: Ints, weights: Floats,
    costs: _Costs, scores: Floats,
) -> None:  # fmt: skip
    matrix, gap_open, gap_extend = costs
    past, letters = len(scores), len(matrix)
    for k in range(len(pairs)):
        x, y = pairs[k, 0], pairs[k, 1]
        i, j, gapped, weight = offsets[x], offsets[y], -1, weights[x] * weights[y]
        while i < offsets[x + 1] or j < offsets[y + 1]:
            ours = columns[i] if i < offsets[x + 1] else past
            theirs = columns[j] if j < offsets[y + 1] else past
            if ours == theirs:
                if codes[i] < letters and codes[j] < letters:
                    scores[ours] += weight * matrix[codes[i], codes[j]]
                i, j, gapped = i + 1, j + 1, -1
                continue
            row, at = (y, j) if ours < theirs else (x, i)
            cost = gap_extend
            if gapped != row:
                cost += gap_open if offsets[row] < at < offsets[row + 1] else gap_open / 2
            scores[min(ours, theirs)] -= weight * cost
            i, j, gapped = i + (ours < theirs), j + (theirs < ours), row


@kernel
def _affine(profile: Floats, gains: Floats, open_a: Floats, open_b: Floats) -> Ints:
    """Gotoh's algorithm with a cost of opening for each column, halved at the ends."""
    n, m = len(open_a), len(open_b)
    # Bits 0 and 1: the best state (pair, a alone, b alone); 2 and 3: whether those gaps go on.
    trace = np.empty((n + 1, m + 1), np.int8)
    best, a_alone, row = np.zeros(m + 1), np.zeros(m + 1), np.empty(m)
    for j in range(1, m + 1):
        best[j], a_alone[j], trace[0, j] = -0.5 * open_b[0], -np.inf, 2
    for i in range(1, n + 1):
        for j in range(m):
            row[j] = 0.0
        for letter in range(len(gains)):
            weight = profile[i - 1, letter]
            if weight:
                for j in range(m):
                    row[j] += weight * gains[letter, j]
        diagonal, b_alone = best[0], -np.inf
        best[0], trace[i, 0] = -0.5 * open_a[0], 1
        for j in range(1, m + 1):
            open_here = best[j] - open_a[i - 1] * (1.0 - 0.5 * (j == m))
            open_across = best[j - 1] - open_b[j - 1] * (1.0 - 0.5 * (i == n))
            flags = 4 * (a_alone[j] >= open_here) + 8 * (b_alone >= open_across)
            a_alone[j], b_alone = max(a_alone[j], open_here), max(b_alone, open_across)
            score, state, diagonal = diagonal + row[j - 1], 0, best[j]
            if a_alone[j] > score:
                score, state = a_alone[j], 1
            if b_alone > score:
                score, state = b_alone, 2
            best[j], trace[i, j] = score, state + flags
    paired = np.empty(n, np.int64)
    i, j, state = n, m, 0
    while i:
        step = trace[i, j]
        if state == 0:
            state = step & 3
        if state < 2:
            paired[i - 1] = -1 if state else j - 1
        i, j = i - (state < 2), j - (state != 1)
        state = state if step & (4 * state) else 0
    return paired
