"""A normal distribution over the ordered genes that adapts its scale and covariance (CMA-ES).

It lives in coordinates where each gene runs from -1 to 1, and is folded into the bounds. The
update is active (Jastrebski and Arnold 2006), draws through a Cholesky factor (Krause et al.
2016), and has the learning rates of Akimoto and Hansen (2020). A diagonal covariance is one row.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import uniform
from pilus.spaces.vectors import Vector

MARGIN = 0.1
SMALLEST_STEP = 1e-15
LARGEST_STEP = 2.0
_ROUND, _SHAPED = range(2)
"""Draws, and the paths that sum them, are kept before and after the covariance shapes them."""


class _Box(NamedTuple):
    """The ordered genes: their bounds, half their ranges, which are whole, and their loci."""

    low: Floats
    high: Floats
    half: Floats
    whole: Flags
    loci: Ints


class _Adapted(NamedTuple):
    mean: Floats
    stretch: Floats
    paths: Floats
    covariance: Floats
    draws: Floats


def rank_weights(size: int) -> tuple[Floats, float]:
    """Weights by rank that sum to 1 over the better half, and that half's effective size."""
    weights = np.log((size + 1) / 2 / np.arange(1, size + 1))
    weights /= weights[weights > 0].sum()
    return weights, 1 / float((weights[weights > 0] ** 2).sum())


class Normal:
    """The constants for one space and brood size. What adapts is in the `Memory` from `start`."""

    def __init__(self, space: Vector, loci: Ints, size: int, diagonal: bool) -> None:
        n = len(loci)
        self.loci, self.diagonal, self.whole = loci, diagonal, space.discrete[loci]
        self.low, self.high = space.low[loci], space.high[loci]
        self.half = 0.5 * (self.high - self.low + self.whole)
        self._box = _Box(self.low, self.high, self.half, self.whole, loci)
        self.weights, mass = rank_weights(size)
        freedom = 1 if diagonal else (n + 1) / 2
        rank_one = 1 / (2 * (freedom + 1) * (n + 1) ** 0.75 + mass / 2)
        rank_mu = min((mass + 1 / mass - 2 + size / (2 * size + 10)) * rank_one, 1 - rank_one)
        worse = self.weights[self.weights < 0]
        worse_mass = worse.sum() ** 2 / (worse**2).sum()
        total = min(
            1 + rank_one / rank_mu,
            1 + 2 * worse_mass / (mass + 2),
            (1 - rank_one - rank_mu) / (n * rank_mu),
        )
        self.weights[self.weights < 0] *= total / -worse.sum()
        power = 0.5 if diagonal else 1.0  # or the scale would lag far behind in thousands of genes
        step_path = (mass**power + 2) / (n**power + mass**power + 3)
        damping = 1 + step_path + 2 * max(0.0, math.sqrt((mass - 1) / (n + 1)) - 1)
        path = math.sqrt(mass * rank_one) / 2
        self.rates = mass, rank_one, rank_mu, path, step_path, damping
        self.gap = 1 if diagonal else max(1, int(0.5 / (n * (rank_one + rank_mu))))
        # A whole number keeps a chance of moving by one, however small the scale gets.
        self.least = self.whole * min(0.3, max(0.15, mass / n)) / self.half

    def start(self, genomes: Array, width: float) -> Memory:
        """A round distribution about the mean of some genomes; `width` is a share of the range."""
        place = (genomes[:, self.loci] - self.low + 0.5 * self.whole) / self.half - 1
        edge = np.maximum(np.abs(place) - (1 - MARGIN), 0)
        unfolded = np.abs(place) - edge + 2 * MARGIN * (1 - np.sqrt(np.fmax(1 - edge / MARGIN, 0)))
        return self.blank(2.0 * width) | {"mean": np.copysign(unfolded, place).mean(axis=0)}

    def blank(self, scale: float) -> Memory:
        """A round distribution that has yet to be given its mean."""
        n = len(self.loci)
        shape = np.ones((1, n)) if self.diagonal else np.eye(n)
        return {
            "scale": scale,
            "paths": np.zeros((2, n)),
            "covariance": shape,
            "factor": shape.copy(),
            "stretch": np.ones(n),
            "draws": np.empty((2, 0, n)),
        }

    def adopt(self, state: Memory, covariance: Floats, unit: Floats) -> bool:
        """Take on a covariance of the genes if it is sound, given each coordinate's unit."""
        shape, factor = covariance / np.outer(unit, unit), np.zeros_like(covariance)
        variance = float(shape.diagonal().max())
        if self.diagonal:
            shape, factor = shape.diagonal()[None].copy(), factor[:1].copy()
        if sound := bool(variance > 0 and factorise(shape / variance, factor)):
            state.update(scale=math.sqrt(variance), covariance=shape / variance, factor=factor)
        return sound

    def sample(self, stream: Stream, state: Memory, genes: Array) -> None:
        """Write the ordered genes of a brood; a row beyond the brood size gets the mean."""
        if state["draws"].shape[1] != len(self.weights):
            state["draws"] = np.empty((2, len(self.weights), len(self.loci)))
        draw(stream, state["factor"], state["draws"])
        _express(state["mean"], state["scale"], state["stretch"], state["draws"], self._box, genes)

    def adapt(self, state: Memory, order: Ints, generation: int) -> bool:
        """Learn from the brood's rows, best first. False once it can go no further."""
        adapted = _Adapted(
            state["mean"], state["stretch"], state["paths"], state["covariance"], state["draws"]
        )
        state["scale"] = _adapt(
            adapted, state["scale"], order, self.weights, self.rates, self.least, generation
        )
        sound = generation % self.gap != 0 or factorise(state["covariance"], state["factor"])
        return sound and state["scale"] > 0.0


