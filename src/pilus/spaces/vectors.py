"""Fixed-length vectors of bits, integers or reals. A piece is a run or a set of loci."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pilus.engine.population import Genes
from pilus.engine.protocols import Pieces
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_memory
from pilus.formats.spelling import spelled
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, fraction, reserve, word

DIVERSITY_PAIRS = 8
DIVERSITY_LOCI = 64
_LOW, _HIGH, _WHOLE, NOMINAL = range(4)


class Guess(NamedTuple):
    """The genes that a search starts from, and the length of its first steps in each."""

    origin: Floats
    sigma: Floats


@dataclass(frozen=True, eq=False, init=False)
class Rows:
    """A space whose genome is one row of one array."""

    size: int
    stored: ClassVar[type]
    shown: ClassVar[type]

    @property
    def direct(self) -> bool:
        """Whether the user sees the stored numbers themselves, so that a kernel may read them."""
        return True

    @property
    def combinations(self) -> float:
        """How many genomes there are; infinite for reals, and past the range of a float."""
        raise NotImplementedError

    def matrix(self, genes: Genes, rows: Ints) -> Any:
        """Many genomes as the user sees them, in a new 2-D array."""
        return genes[0].take(rows, 0).astype(self.shown, copy=False)

    def decode(self, genes: Genes, row: int) -> Any:
        return self.matrix(genes, np.array([row]))[0]

    def canonical(self, genes: Array) -> Array:
        """The genes in a form that is equal where the user's genomes are."""
        return genes

    def encode(self, genomes: Sequence[Any]) -> Genes:
        try:
            values = np.array(genomes, np.float64, ndmin=2)
        except (TypeError, ValueError):
            values = np.empty(0)
        if self.size == 1 and len(values) == 1:
            values = values.T
        if values.ndim != 2 or values.shape[1] != self.size:
            raise InputError(f"each genome must be {self.size} numbers")
        valid = self.valid(values)
        if not valid.all():
            row = int(np.argmin(valid))
            raise InputError(f"the genome {values[row]} is not in the space {self!r}")
        return (values.astype(self.stored, order="C"),)

    def valid(self, values: Floats) -> Flags:
        """Which rows are genomes of this space."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Vector(Rows):
    """Genes with a bound on each side.

    Attributes
    ----------
    low, high
        The bounds of each gene as it is stored.
    discrete, nominal
        Which genes are whole numbers, and which of those are labels with no order.
    limits
        Those four as the columns of one array, which a kernel reads with `limits_at`.
    scalar
        Whether no size was given, so that in a dict of spaces it is one value and no array.
    guess
        Where to start, if the user has said so or a bound is open.
    """

    low: Floats
    high: Floats
    whole: ClassVar[bool] = True
    discrete: Flags = field(repr=False)
    nominal: Flags = field(repr=False)
    scalar: bool = field(repr=False)
    limits: Floats = field(repr=False)
    _scale: Floats = field(repr=False)
    guess: Guess | None = field(default=None, repr=False, kw_only=True)

    def __init__(self, low: ArrayLike, high: ArrayLike, size: int | None = None) -> None:
        if size is not None:
            check_count("size", size)
            check_memory(f"a genome of {size:,} genes", 64 * size)
        try:
            lows, highs = np.asarray(low, np.float64), np.asarray(high, np.float64)
            scalar = size is None and lows.ndim == highs.ndim == 0
            size = max(lows.size, highs.size) if size is None else size
            lows, highs = np.full(size, lows), np.full(size, highs)
        except (TypeError, ValueError):
            raise InputError(
                "low and high must be numbers, or lists with one number for each gene"
            ) from None
        check_count("size", size)
        with np.errstate(all="ignore"):
            width = highs - lows
        opened = (width == np.inf) & (np.isinf(lows) | np.isinf(highs))
        faults = {
            "must be finite": ~np.isfinite(width) & (self.whole | ~opened),
            "are reversed; give low first": width < 0,
            "must be whole numbers within 2**52": self.whole
            & ((np.rint([lows, highs]) != [lows, highs]) | (np.abs([lows, highs]) > 2**52)).any(0),
        }
        for fault, genes in faults.items():
            if genes.any():
                at = int(np.argmax(genes))
                raise InputError(f"the bounds {lows[at]:g} and {highs[at]:g} of gene {at} {fault}")
        self.set_bounds(lows, highs, np.full(size, self.whole), self.whole & (width == 1))
        vars(self).update(scalar=scalar)

    def set_bounds(self, low: Floats, high: Floats, discrete: Flags, nominal: Flags) -> None:
        """Fill in a space that is being made."""
        scale = 1 / np.maximum(high - low, np.finfo(np.float64).tiny)
        vars(self).update(
            size=len(low), low=low, high=high, discrete=discrete, nominal=nominal, _scale=scale
        )
        vars(self).update(limits=np.column_stack([low, high, discrete, nominal]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.spelled_bounds(self.low, self.high)})"

    def spelled_bounds(self, low: Floats, high: Floats) -> str:
        """The arguments that give these bounds: one number for a bound that all genes share."""
        ends = [end[0] if end.min() == end.max() else end for end in (low, high)]
        size = "" if self.scalar else f", size={self.size}"
        return ", ".join(map(spelled, ends)) + size

    @property
    def continuous(self) -> bool:
        """Whether every gene is a real that always counts."""
        return not self.discrete.any()

    def gene_lengths(self, genes: Floats) -> Floats:
        """How far the user's number moves for each unit of a gene, at this genome."""
        return np.ones(self.size)

    def gene_values(self, genes: Floats) -> Floats:
        """The user's number for each gene of a genome; the gene itself where it is no number."""
        shown = self.matrix((genes[None].astype(self.stored),), np.arange(1))
        return genes if self.nominal.all() else np.asarray(shown, np.float64).ravel()

    @property
    def combinations(self) -> float:
        width = self.high - self.low
        return math.prod(np.where(self.discrete | (width == 0), width + 1, np.inf).tolist())

    def valid(self, values: Floats) -> Flags:
        valid = (self.low <= values) & (values <= self.high)
        valid &= (values == np.rint(values)) | ~self.discrete
        return np.asarray(valid.all(axis=1))

    def sample(self, stream: Stream, count: int) -> Genes:
        genes: Array = np.empty((count, self.size), self.stored)
        low, high = self.low, self.high
        if self.guess:
            origin, sigma = self.guess
            low = np.where(np.isinf(low), origin - 2 * sigma, low)
            high = np.where(np.isinf(high), origin + 2 * sigma, high)
        _sample(stream, genes, low, high, self.discrete)
        return (genes,)

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Pieces:
        """Pieces as (loci, values, lengths): runs on a circular chromosome."""
        return cut_runs(stream, genes[0], rows, lengths, start)

    def transcribe(
        self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, borrowed: Ints
    ) -> Pieces:
        """Pieces of random genes at scattered loci; borrowed[i] of them come from rows[i]."""
        (random,) = self.sample(stream, len(rows))
        return _transcribe(stream, genes[0], random, rows, lengths, borrowed)

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        """Write each piece over the same loci."""
        return _splice(pieces[0], pieces[1], pieces[2], which, genes[0], rows)

    def diversity(self, genes: Genes) -> float:
        """The mean distance between a few pairs of genomes, as a share of each gene's range."""
        return mean_distance(genes[0], self._scale)


