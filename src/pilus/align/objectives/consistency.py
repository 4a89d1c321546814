"""The default objective: the expected weight of the correctly aligned pairs of residues."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pilus.align.data.columns import Side
from pilus.align.objectives.objective import Objective
from pilus.align.pairs.library import SHARED_ENTRIES, Library
from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.spans import spans


@dataclass(frozen=True, eq=False)
class Consistency(Objective):
    """The sum of a symmetric library's weights over the pairs that share a column."""

    library: Library

    def column_scores(self, columns: Array) -> Floats:
        scores = partial(_column_scores, columns, int(columns.max()) + 1, self.library)
        return np.asarray(sum(side_by_side(scores, self._spans)))

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return spans(len(self.library.starts) - 1, len(self.library.partners) / SHARED_ENTRIES)

    def pair_up(self, a: Side, b: Side) -> Ints:
        return heaviest_chain(a, b, self.library)


@kernel
def _column_scores(columns: Array, width: int, library: Library, span: tuple[int, int]) -> Floats:
    (starts, partners, weights), scores = library, np.zeros(width)
    for residue in range(span[0], span[1]):
        column, agreed = columns[residue], np.float32(0)
        for k in range(np.uint64(starts[residue]), np.uint64(starts[residue + 1])):
            agreed += weights[k] * np.float32(columns[np.uint32(partners[k])] == column)
        scores[column] += 0.5 * agreed
    return scores


@kernel
def heaviest_chain(one: Side, other: Side, library: Library) -> Ints:
    """Dynamic programming over only the cells that have weight, since gaps are free."""
    (a_starts, a_residues), (b_starts, b_residues) = one, other
    starts, partners, weights = library
    a_width, b_width = len(a_starts) - 1, len(b_starts) - 1
    # Columns of b count from 1 here, so that 0 stands for all that is not in b.
    places = np.zeros(len(starts), np.int32)
    for b in range(b_width):
        for k in range(b_starts[b], b_starts[b + 1]):
            places[b_residues[k]] = b + 1
    room = 1
    for residue in a_residues[: a_starts[a_width]]:
        room += starts[residue + 1] - starts[residue]
    cells = np.empty((min(room, a_width * b_width + 1), 3), np.int32)  # a, b, the cell before
    # A Fenwick tree of the heaviest chain that ends at or before each column of b.
    heaviest, ending = np.zeros(b_width + 1), np.zeros(b_width + 1, np.int32)
    gains, touched = np.zeros(b_width + 1), np.empty(b_width + 1, np.int32)
    count, best, last = 1, 0.0, 0
    for a in range(a_width):
        met = 0
        for residue in a_residues[a_starts[a] : a_starts[a + 1]]:
            for k in range(np.uint64(starts[residue]), np.uint64(starts[residue + 1])):
                place = np.uint32(places[np.uint32(partners[k])])
                if place:
                    touched[met] = place
                    met += gains[place] == 0
                    gains[place] += weights[k]
        for t in range(met):
            node, before, weight = touched[t] - 1, 0, 0.0
            while node:
                if heaviest[node] > weight:
                    weight, before = heaviest[node], ending[node]
                node &= node - 1
            cells[count + t, 0], cells[count + t, 1] = a, touched[t] - 1
            cells[count + t, 2] = before
            gains[touched[t]] += weight
        for t in range(met):
            node, weight = np.int64(touched[t]), gains[touched[t]]
            gains[node] = 0.0
            if weight > best:
                best, last = weight, count + t
            while node <= b_width and weight > heaviest[node]:
                heaviest[node], ending[node] = weight, count + t
                node += node & -node
        count += met
    paired = np.empty(a_width, np.int64)
    for a in range(a_width):
        paired[a] = -1
    while last:
        paired[cells[last, 0]] = cells[last, 1]
        last = cells[last, 2]
    return paired
