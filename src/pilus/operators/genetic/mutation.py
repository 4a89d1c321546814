"""Mutation of the brood, in place."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.storage.describe import stored_as
from pilus.errors import check_positive, check_rate
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import (
    below,
    normal,
    other_than,
    reserve,
    uniform,
    wait,
    word,
)
from pilus.operators.suits import NUMBERS, VECTORS, Suited
from pilus.options import documented
from pilus.spaces.permutation import Permutation
from pilus.spaces.vectors import Bits, gene_at, limits_at

_FLIP, _REDRAW, _GAUSSIAN, _POLYNOMIAL = range(4)
_UNSET = -1.0


@dataclass(frozen=True)
class _Mutation(Suited):
    """Where mutations fall.

    Parameters
    ----------
    gene_rate
        Each gene's chance of a mutation. With neither rate, it is one over the number of genes.
    rate
        Each genome's chance of one mutation. With both rates, a genome is chosen at `rate` and its
        genes at `gene_rate`.
    """

    gene_rate: float | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        for name, value in ("gene_rate", self.gene_rate), ("the mutation rate", self.rate):
            if value is not None:
                check_rate(name, value)

    @cached_property
    def rates(self) -> tuple[float, float]:
        """`rate` and `gene_rate` for a kernel, with _UNSET for None."""
        rate, gene_rate = (_UNSET if x is None else float(x) for x in (self.rate, self.gene_rate))
        return rate, gene_rate


@dataclass(frozen=True)
class _GeneMutation(_Mutation):
    kind: ClassVar[int]

    def __call__(self, dish: Dish) -> None:
        space: Any = dish.space
        brood = dish.brood
        _change_genes(
            dish.stream, brood.genes[0], brood.changed, self.rates,
            self.kind, self.width(), space.limits,
        )  # fmt: skip

    def width(self) -> float:
        return 0.0


@documented
@stored_as("BitFlip")
@dataclass(frozen=True)
class BitFlip(_GeneMutation):
    """A mutation that flips bits."""

    spaces = (Bits,)
    kind = _FLIP


@documented
@stored_as("Redraw")
@dataclass(frozen=True)
class Redraw(_GeneMutation):
    """A mutation that replaces genes by random values within their bounds."""

    spaces = VECTORS
    kind = _REDRAW


@documented
@stored_as("Gaussian")
@dataclass(frozen=True)
class Gaussian(_GeneMutation):
    """Add normal noise of `sigma` times a gene's range, reflected at the bounds.

    Parameters
    ----------
    sigma
        The standard deviation, as a share of a gene's range.
    """

    sigma: float = 0.1
    spaces = NUMBERS
    kind = _GAUSSIAN

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("sigma", self.sigma)

    def width(self) -> float:
        return float(self.sigma)


@documented
@stored_as("Polynomial")
@dataclass(frozen=True)
class Polynomial(_GeneMutation):
    """Deb's bounded polynomial mutation. A larger `eta` makes smaller steps.

    Parameters
    ----------
    eta
        The distribution index.
    """

    eta: float = 20.0
    spaces = NUMBERS
    kind = _POLYNOMIAL

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("eta", self.eta)

    def width(self) -> float:
        return float(self.eta)


@documented
@stored_as("Swap")
@dataclass(frozen=True)
class Swap(_Mutation):
    """A mutation that exchanges two items of a permutation."""

    spaces = (Permutation,)

    def __call__(self, dish: Dish) -> None:
        _reorder(dish.stream, dish.brood.genes[0], dish.brood.changed, self.rates, False)


@documented
@stored_as("Inversion")
@dataclass(frozen=True)
class Inversion(_Mutation):
    """A mutation that reverses the items between two positions of a permutation."""

    spaces = (Permutation,)

    def __call__(self, dish: Dish) -> None:
        _reorder(dish.stream, dish.brood.genes[0], dish.brood.changed, self.rates, True)


@kernel
def _chosen(stream: Stream, total: int, rate: float) -> Ints:
    """Choose each of `total` places at `rate`, by drawing the gap to each next one."""
    expected = total * rate
    room = min(total, int(expected + 12.0 * math.sqrt(expected) + 40.0)) if rate else 0
    sites = np.empty(room, np.int64)
    mean_gap = -1.0 / math.log1p(-rate)
    place, found = -1, 0
    while found < room and place < total:
        block = sites[found : found + 32 * (1 + int((total - place) * rate / 32))]
        origin = reserve(stream, len(block))
        for i in range(len(block)):
            block[i] = wait(word(origin, i), mean_gap, total + 1)
        for i in range(len(block)):
            place += block[i]
            block[i] = place
            found += place < total
    return sites[:found]


@kernel
def _sites(stream: Stream, count: int, size: int, rates: tuple[float, float]) -> Ints:
    """Draw the place of each mutation among `count` genomes, as row * size + locus."""
    rate, gene_rate = rates
    if rate == _UNSET:
        return _chosen(stream, count * size, 1 / size if gene_rate == _UNSET else gene_rate)
    rows = _chosen(stream, count, rate)
    if gene_rate == _UNSET:
        for i in range(len(rows)):
            rows[i] = rows[i] * size + below(stream, size)
        return rows
    sites = _chosen(stream, len(rows) * size, gene_rate)
    for i in range(len(sites)):
        sites[i] = rows[sites[i] // size] * size + sites[i] % size
    return sites


@kernel(inline=True, allocates=False)
def _row_and_locus(site: int, size: int) -> tuple[np.uint64, np.uint64]:
    row = int((site + 0.5) * (1.0 / size))  # an integer division takes far longer
    return np.uint64(row), np.uint64(site - row * size)


@kernel
def _change_genes(
    stream: Stream, genes: Array, changed: Flags, rates: tuple[float, float],
    kind: int, width: float, limits: Floats,
) -> None:  # fmt: skip
    sites = _sites(stream, genes.shape[0], genes.shape[1], rates)
    for i in range(len(sites)):
        row, locus = _row_and_locus(sites[i], genes.shape[1])
        old = float(genes[row, locus])
        low, high, whole = limits_at(limits, locus)
        if kind == _FLIP:
            new = 1.0 - old
        elif kind == _REDRAW:
            new = gene_at(uniform(stream), low, high, whole)
        else:
            new = _nudge(stream, old, kind, width, low, high, whole)
        genes[row, locus] = new
        changed[row] |= new != old


@kernel(allocates=False)
def _nudge(
    stream: Stream, old: float, kind: int, width: float, low: float, high: float, whole: bool
) -> float:
    span = high - low
    if span == 0.0:
        return old
    place = (old - low) / span
    if kind == _GAUSSIAN:
        step = 1.0 - abs(1.0 - (place + width * normal(stream)) % 2.0) - place
    else:
        u = 2.0 * uniform(stream)
        side, u, near = (-1.0, u, place) if u < 1.0 else (1.0, 2.0 - u, 1.0 - place)
        power = width + 1.0
        step = side * (1.0 - (u + (1.0 - u) * (1.0 - near) ** power) ** (1.0 / power))
    step *= span
    if whole:  # a step of less than one half would be rounded away
        step = math.copysign(max(np.rint(abs(step)), 1.0), step)
    return min(max(old + step, low), high)


@kernel
def _reorder(
    stream: Stream, genes: Array, changed: Flags, rates: tuple[float, float], reverse: bool
) -> None:
    count, size = genes.shape
    sites = _sites(stream, count, size, rates)
    for i in range(len(sites) if size > 1 else 0):
        row, locus = divmod(sites[i], size)
        other = other_than(stream, size, locus)
        first, last = min(locus, other), max(locus, other)
        for k in range((last - first + 1) // 2 if reverse else 1):
            genes[row, first + k], genes[row, last - k] = (
                genes[row, last - k],
                genes[row, first + k],
            )
        changed[row] = True
