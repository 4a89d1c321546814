"""Crossover: each pair of neighbours in the brood becomes two children, in place."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.storage.describe import stored_as
from pilus.errors import check_positive, check_rate
from pilus.numerics.arrays import Array, Flags, Floats, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, bits, fraction, halves, other_than, reserve, uniform, word
from pilus.operators.suits import NUMBERS, VECTORS, Suited
from pilus.options import documented
from pilus.spaces.permutation import Permutation
from pilus.spaces.vectors import limits_at

_SHORT = 24


@dataclass(frozen=True)
class _Crossover(Suited):
    """A crossover of neighbours in the brood.

    Parameters
    ----------
    rate
        The chance that a pair of children is crossed.
    """

    rate: float = 0.9
    spaces = VECTORS

    def __post_init__(self) -> None:
        check_rate("the crossover rate", self.rate)


@documented
@stored_as("OnePoint")
@dataclass(frozen=True)
class OnePoint(_Crossover):
    """With probability `rate`, a pair swaps all genes after a random point."""

    def __call__(self, dish: Dish) -> None:
        _swap_runs(dish.stream, dish.brood.genes[0], dish.brood.changed, float(self.rate), False)


@documented
@stored_as("TwoPoint")
@dataclass(frozen=True)
class TwoPoint(_Crossover):
    """With probability `rate`, a pair swaps the genes between two random points."""

    def __call__(self, dish: Dish) -> None:
        _swap_runs(dish.stream, dish.brood.genes[0], dish.brood.changed, float(self.rate), True)


@documented
@stored_as("Uniform")
@dataclass(frozen=True)
class Uniform(_Crossover):
    """With probability `rate`, a pair swaps each gene on the toss of a coin."""

    def __call__(self, dish: Dish) -> None:
        _swap_genes(dish.stream, dish.brood.genes[0], dish.brood.changed, float(self.rate))


@documented
@stored_as("SBX")
@dataclass(frozen=True)
class SBX(_Crossover):
    """Simulated binary crossover (Deb and Agrawal 1995), in its bounded form, on half the genes.

    A larger `eta` keeps the children nearer their parents. Integers are rounded.

    Parameters
    ----------
    eta
        The distribution index.
    """

    eta: float = 15.0
    spaces = NUMBERS

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("eta", self.eta)

    def __call__(self, dish: Dish) -> None:
        space: Any = dish.space
        brood = dish.brood
        _blend(
            dish.stream,
            brood.genes[0],
            brood.changed,
            float(self.rate),
            float(self.eta),
            space.limits,
        )


@documented
@stored_as("Order")
@dataclass(frozen=True)
class Order(_Crossover):
    """Order crossover: a child keeps a run in place, and takes the rest in its mate's order."""

    spaces = (Permutation,)

    def __call__(self, dish: Dish) -> None:
        _order(dish.stream, dish.brood.genes[0], dish.brood.changed, float(self.rate))


@kernel(inline=True)
def _two_points(stream: Stream, size: int) -> tuple[int, int]:
    """A run that is neither empty nor, for two genes or more, the whole genome."""
    first = below(stream, size)
    second = other_than(stream, size, first)
    return min(first, second), max(first, second)


@kernel(allocates=False)
def _swap_runs(stream: Stream, genes: Array, changed: Flags, rate: float, two: bool) -> None:
    count, size = genes.shape
    origin = reserve(stream, count)
    for row in range(0, count - 1 if size > 1 else 0, 2):
        point, second = halves(word(origin, row), size, size - 1)
        first, last = second + np.uint64(1), np.uint64(size)
        if two:
            second += np.uint64(second >= point)
            first, last = min(point, second), max(point, second)
        first = first if fraction(word(origin, row + 1)) < rate else last
        one, other = genes[row], genes[row + 1]
        differs = False
        if size <= _SHORT:  # visiting every gene costs less than a loop of unforeseeable length
            for locus in range(np.uint64(size)):
                ours, theirs = one[locus], other[locus]
                swap = (first <= locus) & (locus < last) & (ours != theirs)
                differs |= swap
                one[locus], other[locus] = theirs if swap else ours, ours if swap else theirs
        else:
            for locus in range(first, last):
                ours, theirs = one[locus], other[locus]
                differs |= ours != theirs
                one[locus], other[locus] = theirs, ours
        changed[row] |= differs
        changed[row + 1] |= differs


@kernel(allocates=False)
def _swap_genes(stream: Stream, genes: Array, changed: Flags, rate: float) -> None:
    count, size = genes.shape
    for row in range(0, count - 1, 2):
        if uniform(stream) >= rate:
            continue
        differs = False
        for first in range(0, size, 64):
            coins = bits(stream)
            one, other = genes[row, first : first + 64], genes[row + 1, first : first + 64]
            for k in range(len(one)):
                ours, theirs = one[k], other[k]
                swap = (coins >> np.uint64(k)) & np.uint64(1) != 0
                differs |= swap & (ours != theirs)
                one[k], other[k] = theirs if swap else ours, ours if swap else theirs
        changed[row] |= differs
        changed[row + 1] |= differs


@kernel(inline=True)
def _spread(u: float, room: float, eta: float, ample: float) -> float:
    """SBX's spread factor, from a distribution that is cut off at the bound."""
    share = u * (2.0 if room > ample else 2.0 - (1.0 + 2.0 * room) ** -(eta + 1.0))
    return float((share if share <= 1.0 else 1.0 / (2.0 - share)) ** (1.0 / (eta + 1.0)))


@kernel(allocates=False)
def _blend(
    stream: Stream, genes: Array, changed: Flags, rate: float, eta: float, limits: Floats
) -> None:
    count, size = genes.shape
    ample = 2.0 ** (54.0 / (eta + 1.0) - 1.0)  # with more room, the bound is lost in rounding
    for row in range(0, count - 1, 2):
        if uniform(stream) >= rate:
            continue
        for locus in range(size):
            ours, theirs = genes[row, locus], genes[row + 1, locus]
            coins = below(stream, 4)
            if ours == theirs or coins < 2:
                continue
            low, high, whole = limits_at(limits, locus)
            small, large = float(min(ours, theirs)), float(max(ours, theirs))
            gap, u = large - small, uniform(stream)
            middle = small + 0.5 * gap
            under, over = (small - low) / gap, (high - large) / gap
            spread = _spread(u, under, eta, ample)
            down = middle - 0.5 * gap * spread
            spread = spread if min(under, over) > ample else _spread(u, over, eta, ample)
            up = middle + 0.5 * gap * spread
            if whole:
                down, up = np.rint(down), np.rint(up)
            genes[row + coins - 2, locus] = min(max(down, low), high)
            genes[row + 3 - coins, locus] = min(max(up, low), high)
            changed[row] = changed[row + 1] = True


@kernel
def _order(stream: Stream, genes: Array, changed: Flags, rate: float) -> None:
    count, size = genes.shape
    parents = np.empty((2, size), genes.dtype)
    kept_by = np.full(size, -1)
    for row in range(0, count - 1 if size > 1 else 0, 2):
        if uniform(stream) >= rate:
            continue
        first, last = _two_points(stream, size)
        for locus in range(size):
            parents[0, locus], parents[1, locus] = genes[row, locus], genes[row + 1, locus]
        for side in range(2):
            child = row + side
            for locus in range(first, last):
                kept_by[parents[side, locus]] = child
            at = last
            for step in range(last, last + size):
                item = parents[1 - side, step - size if step >= size else step]
                if kept_by[item] != child:
                    changed[child] |= genes[child, at] != item
                    genes[child, at] = item
                    at = at + 1 if at + 1 < size else 0