@kernel(fastmath={"contract"})
def draw(stream: Stream, factor: Floats, draws: Floats) -> None:
    """Fill the round draws with standard normal rows, and the shaped ones through the factor."""
    count, n = draws.shape[1], draws.shape[2]
    flat = draws[_ROUND].reshape(count * n)
    at = 0
    while at < len(flat):
        x, y = 2.0 * uniform(stream) - 1.0, 2.0 * uniform(stream) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            radius = math.sqrt(-2.0 * math.log(square) / square)
            flat[min(at + 1, len(flat) - 1)], flat[at] = y * radius, x * radius
            at += 2
    for row in range(count):
        z, step = draws[_ROUND, row], draws[_SHAPED, row]
        for j in range(n):
            step[j] = factor[0, j] * z[j if len(factor) == 1 else 0]
        for i in range(1, len(factor)):
            line, weight = factor[i], z[i]
            for j in range(np.uint64(i - i % 8), np.uint64(n)):
                step[j] += weight * line[j]


@kernel
def _express(
    mean: Floats, scale: float, stretch: Floats, draws: Floats, box: _Box, genes: Array
) -> None:
    """Fold each point into the bounds: by mirrors, with a parabola that just touches each bound."""
    (low, high, half, whole, loci), reach = box, 1.0 + MARGIN
    for row in range(len(genes)):
        for j in range(len(loci)):
            u = mean[j] + (
                scale * stretch[j] * draws[_SHAPED, row, j] if row < draws.shape[1] else 0.0
            )
            if abs(u) > reach:
                u = abs((u - reach) % (4.0 * reach) - 2.0 * reach) - reach
            if abs(u) <= 1.0 - MARGIN:
                gene = (0.5 * low[j] + 0.5 * high[j]) + half[j] * u
            else:
                inside = half[j] * (reach - abs(u)) ** 2 / (4.0 * MARGIN) - 0.5 * whole[j]
                gene = low[j] + inside if u < 0.0 else high[j] - inside
            genes[row, loci[j]] = min(max(np.rint(gene) if whole[j] else gene, low[j]), high[j])


