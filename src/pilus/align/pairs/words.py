"""Distances between sequences by the short words that they share, held as sets of bits."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from pilus.align.data.family import Family
from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Ints
from pilus.numerics.bits import bit_count
from pilus.numerics.jit import kernel
from pilus.numerics.spans import spans

# Amino acids that often replace each other.
_CLASSES = "AST", "C", "DN", "EQ", "FY", "G", "H", "ILMV", "KR", "P", "W"
SHARED_RESIDUES = 200_000
"""A pass over so many residues is worth a thread."""
_HASHED_BITS = 2**14
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """How a sequence becomes a sketch: a bit for each of its words.

    Attributes
    ----------
    digits, base, size
        A word is `size` letters, each read as a digit below `base`, or as -1 if it is unknown.
    bits, slots
        If there are more words than `bits`, each is hashed to one of the `slots`, and is left out
        if that is past the bits.
    """

    digits: Ints
    base: int
    size: int
    bits: int
    slots: int

    def sketches(self, codes: Array, offsets: Ints) -> Array:
        """A row of bits for each sequence."""
        found = self.blank(len(offsets) - 1)

        def some(span: tuple[int, int]) -> None:
            _sketch_all(codes, offsets[span[0] : span[1] + 1], self, found[span[0] : span[1]])

        side_by_side(some, spans(len(found), len(codes) / SHARED_RESIDUES))
        return found

    def blank(self, count: int) -> Array:
        """Some empty sketches."""
        return np.zeros((count, -(-self.bits // 64)), np.uint64)

    def distances(self, ours: Array, theirs: Array) -> Array:
        """From 0 to 1, by the share of the smaller sketch that is in the other beyond chance."""
        found = np.empty((len(ours), len(theirs)), np.float32)
        some = partial(compare, ours, theirs, self.bits, ours is theirs, found)
        side_by_side(some, spans(len(theirs), min(len(theirs) / 32, ours.size * len(theirs) / 4e6)))
        return found


def words_of(family: Family) -> Words:
    """Words that are long enough to be rare in the family's longest sequence."""
    groups = _CLASSES if family.protein else tuple(family.letters)
    classes = [next(k for k, g in enumerate(groups) if letter in g) for letter in family.letters]
    digits, longest = np.array([*classes, -1]), int(family.lengths.max())
    if longest > 6000:
        size = 6 if family.protein else 10 + 2 * (longest > 100_000)
        return Words(digits, len(groups), size, _HASHED_BITS, max(_HASHED_BITS, 3 * longest))
    if family.protein:
        return Words(digits, len(groups), 4, _HASHED_BITS // 2, _HASHED_BITS // 2)
    size = 6 + (longest > 2000)
    return Words(digits, len(groups), size, len(groups) ** size, 0)


def word_distances(family: Family) -> Array:
    """The distances between all of a family's sequences."""
    words = words_of(family)
    sketches = words.sketches(family.codes, family.offsets)
    distances = words.distances(sketches, sketches)
    np.fill_diagonal(distances, 0)
    return distances


@kernel(allocates=False)
def _sketch_all(codes: Array, offsets: Ints, words: Words, found: Array) -> None:
    for row in range(len(found)):
        sketch(codes[offsets[row] : offsets[row + 1]], words, found[row])


@kernel(allocates=False)
def sketch(codes: Array, words: Words, found: Array) -> None:
    """Set the bits of a sequence's words."""
    digits, base, size, bits, slots = words
    leading, word, run = 1, 0, 0
    for _ in range(size - 1):
        leading *= base
    for at in range(len(codes)):
        digit = digits[codes[at]]
        if digit < 0:
            word = run = 0
            continue
        if run >= size:
            word -= leading * digits[codes[at - size]]
        word, run = word * base + digit, run + 1
        bit = word
        if slots:
            bit = np.int64(np.uint64(word) * _MIXER >> np.uint64(32)) * slots >> 32
        if run >= size and bit < bits:
            found[bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)


@kernel(inline=True, allocates=False)
def _shared(ours: Array, x: int, theirs: Array, y: int) -> int:
    """The bits that two sketches have in common."""
    count = 0
    for k in range(ours.shape[1]):
        count += bit_count(ours[x, k] & theirs[y, k])
    return count


@kernel(inline=True, allocates=False)
def size_of(sketches: Array, row: int) -> int:
    """The words in a sketch."""
    return _shared(sketches, row, sketches, row)


@kernel
def compare(
    ours: Array, theirs: Array, bits: int, same: bool, found: Array, span: tuple[int, int]
) -> None:
    """Fill in the distances to a span of `theirs`."""
    counts = np.empty(len(theirs))
    for y in range(span[0], span[1]):
        counts[y] = size_of(theirs, y)
    for first in range(span[0], span[1], 32):  # so many sketches stay in the nearest cache
        for x in range(first if same else 0, len(ours)):
            own = size_of(ours, x)
            for y in range(first, min(first + 32, span[1])):
                chance = own * counts[y] / bits
                most = max(min(own, counts[y]) - chance, 1e-3)
                kept = np.float32(min(max((_shared(ours, x, theirs, y) - chance) / most, 0), 1))
                found[x, y] = 1 - np.sqrt(np.sqrt(kept))
                if same:
                    found[y, x] = found[x, y]
