"""An alignment as its distinct columns, each letter a bit set of the states it may be."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pilus.numerics.alphabets import AMINO_ACIDS, AMINO_CODES, BASES, GAPS, IUPAC, UNKNOWN
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.phylo.models.substitution import SubstitutionModel

LEAST_FREQUENCY = 1e-4


@dataclass(frozen=True, eq=False)
class Patterns:
    """Site patterns.

    Attributes
    ----------
    codes
        (tips, patterns).
    weights
        How many sites show each pattern.
    shared
        The states that all tips of a pattern may have; 0 if it is surely variable.
    counts
        Of each state in the whole alignment, with ambiguous letters shared out.
    first
        The first site that shows each pattern.
    """

    codes: Array
    weights: Floats
    shared: Array
    counts: Floats
    first: Ints

    @property
    def frequencies(self) -> Floats:
        return frequencies_of(self.counts)

    @property
    def states(self) -> int:
        return len(self.counts)

    @property
    def sites(self) -> int:
        return int(self.weights.sum())

    def only_variable(self) -> Patterns:
        """Without the patterns that may be constant, as +ASC needs."""
        kept = self.shared == 0
        codes = self.codes[:, kept]
        return Patterns(codes, self.weights[kept], self.shared[kept], self.counts, self.first[kept])

    def constant(self) -> Flags:
        """The patterns in which all tips may have one state, and some tip surely has."""
        surely = np.bitwise_count(self.codes[:, self.shared > 0]).min(axis=0, initial=2) == 1
        found = np.zeros(len(self.shared), np.bool_)
        found[self.shared > 0] = surely
        return found

    def of_tips(self, tips: Sequence[int]) -> Patterns:
        """Some rows alone; those left out must be copies of them."""
        return dataclasses.replace(self, codes=self.codes[list(tips)])


@dataclass(frozen=True, eq=False)
class Partition:
    """Some columns of the alignment, counted from 0, with a model and a speed of their own.

    `models` are those that `auto` chooses from, or the one that is named. A `length` that is not 0
    is that of its part of the user's tree, and gives it its speed.
    """

    name: str
    columns: Ints
    patterns: Patterns
    models: Sequence[SubstitutionModel]
    length: float = 0.0


def letter_table(protein: bool) -> Array:
    """The bit set of each byte; 0 for one that is no letter."""
    states, meanings = (AMINO_ACIDS, AMINO_CODES) if protein else (BASES, IUPAC)
    table = np.zeros(256, np.uint32 if protein else np.uint8)
    for letter, meaning in (meanings | dict.fromkeys(GAPS + UNKNOWN + "!", states)).items():
        table[[ord(letter), ord(letter.lower())]] = sum(1 << states.index(s) for s in meaning)
    return table


def compress(codes: Array, constant_sites: Sequence[int] = ()) -> Patterns:
    """Count the distinct columns of (tips, sites) bit sets, with more that are all of one state."""
    states = 4 if codes.dtype == np.uint8 else 20
    anything, columns = (1 << states) - 1, np.ascontiguousarray(codes.T)
    repeats = np.array([1] * len(columns) + [count for count in constant_sites if count], float)
    if any(constant_sites):
        added = (1 << np.flatnonzero(constant_sites)).astype(codes.dtype)
        columns = np.concatenate([columns, np.repeat(added[:, None], len(codes), axis=1)])
    whole = columns.view(np.dtype((np.void, columns.itemsize * len(codes)))).ravel()
    _, first, which = np.unique(whole, return_index=True, return_inverse=True)
    telling = (columns[first] != anything).any(axis=1)
    first, weights = first[telling], np.bincount(which, repeats)[telling]
    distinct = np.ascontiguousarray(columns[first].T)
    used = np.unique(letter_table(states == 20))[1:]
    letters = np.zeros(len(used))
    _count_letters(distinct, weights, used, letters)
    # A row with no letter at all does not count, but such a column does.
    rows = (distinct != anything).any(axis=1).sum()
    letters[-1] = rows * repeats.sum() - letters[:-1].sum()
    counts = _shared_out(state_flags(used, states), letters)
    return Patterns(distinct, weights, np.bitwise_and.reduce(distinct), counts, first)


def side_by_side(parts: Sequence[Patterns]) -> Patterns:
    """The patterns of several partitions as those of one, with as many states as any has."""
    codes = np.ascontiguousarray(np.hstack([part.codes for part in parts]))
    weights, shared = np.hstack([x.weights for x in parts]), np.hstack([x.shared for x in parts])
    counts = np.ones(max(part.states for part in parts))
    return Patterns(codes, weights, shared, counts, np.arange(len(weights)))


def frequencies_of(counts: Floats) -> Floats:
    """Counts as shares, none of which is 0."""
    frequencies = np.maximum(counts / max(counts.sum(), 1e-300), LEAST_FREQUENCY)
    return np.asarray(frequencies / frequencies.sum())


def state_flags(codes: Array, states: int) -> Floats:
    """Bit sets as zeros and ones along a new last axis."""
    flags: Floats = (codes[..., None] >> np.arange(states) & 1).astype(float)
    return flags


@kernel(allocates=False)
def _count_letters(codes: Array, weights: Floats, used: Array, counts: Floats) -> None:
    for tip in range(len(codes)):
        for pattern in range(len(weights)):
            k = 0
            while used[k] != codes[tip, pattern]:
                k += 1
            counts[k] += weights[pattern]


def _shared_out(flags: Floats, letters: Floats) -> Floats:
    """Count states as IQ-TREE does, in eight rounds that share ambiguous letters and gaps out."""
    counts = np.ones(flags.shape[1])
    for _ in range(8):
        shares = flags * (counts + 1e-300)
        counts = (shares * (letters / shares.sum(axis=1))[:, None]).sum(axis=0)
    return counts
