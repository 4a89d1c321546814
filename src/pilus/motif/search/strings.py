"""The space of IUPAC strings, with the tutorial's crossover and its six mutations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.errors import InputError, check_count, check_rate
from pilus.numerics.alphabets import BASES, IUPAC
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, integers, other_than, uniform

MASKS = {letter: sum(1 << BASES.index(base) for base in IUPAC[letter]) for letter in IUPAC}
LETTERS = {mask: letter for letter, mask in MASKS.items() if letter != "U"}
ANY = MASKS["N"]
ALLOWED = (np.arange(16)[:, None] >> np.arange(4)) & 1
"""For each mask, whether it allows each base."""

MIXES = ALLOWED / np.maximum(ALLOWED.sum(axis=1, keepdims=True), 1)

MUTATIONS = "substitution", "insertion", "deletion", "inversion", "gross deletion", "duplication"
SUBSTITUTION, INSERTION, DELETION, INVERSION, GROSS_DELETION, DUPLICATION = range(6)


def spell(masks: Array) -> str:
    return "".join(LETTERS[mask] for mask in masks.tolist() if mask)


def consensus(probabilities: Floats) -> str:
    """For each column of a matrix, the letter whose own even mix of bases is nearest."""
    distances = ((probabilities[:, None] - MIXES[1:]) ** 2).sum(axis=2)
    return spell(1 + distances.argmin(axis=1))


@dataclass(frozen=True)
class Strings:
    """IUPAC strings of 1 to `longest` letters; random ones have 4 to 12.

    A letter is the mask of its bases (A 1, C 2, G 4, T 8), and zeros follow the last. A piece
    is a substring, which takes the place of one as long or reaches over an end.

    Parameters
    ----------
    longest
        The most letters of a string.
    """

    longest: int = 30

    def __post_init__(self) -> None:
        check_count("the longest string", self.longest, 4)

    @property
    def size(self) -> int:
        return min(12, self.longest)

    def sample(self, stream: Stream, count: int) -> Genes:
        letters = 1 + integers(stream, ANY, count * self.longest).reshape(count, self.longest)
        lengths = 4 + integers(stream, self.size - 3, count)
        return ((letters * (np.arange(self.longest) < lengths[:, None])).astype(np.uint8),)

    def encode(self, genomes: Sequence[Any]) -> Genes:
        letters = np.zeros((len(genomes), self.longest), np.uint8)
        for row, text in zip(letters, genomes, strict=True):
            fits = isinstance(text, str) and 0 < len(text) <= self.longest
            if not fits or not set(text.upper()) <= MASKS.keys():
                raise InputError(f"{text!r} is not a string of 1 to {self.longest} IUPAC letters")
            row[: len(text)] = [MASKS[letter] for letter in text.upper()]
        return (letters,)

    def decode(self, genes: Genes, row: int) -> str:
        return spell(genes[0][row])

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Genes:
        pieces = np.zeros((len(rows), self.longest), np.uint8)
        for piece, letters, wanted in zip(pieces, genes[0][rows], lengths.tolist(), strict=True):
            length = min(wanted, held := int(np.count_nonzero(letters)))
            first = below(stream, held - length + 1) if start < 0 else min(start, held - length)
            piece[:length] = letters[first : first + length]
        return (pieces,)

    def splice(self, stream: Stream, pieces: Genes, which: Ints, genes: Genes, rows: Ints) -> Flags:
        changed = np.zeros(len(rows), np.bool_)
        for i, row in enumerate(rows):
            old, piece = (bytes(x).rstrip(b"\0") for x in (genes[0][row], pieces[0][which[i]]))
            first = below(stream, len(old) + len(piece) + 1) - len(piece)
            new = old[: max(first, 0)] + piece + old[first + len(piece) :]
            if len(new) <= self.longest and new != old:
                genes[0][row, : len(new)], changed[i] = list(new), True
        return changed


@dataclass(frozen=True)
class HalfAndHalf:
    """Each child, at `rate`, becomes a random half of itself and then one of a random other.

    The first `spared` of the brood stay as they are, and are then the only mates.
    """

    rate: float = 1.0
    spared: int = 0

    def __post_init__(self) -> None:
        check_rate("the crossover rate", self.rate)

    def __call__(self, dish: Dish) -> None:
        letters, changed = dish.brood.genes[0], dish.brood.changed
        _join_halves(dish.stream, letters.copy(), self.spared, float(self.rate), letters, changed)


@dataclass(frozen=True)
class Mutate:
    """Each child, at `rate`, has one of the MUTATIONS, drawn in proportion to `odds`.

    One that would leave the string empty or too long is declined.
    """

    rate: float = 0.02
    odds: tuple[int, ...] = (1,) * len(MUTATIONS)

    def __post_init__(self) -> None:
        check_rate("the mutation rate", self.rate)

    def __call__(self, dish: Dish) -> None:
        letters, wheel = dish.brood.genes[0], np.arange(len(MUTATIONS)).repeat(self.odds)
        _mutate(dish.stream, letters.copy(), wheel, float(self.rate), letters, dish.brood.changed)


@kernel(inline=True)
def length_of(letters: Array, row: int) -> int:
    length = 0
    while length < letters.shape[1] and letters[row, length]:
        length += 1
    return length


@kernel
def _join_halves(
    stream: Stream, parents: Array, spared: int, rate: float, letters: Array, changed: Flags
) -> None:
    for row in range(spared, len(letters)):
        if uniform(stream) < rate:
            at = 0
            for parent in (row, below(stream, spared or len(letters))):
                length = length_of(parents, parent)
                # The middle letter of an odd string goes with the half that the draw favours.
                half = max(1, (length + below(stream, 2)) // 2)
                first = below(stream, 2) * (length - half)
                for i in range(first, first + min(half, letters.shape[1] - at)):
                    letters[row, at] = parents[parent, i]
                    at += 1
            for i in range(at, letters.shape[1]):
                letters[row, i] = 0
            changed[row] = True


@kernel
def _mutate(
    stream: Stream, old: Array, wheel: Ints, rate: float, letters: Array, changed: Flags
) -> None:
    for row in range(len(letters)):
        if uniform(stream) >= rate:
            continue
        kind, length = wheel[below(stream, len(wheel))], length_of(old, row)
        # Each mutation puts `put` letters in the place of the `taken` from `first` on.
        first, taken = below(stream, length + (kind == INSERTION)), int(kind != INSERTION)
        if kind >= INVERSION:
            other = below(stream, length)
            first, taken = min(first, other), abs(first - other) + 1
        put = (1, 1, 0, taken, 0, 2 * taken)[kind]
        if not 0 < length + put - taken <= letters.shape[1]:
            continue
        for i in range(put):
            if kind == SUBSTITUTION:
                letters[row, first] = 1 + other_than(stream, ANY, old[row, first] - 1)
            elif kind == INSERTION:
                letters[row, first] = 1 + below(stream, ANY)
            else:
                source = taken - 1 - i if kind == INVERSION else i % taken
                letters[row, first + i] = old[row, first + source]
        for i in range(first + put, letters.shape[1]):
            letters[row, i] = old[row, i - put + taken] if i - put + taken < length else 0
        changed[row] = True
