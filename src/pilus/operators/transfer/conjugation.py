"""Conjugation: a one-way copy of a piece between two members of a dish."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Space
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_positive, check_rate
from pilus.numerics.arrays import Flags, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import fraction, reserve, wait, word


@stored_as("Conjugation")
@dataclass(frozen=True)
class Conjugation:
    """Each child, at `rate`, takes a piece from a random other (Perales-Gravan et al. 2013).

    It stands in place of crossover, and suits every space. Donors give what they held before
    any transfer of this generation.

    Attributes
    ----------
    rate
        Each child's chance of taking a piece.
    alpha
        A piece's length is exponential with this rate, rounded up: 2.54 genes on average at 0.5.
    start
        The locus at which every piece starts (COFP); by default a random one (CORP).
    """

    rate: float = 0.75
    alpha: float = 0.5
    start: int | None = None

    def __post_init__(self) -> None:
        check_rate("the conjugation rate", self.rate)
        check_positive("alpha", self.alpha)
        if self.start is not None:
            check_count("start", self.start, 0)

    def check(self, space: Space) -> None:
        if self.start is not None and self.start >= space.size:
            raise InputError(f"conjugation cannot start at locus {self.start} of {space.size}")

    def __call__(self, dish: Dish) -> None:
        brood, space, stream = dish.brood, dish.space, dish.stream
        rows, donors, lengths = _pair(stream, len(brood), float(self.rate), float(self.alpha))
        start = -1 if self.start is None else self.start
        pieces = space.cut(stream, brood.genes, donors, lengths, start)
        changed = space.splice(stream, pieces, np.arange(len(rows)), brood.genes, rows)
        dish.count("conjugations", len(rows))
        dish.count("conjugations that changed a genome", _flag(brood.changed, rows, changed))


@kernel
def _pair(stream: Stream, count: int, rate: float, alpha: float) -> tuple[Ints, Ints, Ints]:
    rows = np.empty(count, np.int64)
    found = 0
    origin = reserve(stream, 3 * count)
    for row in range(count if count > 1 else 0):
        rows[found] = row
        found += fraction(word(origin, row)) < rate
    donors, lengths = np.empty(found, np.int64), np.empty(found, np.int64)
    for i in range(found):
        donor = int(fraction(word(origin, count + i)) * (count - 1))
        donors[i] = donor + (donor >= rows[i])
        lengths[i] = wait(word(origin, 2 * count + i), 1.0 / alpha, 2**31)
    return rows[:found], donors, lengths


@kernel(allocates=False)
def _flag(flags: Flags, rows: Ints, changed: Flags) -> int:
    count = 0
    for i in range(len(rows)):
        flags[rows[i]] |= changed[i]
        count += changed[i]
    return count
