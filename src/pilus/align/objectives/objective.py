"""What an objective gives the search: scores by column, and dynamic programming on two sides."""

from __future__ import annotations

import numpy as np

from pilus.align.data.columns import Side, merge, side
from pilus.align.pairs.guide import GuideTree
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness
from pilus.numerics.arrays import Array, Flags, Floats, Ints


class Objective(Fitness):
    """A score to maximise that is a sum over columns."""

    signs = (-1.0,)

    def column_scores(self, columns: Array) -> Floats:
        """What each column of an alignment adds to its score."""
        raise NotImplementedError

    def pair_up(self, a: Side, b: Side) -> Ints:
        """The column of b that is best joined to each column of a, or -1. Side a is the smaller."""
        raise NotImplementedError

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        return np.array([self.column_scores(genes[0][row]).sum() for row in rows]).reshape(-1, 1)

    def realign(self, columns: Array, offsets: Ints, group: Flags, low: int, high: int) -> None:
        """Align a group of rows afresh to the others, within a window of columns, in place."""
        a, b = (side(columns, offsets, np.flatnonzero(rows), low, high) for rows in (group, ~group))
        self._join(columns, a, b, low, high)

    def progressive(self, offsets: Ints, tree: GuideTree) -> Array:
        """Align the sequences by joining them along a tree."""
        lengths = np.diff(offsets)
        columns = (np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)).astype(np.int32)
        widths = lengths[tree.order]  # of the clade that starts at each place
        for start, middle, end in tree.joins.tolist():
            a = side(columns, offsets, tree.order[start:middle], 0, widths[start])
            b = side(columns, offsets, tree.order[middle:end], 0, widths[middle])
            widths[start] = self._join(columns, a, b, 0, -1)
        return columns

    def _join(self, columns: Array, a: Side, b: Side, low: int, high: int) -> int:
        if len(a.residues) > len(b.residues):
            a, b = b, a
        return merge(columns, a, b, self.pair_up(a, b), low, high)
