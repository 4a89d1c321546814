"""Seeds: the most enriched words, whole or in two halves with a gap between."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from pilus.motif.data.bases import WORD
from pilus.motif.data.contrast import GROUPS, TEST, Contrast
from pilus.motif.likelihood.text import Shape, mirrors_of
from pilus.motif.matrices.similarity import overlap
from pilus.motif.search.strings import ANY, MIXES
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

_PROFILES = np.rint(12 * MIXES) - 3  # whole numbers, whose sums are exact in any order


WHOLE = Shape(2, 0, 2), Shape(3, 0, 2), Shape(3, 0, 3), Shape(4, 0, 3), Shape(4, 0, 4)


def shapes_within(longest: int) -> list[Shape]:
    """The shapes of words that fit a motif's width."""
    whole = [shape for shape in WHOLE if sum(shape) <= longest]
    return whole + [Shape(3, gap, 3) for gap in range(1, longest - 5)]


def best_words(
    contrast: Contrast, longest: int, count: int, shape: Shape, _: object
) -> list[Array]:
    """A shape's share of `count` seeds, as strings; and their excess in the test set."""
    if shape.gap:  # these are many, and their short words need no large set
        contrast = contrast.thinned
    bases, sizes, (left, gap, right) = contrast.bases, contrast.sizes, shape
    scale = sizes[TEST] * contrast.stretch / np.maximum(sizes, 1)
    letters = left + right
    table = np.zeros((GROUPS, 4**letters, 2), np.int32)
    _count_words(bases.words, bases.starts, contrast.rows, contrast.groups, shape, table)
    words, mirrors = _strand_pairs(letters, contrast.both)
    held = table[:, :, 0]
    hits = held.take(words, 1) + held.take(mirrors, 1) * (words != mirrors)
    expected = (hits[1:] * scale[1:, None]).max(axis=0)
    excess = (hits[TEST] - expected) / np.sqrt(hits[TEST] + expected + 1)
    wanted = min(max(count // (32 if gap else 6), 1), len(words))
    best = np.flatnonzero(excess >= np.partition(excess, -wanted)[-wanted])
    best = best[np.argsort(-excess[best], kind="stable")[:wanted]]
    masks = 1 << (words[best, None] >> np.arange(2 * letters - 2, -1, -2) & 3)
    strings = np.zeros((wanted, longest), np.uint8)
    strings[:, : letters + gap] = ANY
    strings[:, :left], strings[:, left + gap : letters + gap] = masks[:, :left], masks[:, left:]
    return [strings, excess[best]]


def seeds_of(found: Sequence[list[Array]], count: int) -> Array:
    """Up to `count` strings, best first, from the best words of some shapes."""
    strings, excess = map(np.concatenate, zip(*found, strict=True))
    return np.asarray(strings[np.argsort(-excess, kind="stable")[:count]])


def unlike(strings: Iterable[Array], count: int, both: bool) -> Array:
    """The first `count` strings of which none is mostly a part of an earlier one, or holds it."""
    chosen: list[tuple[Array, Floats, float]] = []
    for letters in strings:
        profile = _PROFILES[letters[letters > 0]]
        size = float((profile**2).sum())
        if all(overlap(profile, other, both) < 0.7 * min(size, its) for _, other, its in chosen):
            chosen.append((letters, profile, size))
            if len(chosen) == count:
                break
    return np.array([letters for letters, _, _ in chosen])


@cache
def _strand_pairs(letters: int, both: bool) -> tuple[Ints, Ints]:
    """Each word once with its reverse complement; on one strand, with itself."""
    words = np.arange(4**letters)
    if not both:
        return words, words
    mirrors = mirrors_of(letters)
    return words[words <= mirrors], mirrors[words <= mirrors]


@kernel
def _count_words(
    words: Array, starts: Ints, rows: Ints, groups: Ints, shape: Shape, table: Array
) -> None:
    """Fill table[group, word] with the sequences that hold the word, and the last of them."""
    left, gap, right = shape
    left_known, right_known = 256 * (WORD - left + 1), 256 * (WORD - right + 1)
    left_shift, right_shift, reach = 8 - 2 * left, 8 - 2 * right, np.uint64(left + gap)
    for k in range(len(rows)):
        first, group = starts[rows[k]], np.uint64(groups[k])
        last = max(first, starts[rows[k] + 1] - left - gap - right)
        for i in range(np.uint64(first), np.uint64(last)):
            head, tail = np.int64(words[i]), np.int64(words[i + reach])
            if head < left_known and tail < right_known:
                word = np.uint64(
                    (head & 255) >> left_shift << 2 * right | (tail & 255) >> right_shift
                )
                table[group, word, 0] += table[group, word, 1] != k + 1
                table[group, word, 1] = k + 1
