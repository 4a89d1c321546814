"""Test sequences beside those that they are compared with, and the score of an enrichment."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import PART_BASES, Bases, composition
from pilus.numerics.arrays import Flags, Floats, Ints
from pilus.numerics.jit import kernel

TEST, CONTROL, SHUFFLED = range(3)
GROUPS = 3
THIN_BASES = 200_000

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Contrast:
    """Some `rows` of the sequences, each in a group. A group other than TEST may be empty.

    `emphasis` is what each of the rows counts for in a search, about 1 on average in each group.
    """

    bases: Bases
    rows: Ints
    groups: Ints
    both: bool
    emphasis: Floats

    def where(self, kept: Flags) -> Contrast:
        rows, groups, emphasis = self.rows[kept], self.groups[kept], self.emphasis[kept]
        return Contrast(self.bases, rows, groups, self.both, emphasis)

    def windows(self, width: int) -> Ints:
        """For each of the rows, how many windows hold only known bases."""
        return self.bases.windows(width, self.rows)

    @cached_property
    def tests(self) -> Ints:
        """Which of the rows are test sequences."""
        return np.flatnonzero(self.groups == TEST)

    @cached_property
    def thinned(self) -> Contrast:
        """Every so many of the rows, so that a group has about THIN_BASES at most."""
        kept = np.zeros(len(self.rows), np.bool_)
        for group in range(GROUPS):
            members = np.flatnonzero(self.groups == group)
            kept[members[:: 1 + self.bases.lengths[self.rows[members]].sum() // THIN_BASES]] = True
        return self.where(kept)

    @cached_property
    def masses(self) -> Floats:
        """The emphasis of each group."""
        return np.bincount(self.groups, self.emphasis, GROUPS).astype(np.float64)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.groups, minlength=GROUPS)

    @cached_property
    def stretch(self) -> Floats:
        """How many times longer a test sequence is than one of each group, on average."""
        known = np.bincount(self.groups, self.bases.known[self.rows], GROUPS)
        means = (known + 1) / np.maximum(self.sizes, 1)
        stretch: Floats = means[TEST] / means
        return stretch

    @cached_property
    def background(self) -> Floats:
        """The base composition of the test sequences."""
        return composition(self.bases.tallies[self.rows[self.tests]], self.both)

    @cached_property
    def thrift(self) -> float:
        """The share of its usual cost that a motif's size has: less where evidence is scarce."""
        perfect = self.enrichment(self.masses[None] * (np.arange(GROUPS) == TEST))
        return min(float(perfect[0]) / 50, 1.0)

    def enrichment(self, hits: Floats) -> Floats:
        """Score rows of counts: the sequences of each group that hold some motif.

        The score is the log-likelihood ratio of the 2 x 2 table, which is close to -ln p, and is
        negative for a depletion. It is the lower of those against the control and the shuffles.
        """
        scores = np.empty(len(hits))
        _enrichment(hits, self.masses, self.stretch, scores)
        return scores


def for_each(contrast: Contrast, function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Work on some items: side by side, unless the sequences are too few for that to pay."""
    if len(contrast.bases.codes) < PART_BASES:
        return list(map(function, items))
    return side_by_side(function, items)


@kernel(inline=True)
def _log_likelihood(hits: float, size: float) -> float:
    if hits <= 0.0 or hits >= size:
        return 0.0
    return hits * math.log(hits / size) + (size - hits) * math.log(1.0 - hits / size)


@kernel
def _enrichment(hits: Floats, sizes: Floats, stretch: Floats, scores: Floats) -> None:
    tests = float(sizes[TEST])
    for i in range(len(hits)):
        ours, least = float(hits[i, TEST]), np.inf
        for group in range(1, GROUPS):
            size = float(sizes[group])
            if size:
                theirs = size * (1.0 - max(1.0 - hits[i, group] / size, 0.0) ** stretch[group])
                score = _log_likelihood(ours, tests) + _log_likelihood(theirs, size)
                score -= _log_likelihood(ours + theirs, tests + size)
                least = min(least, math.copysign(score, ours * size - theirs * tests))
        scores[i] = least
