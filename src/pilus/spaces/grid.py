"""Numbers on a grid: in equal steps, or whole and searched on a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pilus.engine.population import Genes
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_positive
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.spaces.vectors import Integer, Real, Vector

SLACK = 1e-6
"""The share of a step by which rounding may have moved a number off the grid."""


@stored_as("Grid")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Grid(Integer):
    """The numbers of a plain space that lie whole steps above its low bound. A gene counts them."""

    plain: Vector
    step: float
    _digits: int = field(repr=False)

    def __init__(self, *given: Any, **more: Any) -> None:
        """`Integer(step=...)` gives a finished grid, and Python then calls this."""

    @classmethod
    def of(cls, plain: Vector, step: float) -> Grid:
        self: Grid = cls()
        check_positive("step", step)
        if plain.whole and step != round(step):
            raise InputError(f"the step of an Integer must be a whole number, not {step!r}")
        if not np.isfinite(plain.high - plain.low).all():
            raise InputError("a step needs finite bounds")
        Vector.__init__(self, 0, np.floor((plain.high - plain.low) / step + SLACK))
        written = [Decimal(repr(float(x))) for x in (step, *np.unique(plain.low))]
        digits = max(-int(number.as_tuple().exponent) for number in written)
        vars(self).update(plain=plain, step=float(step), scalar=plain.scalar, _digits=digits)
        return self

    def __repr__(self) -> str:
        return f"{repr(self.plain)[:-1]}, step={self.step:.15g})"

    @property
    def direct(self) -> bool:
        return False

    def matrix(self, genes: Genes, rows: Ints) -> Any:
        values = (self.plain.low + self.step * genes[0].take(rows, 0)).round(self._digits)
        return np.minimum(values, self.plain.high).astype(self.plain.shown)

    def encode(self, genomes: Sequence[Any]) -> Genes:
        (values,) = self.plain.encode(genomes)
        steps = (values - self.plain.low) / self.step
        if (off := (np.abs(steps - np.rint(steps)) > SLACK).any(axis=1)).any():
            raise InputError(f"the genome {values[off.argmax()]} is not in the space {self!r}")
        return (np.rint(steps).astype(np.int64),)

    def gene_lengths(self, genes: Floats) -> Floats:
        return np.full(self.size, self.step)


@stored_as("LogInteger")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class LogInteger(Real):
    """Whole numbers whose genes are logarithms, and are rounded as they are shown."""

    plain: Vector

    def __init__(self, low: ArrayLike, high: ArrayLike, size: int | None = None) -> None:
        plain = Integer(low, high, size)
        if plain.low.min() < 1:
            raise InputError(f"a log scale needs bounds above 0, not {plain.low.min():g}")
        super().__init__(plain.low - 0.49, plain.high + 0.49, log=True)
        vars(self).update(plain=plain, scalar=plain.scalar)

    def __repr__(self) -> str:
        return f"{repr(self.plain)[:-1]}, log=True)"

    @property
    def combinations(self) -> float:
        return math.prod((self.plain.high - self.plain.low + 1).tolist())

    @property
    def continuous(self) -> bool:
        return False

    def matrix(self, genes: Genes, rows: Ints) -> Any:
        return np.rint(super().matrix(genes, rows)).astype(np.int64)

    def encode(self, genomes: Sequence[Any]) -> Genes:
        return (np.log(self.plain.encode(genomes)[0]),)

    def canonical(self, genes: Array) -> Array:
        return np.log(np.rint(np.exp(genes)))
