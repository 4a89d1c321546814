"""A control drawn from the genome: windows like the peaks in length, GC and repeats."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pilus.formats.bed import Interval
from pilus.motif.data.genome import Chromosome
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.streams import generator, new_stream

MARGIN = 100
"""The bases between a peak and the nearest window."""

BLOCK = 20_000
POOL = 100
POOL_BASES = 50_000_000
"""The pool has POOL windows for each peak, but at most so many bases."""

WANTED = 2000
"""Fewer peaks get several windows each, up to this many in all."""

CELLS = (0.1, 0.02, 0.1), (0.2, 0.03, 0.2), (0.3, 0.05, 0.34), (0.5, 0.08, 0.51), (0.7, 0.12, 2.0)
"""How near a match must be in log length, GC and repeat share. Each is tried before the next."""

_KINDS = np.zeros((256, 3), np.uint8)
for _column, _letters in enumerate((b"ACGTUacgtu", b"CGcg", b"acgtu")):
    _KINDS[list(_letters), _column] = 1


class Pool:
    """Windows that overlap neither the peaks nor each other, with lengths like the peaks'."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = np.maximum(lengths, 1)
        self.bases = min(max(POOL * len(lengths), 25 * WANTED) * self.lengths.mean(), POOL_BASES)
        self.windows: list[str] = []
        self._taken = 0.0
        self._random = generator(new_stream(len(lengths)))

    def add(self, chromosome: Chromosome, peaks: list[Interval]) -> None:
        """Take as large a share as a chromosome has of the peaks; if that is unknown, a sample."""
        share = len(peaks) / len(self.lengths) or 0.05 * (self._taken < 2 * self.bases)
        wanted = self.bases * share
        self._taken += min(wanted, len(chromosome))
        block, blocks, start = max(BLOCK, 4 * int(self.lengths.max())), [], 0
        for first, last in [*sorted(x[1:3] for x in peaks), (len(chromosome) + MARGIN, 0)]:
            end = min(first - MARGIN, len(chromosome))
            blocks += [(at, min(at + block, end)) for at in range(start, end, block)]
            start = max(start, last + MARGIN)
        for index in self._random.permutation(len(blocks)).tolist():
            if wanted <= 0:
                break
            text = chromosome[slice(*blocks[index])]
            count = 2 + int(2 * len(text) / self.lengths.mean())
            at = 0
            for length in self.lengths[self._random.integers(0, len(self.lengths), count)].tolist():
                if at + length <= len(text):
                    self.windows.append(text[at : at + length])
                    at += length
            wanted -= at

    def matched(self, peaks: Sequence[str]) -> list[str]:
        """For each peak as many windows as can be had for nearly all, and at least one if any."""
        ours, theirs = _features(peaks), _features(self.windows)
        if not ours[:, 2].any():  # the peaks do not tell their repeats
            theirs[:, 2] = 0
        rows = np.flatnonzero(ours[:, 3] > 0)
        free = self._random.permutation(np.flatnonzero(theirs[:, 3] > 0.9))
        chosen: list[int] = []
        each, done = max(WANTED // len(peaks), 2), 0
        while done < each and len(chosen) < 10 * WANTED:
            more = min(max(done, 1), each - done)
            waiting, taken = self._random.permutation(rows.repeat(more)), []
            for cell in CELLS:
                matches, met = _pairs(ours[waiting, :3] // cell, theirs[free, :3] // cell)
                taken += free[matches].tolist()
                waiting, free = np.delete(waiting, met), np.delete(free, matches)
            if chosen and len(waiting) > more * (1 + 0.03 * len(rows)):
                break
            chosen, done = chosen + taken, done + more
        return [self.windows[index] for index in chosen]


def _features(texts: Sequence[str]) -> Floats:
    """Of each: the log of its length, and its shares of GC, lower case and known bases."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    counts = np.zeros((len(texts), 3))
    for first in range(0, len(texts), 4096):
        some = slice(first, first + 4096)
        letters = np.frombuffer("-".join([*texts[some], ""]).encode("ascii", "replace"), np.uint8)
        starts = np.cumsum(lengths[some] + 1) - lengths[some] - 1
        counts[some] = np.add.reduceat(_KINDS.take(letters, axis=0), starts, dtype=np.int32)
    sizes, known = np.maximum(lengths, 1), np.maximum(counts[:, :1], 1)
    return np.column_stack([np.log(sizes), counts[:, 1:] / known, counts[:, 0] / sizes])


def _pairs(ours: Floats, theirs: Floats) -> tuple[Ints, Ints]:
    """Pair off the rows that are equal, in order; and give their places in theirs and in ours."""
    keys = []
    for cells in theirs, ours:
        key = cells.astype(np.int64) @ np.array([2**50, 2**42, 2**34])
        order = key.argsort(kind="stable")
        key[order] += np.arange(len(key)) - key[order].searchsorted(key[order])
        keys.append(key)
    _, matches, met = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    return matches, met
