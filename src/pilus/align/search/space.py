"""The space of a family's alignments, and the moves within it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.align.data.columns import closed_up, common_cuts, with_blocks
from pilus.align.data.family import Family, columns_of, matching, read
from pilus.align.objectives.objective import Objective
from pilus.align.pairs.guide import GuideTree, upgma
from pilus.engine.population import Genes
from pilus.engine.protocols import Pieces
from pilus.formats.alignments import check_alignment
from pilus.numerics.arrays import Array, Flags, Ints, Stream
from pilus.numerics.streams import below, generator

GAP_REACH = 12
"""How many columns to either side an informed move may take a gap."""


@dataclass(frozen=True, eq=False)
class Columns:
    """A genome is each residue's column, and a piece is a block of columns."""

    family: Family

    @property
    def size(self) -> int:
        return int(self.family.lengths.max())

    def sample(self, stream: Stream, count: int) -> Genes:
        """Rows that all start at the first column, with no gap."""
        columns = np.empty((count, len(self.family.codes)), np.int32)
        if count:
            columns[:] = self.family.positions()
        return (columns,)

    def encode(self, genomes: Sequence[Any]) -> Genes:
        family, encoded = self.family, []
        for genome in genomes:
            rows, source = read(genome, "the alignment")
            check_alignment(rows, source)
            columns = columns_of(matching(rows, source, family.rows, "the family"))
            encoded.append(closed_up(family.by_residue(columns)))
        return (np.array(encoded),)

    def decode(self, genes: Genes, row: int) -> dict[str, str]:
        rows = self.family.written(genes[0][row])
        return dict(zip(rows.names, rows.sequences, strict=True))

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Pieces:
        """A block travels with its whole alignment, since the recipient decides its borders."""
        donors = genes[0][rows]
        widths = donors.max(axis=1) + 1
        lengths = np.minimum(lengths, widths)
        lows = np.minimum(start, widths - lengths)
        if start < 0:
            lows = generator(stream).integers(widths - lengths + 1)
        return donors, lows, lows + lengths

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        """Widen each block to cuts that both alignments share, so that it fits exactly."""
        changed = np.zeros(len(rows), np.bool_)
        for k, (piece, row) in enumerate(zip(which, rows, strict=True)):
            own, (donor, low, high) = genes[0][row], (array[piece] for array in pieces)
            cuts = common_cuts(own, donor)
            child = with_blocks(own, donor, cuts, (cuts[1:, 1] > low) & (cuts[:-1, 1] < high))
            changed[k] = not np.array_equal(child, own)
            own[:] = child
        return changed


@dataclass(frozen=True, eq=False)
class Alignments(Columns):
    """The space with its moves, each of which takes an alignment and returns a new one."""

    objective: Objective
    distances: Array
    tree: GuideTree

    def sample(self, stream: Stream, count: int) -> Genes:
        """Progressive alignments along guide trees from perturbed distances."""
        columns = np.empty((count, len(self.family.codes)), np.int32)
        for row in range(count):
            noise = generator(stream).random(self.distances.shape, np.float32)
            tree = upgma(self.distances * (1 + 0.3 * (noise + noise.T)))
            columns[row] = self.objective.progressive(self.family.offsets, tree)
        return (columns,)

    def move_gap(self, stream: Stream, columns: Array) -> Array:
        """Move one gap of one row to a random place; every row has a spare gap at its end."""
        span = self.family.span(below(stream, len(self.family)))
        filled = np.zeros(int(columns.max()) + 2, np.bool_)
        filled[columns[span]] = True
        gaps = np.flatnonzero(~filled)
        rest = np.delete(filled, gaps[below(stream, len(gaps))])
        moved = columns.copy()
        moved[span] = np.flatnonzero(np.insert(rest, below(stream, len(filled)), False))
        return closed_up(moved)

    def place_gap(self, stream: Stream, columns: Array) -> Array:
        """Move a whole gap to its best place nearby, in all the rows that have just that gap."""
        owners = self.family.owners
        before = np.flatnonzero(np.diff(columns) > 1)
        before = before[owners[before] == owners[before + 1]]
        if not len(before):
            return self.realign_window(stream, columns)
        chosen = before[below(stream, len(before))]
        low, high = int(columns[chosen]), int(columns[chosen + 1])
        group = np.zeros(len(self.family), np.bool_)
        group[owners[before[(columns[before] == low) & (columns[before + 1] == high)]]] = True
        return self._realigned(columns, group, low - GAP_REACH, high + GAP_REACH)

    def realign_clade(self, stream: Stream, columns: Array) -> Array:
        """Realign the two sides of an edge of the guide tree."""
        return self._realigned(columns, self._clade(stream), 0, len(columns))

    def realign_halves(self, stream: Stream, columns: Array) -> Array:
        """Realign a random half of the rows to the others."""
        return self._realigned(columns, self._half(stream), 0, len(columns))

    def realign_window(self, stream: Stream, columns: Array) -> Array:
        """Realign a clade within a window around a random residue."""
        middle, reach = int(columns[below(stream, len(columns))]), 10 + below(stream, 40)
        return self._realigned(columns, self._clade(stream), middle - reach, middle + reach)

    def cross_rows(self, stream: Stream, columns: Array, mate: Array) -> Array:
        """Take each row from either parent."""
        taken = generator(stream).random(len(self.family)) < 0.5
        return closed_up(np.where(taken[self.family.owners], mate, columns))

    def cross_blocks(self, stream: Stream, columns: Array, mate: Array) -> Array:
        """Take each block between the parents' common cuts from the one that scores it higher."""
        cuts = common_cuts(columns, mate)
        ours, theirs = (
            np.add.reduceat(self.objective.column_scores(parent), cuts[:-1, k])
            for k, parent in enumerate((columns, mate))
        )
        return with_blocks(columns, mate, cuts, theirs > ours)

    def _clade(self, stream: Stream) -> Flags:
        join, half = divmod(below(stream, 2 * len(self.tree.joins)), 2)
        group = np.zeros(len(self.family), np.bool_)
        group[self.tree.order[slice(*self.tree.joins[join, half : half + 2])]] = True
        return group

    def _half(self, stream: Stream) -> Flags:
        return generator(stream).permutation(len(self.family)) < len(self.family) // 2

    def _realigned(self, columns: Array, group: Flags, low: int, high: int) -> Array:
        child = columns.copy()
        high = min(high, int(columns.max()) + 1)
        self.objective.realign(child, self.family.offsets, group, max(low, 0), high)
        return child