@stored_as("Real")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Real(Vector):
    """Floats from `low` to `high`, which are numbers or lists with one bound a gene.

    With `log` the genes are their logarithms, so that each factor of ten is searched alike.

    Parameters
    ----------
    low, high
        The bounds. Either may be infinite.
    size
        The number of genes; by default as many as there are bounds.
    log
        Whether to search on a logarithmic scale. The bounds must then be above zero.
    step
        Keeps to the numbers that are whole steps above `low`.
    """

    log: bool
    _ends: tuple[Floats, Floats] = field(repr=False)
    stored = shown = np.float64
    whole = False

    def __new__(cls, *bounds: Any, step: float | None = None, **more: Any) -> Any:
        if step is None or cls is not Real:
            return super().__new__(cls)
        return _stepped(Real(*bounds, **more), step)

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None = None, *, log: bool = False,
        step: float | None = None,
    ) -> None:  # fmt: skip
        super().__init__(low, high, size)
        vars(self).update(log=bool(log), _ends=(self.low, self.high))
        if log:
            if self.low.min() <= 0:
                raise InputError(f"a log scale needs bounds above 0, not {self.low.min():g}")
            self.set_bounds(np.log(self.low), np.log(self.high), self.discrete, self.nominal)

    vars(__new__)["__wrapped__"] = __init__  # so that help() shows those parameters

    def __repr__(self) -> str:
        return f"Real({self.spelled_bounds(*self._ends)}{', log=True' * self.log})"

    @property
    def direct(self) -> bool:
        return not self.log

    def matrix(self, genes: Genes, rows: Ints) -> Any:
        values = genes[0].take(rows, 0)
        return np.exp(values).clip(*self._ends) if self.log else values

    def encode(self, genomes: Sequence[Any]) -> Genes:
        (values,) = super().encode(genomes)
        return (np.log(values).clip(self.low, self.high) if self.log else values,)

    def valid(self, values: Floats) -> Flags:
        low, high = self._ends
        return np.asarray(((low <= values) & (values <= high) & np.isfinite(values)).all(axis=1))

    def gene_lengths(self, genes: Floats) -> Floats:
        return np.exp(genes) if self.log else np.ones(self.size)


@stored_as("Integer")
class Integer(Vector):
    """Whole numbers from `low` to `high`, both included.

    Parameters
    ----------
    low, high
        The bounds: numbers, or lists with one bound a gene.
    size
        The number of genes; by default as many as there are bounds.
    log
        Whether to search on a logarithmic scale. The bounds must then be above zero.
    step
        Keeps to the numbers that are whole steps above `low`.
    """

    stored = shown = np.int64

    def __new__(cls, *bounds: Any, log: bool = False, step: int | None = None, **more: Any) -> Any:
        if cls is not Integer or (step is None and not log):
            return super().__new__(cls)
        from pilus.spaces.grid import LogInteger

        plain = LogInteger(*bounds, **more) if log else Integer(*bounds, **more)
        return plain if step is None else _stepped(plain, step)

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None = None, *, log: bool = False,
        step: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__(low, high, size)

    vars(__new__)["__wrapped__"] = __init__  # so that help() shows those parameters


