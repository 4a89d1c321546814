"""Sequences as one flat array of bases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.spans import spans

UNKNOWN = 4
"""The code of a base that no motif matches. A, C, G and T are 0 to 3."""

WORD = 4
PADDING = 256
"""Lets a kernel read a vector of pairs at each column of the last window."""

PART_BASES = 300_000
"""Workers share a pass over the sequences in parts of at least PART_BASES."""

T = TypeVar("T")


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

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts) - 1

    def rows_at(self, places: Ints) -> Ints:
        """The sequence in which each of some places of `codes` lies."""
        return self.starts.searchsorted(places, "right") - 1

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

    def parts(self, least: int = PART_BASES) -> list[tuple[slice, slice]]:
        """The rows, and the places in `codes`, of each part that a worker may take."""
        return [
            (rows, slice(int(self.starts[rows.start]), int(self.starts[rows.stop])))
            for rows in slices(len(self), len(self.codes) / least)
        ]

    def in_parts(self, function: Callable[[slice, slice], T]) -> list[T]:
        """Call a function on the rows and the places of each part, side by side."""
        return side_by_side(lambda part: function(*part), self.parts())

    def windows(self, width: int, rows: Ints) -> Ints:
        """For some sequences, how many windows of a width hold only known bases."""
        counts = np.zeros(len(rows), np.int64)
        _windows(*self.runs, rows, width, counts)
        return counts

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """Of the runs of known bases: the first of each sequence, then their count; and lengths."""
        edges = self._edges()
        return edges[::2].searchsorted(self.starts), edges[1::2] - edges[::2]

    @cached_property
    def extents(self) -> tuple[Ints, Ints]:
        """The place of each sequence's first known base, and that after its last."""
        edges = np.append(self._edges(), 0)
        bounds = edges[:-1:2].searchsorted(self.starts)
        firsts, empty = edges[2 * bounds[:-1]], np.diff(bounds) == 0
        return firsts, np.where(empty, firsts, edges[2 * bounds[1:] - 1])

    def _edges(self) -> Ints:
        """The start and the end of each run of known bases, in turn."""

        def find(_: slice, span: slice) -> Ints:
            edges = np.flatnonzero(np.diff(self.codes[span] == UNKNOWN, prepend=True))
            return np.asarray(edges + span.start)

        return np.concatenate(self.in_parts(find))

    @cached_property
    def pairs(self) -> Array:
        """The two bases from each place on, as a number below 16. An unknown base reads as A."""
        pairs = np.zeros(len(self.codes) + PADDING, np.uint8)

        def fill(span: slice) -> None:
            pairs[span] = self.codes[span] * np.uint8(4) & 12
            following = self.codes[1:][span]
            pairs[span][: len(following)] |= following & 3

        side_by_side(fill, slices(len(self.codes), len(self.codes) / PART_BASES / 4))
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
        self.in_parts(lambda _, span: _words(self.codes[span], words[span]))
        return words

    @cached_property
    def tallies(self) -> Ints:
        """For each sequence, the counts of A, C, G, T and CpG."""
        tallies = np.zeros((len(self), 5), np.int64)
        self.in_parts(lambda rows, _: _tally(self.codes, self.starts[rows.start :], tallies[rows]))
        return tallies

    @cached_property
    def known(self) -> Ints:
        """The number of known bases in each sequence."""
        known: Ints = np.einsum("ij->i", self.tallies[:, :4])
        return known


def slices(count: int, parts: float) -> list[slice]:
    """The `spans` of `count` things in about so many parts, as slices."""
    return [slice(*ends) for ends in spans(count, parts)]


def starts_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths + 1)]).astype(np.int64)


def composition(tallies: Ints, both: bool) -> Floats:
    """The shares of A, C, G and T, on both strands or one. 100 even bases steady a tiny set."""
    counts: Floats = tallies[:, :4].sum(axis=0) + 25.0
    if both:
        counts = counts + counts[::-1]
    shares: Floats = counts / counts.sum()
    return shares


@kernel(allocates=False)
def _windows(bounds: Ints, lengths: Ints, rows: Ints, width: int, counts: Ints) -> None:
    for k in range(len(rows)):
        for run in range(bounds[rows[k]], bounds[rows[k] + 1]):
            counts[k] += max(lengths[run] - width + 1, 0)


@kernel(allocates=False)
def _words(codes: Array, words: Array) -> None:
    word, missing = 0, WORD
    for i in range(len(codes) - 1, -1, -1):
        code = codes[np.uint64(i)]
        word = (word >> 2) | ((code & 3) << 6)
        missing = WORD if code == UNKNOWN else max(missing - 1, 0)
        words[np.uint64(i)] = word + 256 * missing


@kernel(allocates=False)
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
        tallies[row, 0], tallies[row, 1], tallies[row, 2], tallies[row, 3] = a, c, g, t
        tallies[row, 4] = cpg
