"""Sequences as one flat array of bases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

UNKNOWN = 4
"""The code of a base that no motif matches. A, C, G and T are 0 to 3."""

WORD = 4
PADDING = 256
"""Lets a kernel read a vector of pairs at each column of the last window."""


@dataclass(frozen=True, eq=False)
class Bases:
    """Sequences end to end, each followed by one UNKNOWN.

    Attributes
    ----------
    starts
        Where each sequence begins in `codes`, and then the length of `codes`.
    """

    codes: Array
    starts: Ints

    @classmethod
    def joined(cls, parts: Sequence[Bases]) -> Bases:
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.codes for part in parts]), starts_of(lengths))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts) - 1

    def where(self, kept: Array) -> Bases:
        """The sequences whose flag is set."""
        if kept.all():
            return self
        return Bases(self.codes[np.repeat(kept, self.lengths + 1)], starts_of(self.lengths[kept]))

    def reordered(self, rows: Ints) -> Bases:
        """Some sequences, in a given order."""
        lengths = self.lengths[rows]
        starts = starts_of(lengths)
        shifts = np.repeat(self.starts[rows] - starts[:-1], lengths + 1)
        return Bases(self.codes[shifts + np.arange(starts[-1])], starts)

    def windows(self, width: int) -> Ints:
        """For each sequence, how many windows of a width hold only known bases."""
        rows, lengths = self._runs
        return np.bincount(rows, np.maximum(lengths - width + 1, 0), len(self)).astype(np.int64)

    @cached_property
    def _runs(self) -> tuple[Ints, Ints]:
        """The sequence and the length of each run of known bases."""
        edges = np.flatnonzero(np.diff(self.codes == UNKNOWN, prepend=True))
        return self.starts.searchsorted(edges[::2], "right") - 1, edges[1::2] - edges[::2]

    @cached_property
    def pairs(self) -> Array:
        """The two bases from each place on, as a number below 16. An unknown base reads as A."""
        pairs = np.zeros(len(self.codes) + PADDING, np.uint8)
        pairs[: len(self.codes)] = self.codes * np.uint8(4) & 12
        pairs[: max(len(self.codes) - 1, 0)] |= self.codes[1:] & 3
        return pairs

    def erased(self, places: Ints, width: int) -> Bases:
        """A copy in which the windows that begin at some places of `codes` are unknown."""
        codes = self.codes.copy()
        codes[places[:, None] + np.arange(width)] = UNKNOWN
        return Bases(codes, self.starts)

    @cached_property
    def words(self) -> Array:
        """The WORD bases from each place on: two bits each, the first highest.

        256 is added for each of them from the first unknown one on.
        """
        words = np.empty(len(self.codes), np.uint16)
        _words(self.codes, words)
        return words

    @cached_property
    def tallies(self) -> Ints:
        """For each sequence, the counts of A, C, G, T and CpG."""
        tallies = np.zeros((len(self), 5), np.int64)
        _tally(self.codes, self.starts, tallies)
        return tallies

    @property
    def known(self) -> Ints:
        """The number of known bases in each sequence."""
        known: Ints = self.tallies[:, :4].sum(axis=1)
        return known


def starts_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths + 1)]).astype(np.int64)


def composition(tallies: Ints, both: bool) -> Floats:
    """The shares of A, C, G and T, on both strands or one. 100 even bases steady a tiny set."""
    counts: Floats = tallies[:, :4].sum(axis=0) + 25.0
    if both:
        counts = counts + counts[::-1]
    shares: Floats = counts / counts.sum()
    return shares


@kernel
def _words(codes: Array, words: Array) -> None:
    word, missing = 0, WORD
    for i in range(len(codes) - 1, -1, -1):
        code = codes[np.uint64(i)]
        word = (word >> 2) | ((code & 3) << 6)
        missing = WORD if code == UNKNOWN else max(missing - 1, 0)
        words[np.uint64(i)] = word + 256 * missing


@kernel
def _tally(codes: Array, starts: Ints, tallies: Ints) -> None:
    for row in range(len(tallies)):
        a = c = g = t = cpg = 0
        for i in range(np.uint64(starts[row]), np.uint64(starts[row + 1] - 1)):
            code = codes[i]
            a += code == 0
            c += code == 1
            g += code == 2
            t += code == 3
            cpg += (code == 1) & (codes[i + np.uint64(1)] == 2)
        for column, count in enumerate((a, c, g, t, cpg)):
            tallies[row, column] = count
