"""Orderings of 0 to size - 1. A piece is a path: items that follow one another."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Pieces
from pilus.engine.storage.describe import stored_as
from pilus.errors import check_count, check_memory
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import shuffle
from pilus.spaces.vectors import Rows, cut_runs, mean_distance


@stored_as("Permutation")
@dataclass(frozen=True, eq=False)
class Permutation(Rows):
    """The numbers 0 to size - 1, each once.

    Parameters
    ----------
    size
        The number of items.
    """

    size: int
    stored = np.int32
    shown = np.int64

    def __post_init__(self) -> None:
        check_count("size", self.size)
        check_memory(f"a genome of {self.size:,} genes", 64 * self.size)

    @property
    def combinations(self) -> float:
        return math.prod(map(float, range(1, self.size + 1)))

    def valid(self, values: Floats) -> Flags:
        return np.asarray((np.sort(values, axis=1) == np.arange(self.size)).all(axis=1))

    def sample(self, stream: Stream, count: int) -> Genes:
        genes = np.empty((count, self.size), np.int32)
        _sample(stream, genes)
        return (genes,)

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Pieces:
        """Pieces as (items, lengths)."""
        return cut_runs(stream, genes[0], rows, lengths, start)[1:]

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        """Take the path's items out, and put the path where its first item stood."""
        return _splice(pieces[0], pieces[1], which, genes[0], rows)

    def diversity(self, genes: Genes) -> float:
        """The share of positions at which a few pairs of genomes differ."""
        return mean_distance(genes[0], np.ones(self.size))


@kernel
def _sample(stream: Stream, genes: Array) -> None:
    for row in range(genes.shape[0]):
        for locus in range(genes.shape[1]):
            genes[row, locus] = locus
        shuffle(stream, genes[row])


@kernel
def _splice(items: Array, counts: Ints, which: Ints, genes: Array, rows: Ints) -> Flags:
    size = genes.shape[1]
    changed = np.zeros(len(rows), np.bool_)
    in_path = np.zeros(size, np.int64)
    result = np.empty(size, genes.dtype)
    for i in range(len(rows)):
        path, genome = items[which[i], : counts[which[i]]], genes[rows[i]]
        for item in path:
            in_path[item] = i + 1
        at = 0
        for item in genome:
            if in_path[item] != i + 1:
                result[at] = item
                at += 1
            elif item == path[0]:
                for follower in path:
                    result[at] = follower
                    at += 1
        for locus in range(size):
            changed[i] |= genome[locus] != result[locus]
            genome[locus] = result[locus]
    return changed
