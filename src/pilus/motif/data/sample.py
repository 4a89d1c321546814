"""The sequences that a search sees: distinct, without repeats, and split for a test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.errors import InputError
from pilus.motif.data.bases import Bases
from pilus.motif.data.contrast import CONTROL, SHUFFLED, TEST, Contrast
from pilus.motif.data.copies import originals
from pilus.motif.data.inputs import Records
from pilus.motif.data.repeats import Repeats, without_repeats
from pilus.motif.data.shuffles import order_for, shuffled
from pilus.numerics.arrays import Flags, Floats, Ints
from pilus.numerics.streams import generator, new_stream

FEWEST = 5
"""Distinct sequences, below which nothing can be tested."""

SMALL = 60
SMALL_BASES = 100_000
FEWEST_HELD = 12
"""A test set below SMALL and SMALL_BASES is not split, nor is one below FEWEST_HELD."""

MIDDLING, MIDDLING_BASES = 300, 25_000
"""Nor is one up to these if it has no control, since a third of it is little to test on."""

HELD_OUT = (2, 10), (3, 1000), (5, 2**62)
"""One in so many test sequences, up to so many; the rule that gives most applies."""

SHUFFLES = 4
SHUFFLED_BASES = 200_000
"""A set of fewer bases is shuffled up to SHUFFLES times, for a steadier comparison."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Test and control sequences, each with its group and whether it is held out.

    Attributes
    ----------
    order
        That of the shuffles; 0 for none.
    emphasis
        What each sequence counts for.
    unmasked
        The test sequences with their repeats and their sites. Their places are those of `bases`.
    """

    bases: Bases
    groups: Ints
    held: Flags
    both: bool
    order: int
    emphasis: Floats
    unmasked: Bases

    @property
    def test(self) -> Bases:
        """The test sequences, which come first."""
        return Bases(self.bases.codes[: len(self.unmasked.codes)], self.unmasked.starts)

    def contrasts(self, number: int) -> tuple[Contrast, Contrast, Contrast]:
        """The training, held-out and whole contrasts of a round.

        Each round shuffles anew: older shuffles would hold the erased sites' bases, and the
        difference in composition would pass for motifs.
        """
        is_test, test, stream = self.groups == TEST, self.test, new_stream(number)
        copies = bool(self.order) * min(-(-SHUFFLED_BASES // len(test.codes)), SHUFFLES)
        parts = [self.bases, *(shuffled(stream, test, self.order) for _ in range(copies))]
        held = np.append(self.held, np.tile(self.held[is_test], copies))
        emphasis = [self.emphasis, np.tile(self.emphasis[is_test], copies)]
        if self.order and is_test.all():  # with no control to limit it, the test gains power
            held_test = test.where(self.held)
            parts += [shuffled(stream, held_test, self.order) for _ in range(SHUFFLES - copies)]
            emphasis.append(np.tile(self.emphasis[self.held], SHUFFLES - copies))
        bases = Bases.joined(parts)
        groups = np.append(self.groups, np.full(len(bases) - len(self.groups), SHUFFLED))
        extra, all_emphasis = np.arange(len(held), len(bases)), np.concatenate(emphasis)
        training, tested, whole = (
            Contrast(bases, rows, groups[rows], self.both, all_emphasis[rows])
            for rows in (
                np.flatnonzero(~held),
                np.append(np.flatnonzero(held), extra),
                np.arange(len(held)),
            )
        )
        return training, tested, whole


def sample_of(
    sets: list[Records], both: bool, tested: bool, longest: int | None, scored: bool, evolved: bool
) -> tuple[Sample, Repeats]:
    """Drop copies, mask repeats longer than `longest`, and hold some of a large set out.

    A middling set is split if the user has said how strings are to be `evolved` on it. The split
    does not follow the seed, so that trying seeds cannot search for a lucky one.
    """
    kept = side_by_side(originals, [records.bases for records in sets])
    parts = [records.bases.where(flags) for records, flags in zip(sets, kept, strict=True)]
    for records, bases in zip(sets, parts, strict=True):
        if tested and len(bases) < FEWEST:
            raise InputError(
                f"{records.source} has too few sequences to test a motif: {len(bases)} of "
                f"{len(records.bases):,} are neither empty, all N nor near copies of another, "
                f"and at least {FEWEST} are needed"
            )
    count, order = len(parts[0]), order_for(parts[0]) if tested else int(len(sets) < 2)
    size = len(parts[0].codes)
    small = count < FEWEST_HELD or (count < SMALL and size < SMALL_BASES)
    small |= (
        tested and not evolved and len(sets) < 2 and count <= MIDDLING and size <= MIDDLING_BASES
    )
    repeats, unmasked = Repeats(), parts[0]
    if tested and longest:
        parts, repeats = without_repeats(parts, both, longest)
    # Half of a control is held out, since the shuffles stand in for it in the search.
    counts = max(min(count // part, most) for part, most in HELD_OUT), len(parts[-1]) // 2
    held = [
        generator(new_stream(len(bases))).permutation(len(bases)) < some * (tested and not small)
        for bases, some in zip(parts, counts, strict=False)
    ]
    groups = np.repeat([TEST, CONTROL][: len(parts)], list(map(len, parts)))
    emphasis = np.ones(len(groups))
    if scored and not small and (scores := sets[0].scores) is not None:
        emphasis[:count] = emphasis_of(scores[kept[0]])
    bases = Bases.joined(parts)
    return Sample(bases, groups, np.concatenate(held), both, order, emphasis, unmasked), repeats


def emphasis_of(scores: Floats) -> Floats:
    """What peaks count for: by rank, from 0.25 for the weakest to 1.75 for the strongest."""
    ordered = np.sort(scores)
    ranks = (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2
    emphasis: Floats = 0.25 + 1.5 * ranks / len(scores)
    return emphasis