@kernel(fastmath={"reassoc", "contract"})
def _adapt(
    adapted: _Adapted, scale: float, order: Ints, weights: Floats,
    rates: tuple[float, ...], least: Floats, generation: int,
) -> float:  # fmt: skip
    """Update the state in place, and return the new scale: 0 if steps no longer move a gene."""
    mean, stretch, paths, covariance, draws = adapted
    mass, rank_one, rank_mu, path_rate, step_rate, damping = rates
    n, full = len(mean), len(covariance) > 1
    shift, shares = np.zeros((2, n)), np.empty(len(order))
    total = 0.0
    for k in range(len(order)):
        z, step, weight = draws[_ROUND, order[k]], draws[_SHAPED, order[k]], weights[k]
        total += weight
        if weight >= 0.0:
            for j in range(n):
                shift[_ROUND, j] += weight * z[j]
                shift[_SHAPED, j] += weight * step[j]
        else:
            square = 0.0
            for j in range(n):
                square += z[j] * z[j]
            weight *= n / square
        shares[k] = rank_mu * weight
    square, gain = 0.0, math.sqrt(step_rate * (2.0 - step_rate) * mass)
    for j in range(n):
        mean[j] += scale * stretch[j] * shift[_SHAPED, j]
        paths[_ROUND, j] = (1.0 - step_rate) * paths[_ROUND, j] + gain * shift[_ROUND, j]
        square += paths[_ROUND, j] * paths[_ROUND, j]
    steady = square / (1.0 - (1.0 - step_rate) ** (2.0 * generation)) < n * (2.0 + 4.0 / (n + 1))
    gain = steady * math.sqrt(path_rate * (2.0 - path_rate) * mass)
    path = paths[_SHAPED]
    for j in range(n):
        path[j] = (1.0 - path_rate) * path[j] + gain * shift[_SHAPED, j]
    kept = 1.0 - rank_mu * total - rank_one * (1.0 - (not steady) * path_rate * (2.0 - path_rate))
    if full:  # only the upper triangle is ever read
        for i in range(n):
            line, first, weight = covariance[i], np.uint64(i - i % 8), rank_one * path[i]
            for j in range(first, np.uint64(n)):
                line[j] = kept * line[j] + weight * path[j]
            for k in range(len(order)):
                step = draws[_SHAPED, order[k]]
                weight = shares[k] * step[i]
                for j in range(first, np.uint64(n)):
                    line[j] += weight * step[j]
    else:
        line = covariance[0]
        for j in range(n):
            line[j] = kept * line[j] + rank_one * path[j] * path[j]
        for k in range(len(order)):
            step = draws[_SHAPED, order[k]]
            for j in range(n):
                line[j] += shares[k] * step[j] * step[j]
    expected = math.sqrt(n) * (1.0 - 1.0 / (4.0 * n) + 1.0 / (21.0 * n * n))
    scale *= math.exp(min(1.0, step_rate / damping * (math.sqrt(square) / expected - 1.0)))
    widest, narrowest = 0.0, np.inf
    for j in range(n):
        deviation = scale * math.sqrt(max(covariance[j if full else 0, j], 1e-300))
        stretch[j] = max(1.0, least[j] / deviation)
        widest, narrowest = max(widest, deviation), min(narrowest, deviation)
    if widest < SMALLEST_STEP:
        return 0.0
    return scale * min(1.0, LARGEST_STEP / narrowest)


@kernel(fastmath={"contract"})
def factorise(covariance: Floats, factor: Floats) -> bool:
    """Write the upper Cholesky factor; False if rounding has made the covariance singular."""
    n = covariance.shape[1]
    if len(covariance) == 1:
        sound = True
        for j in range(n):
            sound &= covariance[0, j] > 0.0
            factor[0, j] = math.sqrt(abs(covariance[0, j]))
        return sound
    for i in range(n):
        line, first = factor[i], np.uint64(i)
        for j in range(first, np.uint64(n)):
            line[j] = covariance[i, j]
        for k in range(i):
            above, weight = factor[k], factor[k, i]
            for j in range(first, np.uint64(n)):
                line[j] -= weight * above[j]
        if not line[i] > 1e-15 * covariance[i, i] > 0.0:
            return False
        weight = 1.0 / math.sqrt(line[i])
        for j in range(first, np.uint64(n)):
            line[j] *= weight
    return True
