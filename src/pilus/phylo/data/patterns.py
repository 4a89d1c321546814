"""An alignment as its distinct columns, each letter a bit set of the states it may be."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pilus.errors import InputError
from pilus.numerics.alphabets import AMINO_ACIDS, AMINO_CODES, BASES, GAPS, IUPAC, UNKNOWN
from pilus.numerics.arrays import Array, Floats

LEAST_FREQUENCY = 1e-4
STRAY_CONSTANT_SHARE = 0.02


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
    frequencies
        Of the states, counted in the whole alignment.
    """

    codes: Array
    weights: Floats
    shared: Array
    frequencies: Floats

    @property
    def states(self) -> int:
        return len(self.frequencies)

    @property
    def sites(self) -> int:
        return int(self.weights.sum())

    def only_variable(self) -> Patterns:
        """Without the patterns that may be constant, as +ASC needs."""
        kept = self.shared == 0
        codes = self.codes[:, kept]
        return Patterns(codes, self.weights[kept], self.shared[kept], self.frequencies)

    def looks_like_snps(self) -> bool:
        """Whether it is DNA in which hardly a column shows one base wherever it is known.

        A few such columns remain when samples are dropped from a table of SNPs.
        """
        if self.states != 4 or self.shared.all():
            return False
        known = np.where(self.codes == 15, 0, self.codes)
        constant = np.isin(np.bitwise_or.reduce(known), (1, 2, 4, 8))
        return bool(self.weights[constant].sum() <= STRAY_CONSTANT_SHARE * self.sites)

    def of_tips(self, tips: Sequence[int]) -> Patterns:
        """Some rows alone; those left out must be copies of them."""
        return dataclasses.replace(self, codes=self.codes[list(tips)])


def compress(names: Sequence[str], rows: Sequence[str], protein: bool, source: str) -> Patterns:
    """Check the letters of rows of one length, and count their columns."""
    states, meanings = (AMINO_ACIDS, AMINO_CODES) if protein else (BASES, IUPAC)
    anything = (1 << len(states)) - 1
    table = np.zeros(256, np.uint32 if protein else np.uint8)
    for letter, meaning in (meanings | dict.fromkeys(GAPS + UNKNOWN, states)).items():
        table[[ord(letter), ord(letter.lower())]] = sum(1 << states.index(s) for s in meaning)
    columns = np.empty((len(rows[0]), len(rows)), table.dtype)
    for tip, (name, row) in enumerate(zip(names, rows, strict=True)):
        letters = np.frombuffer(row.encode("ascii", "replace"), np.uint8)
        codes = columns[:, tip] = table[letters]
        if not (row.isascii() and codes.all()):
            at = next(i for i, letter in enumerate(row) if letter > "~" or not codes[i])
            raise InputError(
                f"{source}: {name!r} has {row[at]!r} in column {at + 1}, which is no "
                f"{'amino-acid' if protein else 'nucleotide'} letter; correct it, or set the "
                "alphabet if this one is wrong"
            )
        if (codes == anything).all():
            raise InputError(f"{source}: {name!r} has only gaps and unknown letters; remove it")
    whole = columns.view(np.dtype((np.void, columns.strides[0]))).ravel()
    _, first, weights = np.unique(whole, return_index=True, return_counts=True)
    telling = (columns[first] != anything).any(axis=1)
    distinct, weights = np.ascontiguousarray(columns[first[telling]].T), weights[telling]
    used = np.unique(table)[1:]
    counts = np.zeros(len(used))
    for own in distinct:
        counts += np.bincount(used.searchsorted(own), weights, len(used))
    frequencies = _frequencies(state_flags(used[:-1], len(states)), counts[:-1])
    return Patterns(distinct, weights.astype(float), np.bitwise_and.reduce(distinct), frequencies)


def state_flags(codes: Array, states: int) -> Floats:
    """Bit sets as zeros and ones along a new last axis."""
    flags: Floats = (codes[..., None] >> np.arange(states) & 1).astype(float)
    return flags


def _frequencies(flags: Floats, counts: Floats) -> Floats:
    """Count states, sharing each ambiguous letter out in proportion to the counts."""
    frequencies = np.ones(flags.shape[1])
    for _ in range(20):
        shares = flags * frequencies
        frequencies = (shares * (counts / shares.sum(axis=1))[:, None]).sum(axis=0)
        frequencies = np.maximum(frequencies / frequencies.sum(), LEAST_FREQUENCY)
    return np.asarray(frequencies / frequencies.sum())