@stored_as("Bits")
class Bits(Vector):
    """Zeros and ones. They are stored as bytes and shown as int64, in which sums do not wrap.

    Parameters
    ----------
    size
        The number of bits.
    """

    stored = np.int8
    shown = np.int64

    def __init__(self, size: int) -> None:
        check_count("size", size)
        super().__init__(0, 1, size)

    def __repr__(self) -> str:
        return f"Bits({self.size})"


def _stepped(plain: Vector, step: float) -> Vector:
    from pilus.spaces.grid import Grid

    if isinstance(plain, Real) and plain.log:
        raise InputError("give log=True or a step, not both")
    return Grid.of(plain, step)


@kernel(inline=True, allocates=False)
def limits_at(limits: Floats, locus: int | np.uint64) -> tuple[float, float, bool]:
    """A gene's bounds, and whether it is a whole number."""
    return limits[locus, _LOW], limits[locus, _HIGH], limits[locus, _WHOLE] != 0.0


@kernel(inline=True, allocates=False)
def gene_at(share: float, low: float, high: float, whole: bool) -> float:
    """The gene within its bounds that a uniform draw from [0, 1) stands for."""
    offset = share * (high - low + whole)
    return min(low + (np.floor(offset) if whole else offset), high)


@kernel(allocates=False)
def _sample(stream: Stream, genes: Array, low: Floats, high: Floats, whole: Flags) -> None:
    for row in range(genes.shape[0]):
        origin, genome = reserve(stream, genes.shape[1]), genes[row]
        for locus in range(len(genome)):
            share = fraction(word(origin, locus))
            genome[locus] = gene_at(share, low[locus], high[locus], whole[locus])


@kernel
def _blank_pieces(genes: Array, lengths: Ints) -> tuple[Array, Array, Ints]:
    counts = np.empty(len(lengths), np.int64)
    widest = 0
    for i in range(len(lengths)):
        counts[i] = min(lengths[i], genes.shape[1])
        widest = max(widest, counts[i])
    shape = len(lengths), widest
    return np.zeros(shape, np.int32), np.zeros(shape, genes.dtype), counts


@kernel
def cut_runs(
    stream: Stream, genes: Array, rows: Ints, lengths: Ints, start: int
) -> tuple[Array, Array, Ints]:
    """Copy a run from each row, wrapping around its end."""
    size = genes.shape[1]
    loci, values, counts = _blank_pieces(genes, lengths)
    origin = reserve(stream, len(rows))
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        locus = int(fraction(word(origin, i)) * size) if start < 0 else start % size
        for k in range(np.uint64(counts[i])):
            loci[i, k], values[i, k] = locus, genes[row, np.uint64(locus)]
            locus = locus + 1 if locus + 1 < size else 0
    return loci, values, counts


@kernel
def _transcribe(
    stream: Stream, genes: Array, random: Array, rows: Ints, lengths: Ints, borrowed: Ints
) -> tuple[Array, Array, Ints]:
    size = genes.shape[1]
    loci, values, counts = _blank_pieces(genes, lengths)
    order = np.arange(size)
    for i in range(len(rows)):
        for k in range(counts[i]):
            other = k + below(stream, size - k)
            order[k], order[other] = order[other], order[k]
            loci[i, k] = order[k]
            values[i, k] = genes[rows[i], order[k]] if k < borrowed[i] else random[i, order[k]]
    return loci, values, counts


@kernel
def _splice(
    loci: Array, values: Array, counts: Ints, which: Ints, genes: Array, rows: Ints
) -> Flags:
    changed = np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        piece, row, differs = np.uint64(which[i]), np.uint64(rows[i]), False
        for k in range(np.uint64(counts[piece])):
            locus = np.uint32(loci[piece, k])
            differs |= genes[row, locus] != values[piece, k]
            genes[row, locus] = values[piece, k]
        changed[i] = differs
    return changed


@kernel(fastmath={"reassoc"})
def mean_distance(genes: Array, scale: Floats) -> float:
    """The mean scaled difference, capped at 1, over a few pairs of rows and evenly spaced loci."""
    count, size = genes.shape
    pairs = min(DIVERSITY_PAIRS, count // 2)
    stride = (size + DIVERSITY_LOCI - 1) // DIVERSITY_LOCI
    total, terms = 0.0, 0
    for pair in range(pairs):
        first = pair * (count // 2) // pairs
        for locus in range(0, size, stride):
            gap = float(genes[first, locus] - genes[first + count // 2, locus])
            total += min(abs(gap) * scale[locus], 1.0)
            terms += 1
    return total / terms if terms else 0.0
