"""A table of chances for each gene that has no order, moved towards the better half (PBIL)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import exponential, uniform
from pilus.operators.cma.covariance import rank_weights
from pilus.spaces.vectors import Vector

FASTEST_RATE = 0.5
CAUTION = 3.0
MUTATIONS = 0.5
LARGEST_FLOOR = 0.15


class _Table(NamedTuple):
    offsets: Ints
    low: Floats
    loci: Ints
    weights: Floats
    rate: float
    floor: float


class Marginals:
    """The constants for one space and brood size. What adapts is the table from `start`.

    The table holds each gene's chances in turn, from `offsets[j]` on.
    """

    def __init__(self, space: Vector, loci: Ints, size: int) -> None:
        self.loci, self.low, self.size = loci, space.low[loci], size
        self.options = (space.high[loci] - self.low).astype(np.int64) + 1
        self.offsets = np.append(0, self.options.cumsum())
        self.weights, mass = rank_weights(size)
        # Slow enough that selection outweighs drift.
        self.rate = min(
            FASTEST_RATE, mass / (CAUTION * math.sqrt(space.size) * math.log2(self.options.max()))
        )
        self.floor = min(LARGEST_FLOOR, MUTATIONS / len(loci))
        self._table = _Table(self.offsets, self.low, loci, self.weights, self.rate, self.floor)

    def start(self, genome: Array | None) -> Floats:
        """Even chances, or ones that lean towards a genome."""
        chances: Floats = np.repeat(1 / self.options, self.options)
        if genome is not None:
            chances *= 0.4
            chances[self.offsets[:-1] + (genome[self.loci] - self.low).astype(np.int64)] += 0.6
        return chances

    def sample(self, stream: Stream, chances: Floats, genes: Array) -> None:
        """Write these genes of a brood; a row beyond the brood size gets the likeliest."""
        _sample(stream, chances, self.offsets, self.low, self.loci, genes, self.size)

    def adapt(self, chances: Floats, genes: Array, order: Ints) -> None:
        """Learn from the brood's rows, best first."""
        _adapt(chances, self._table, genes, order)


@kernel
def _sample(
    stream: Stream, chances: Floats, offsets: Ints, low: Floats, loci: Ints, genes: Array, size: int
) -> None:
    """Copy the likeliest genome, then draw the gaps between the rows that differ from it."""
    modes, first = np.zeros(len(loci), np.int64), genes[0]
    for j in range(len(loci)):
        for option in range(1, offsets[j + 1] - offsets[j]):
            if chances[offsets[j] + option] > chances[offsets[j] + modes[j]]:
                modes[j] = option
        first[loci[j]] = low[j] + modes[j]
    for row in range(1, len(genes)):
        genome = genes[row]
        for locus in range(len(genome)):
            genome[locus] = first[locus]
    for j in range(len(loci)):
        table, mode = chances[offsets[j] : offsets[j + 1]], modes[j]
        mean_gap = -1.0 / math.log(table[mode])
        row = int(exponential(stream) * mean_gap)
        while row < size:
            option = 1 - mode
            if len(table) > 2:
                point = uniform(stream) * (1.0 - table[mode])
                for option in range(len(table)):
                    point -= table[option] * (option != mode)
                    if point < 0.0:
                        break
            genes[row, loci[j]] = low[j] + option
            row += 1 + int(exponential(stream) * mean_gap)


@kernel
def _adapt(chances: Floats, constants: _Table, genes: Array, order: Ints) -> None:
    offsets, low, loci, weights, rate, floor = constants
    for at in range(len(chances)):
        chances[at] *= 1.0 - rate
    origins = np.empty(len(loci), np.int64)
    for j in range(len(loci)):
        origins[j] = offsets[j] - int(low[j])
    for k in range(len(order) // 2):
        genome, weight = genes[order[k]], rate * weights[k]
        for j in range(len(loci)):
            chances[np.uint64(origins[j] + int(genome[np.uint64(loci[j])]))] += weight
    for j in range(len(loci)):
        table, total = chances[offsets[j] : offsets[j + 1]], 0.0
        for option in range(len(table)):
            table[option] = max(table[option], floor / (len(table) - 1))
            total += table[option]
        for option in range(len(table)):
            table[option] /= total
