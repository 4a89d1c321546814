"""Bootstrap samples of the sites, and the log-likelihoods that they give with no refit (RELL)."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Array, Floats, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.lanes import multiply_add, total
from pilus.numerics.streams import generator, halves, reserve, word
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.workspace import WIDTH, full, load

COMMON = 64
"""A pattern of more sites than this has its count drawn at once, and not site by site."""


def resample(
    stream: Stream, likelihood: Likelihood, weights: Floats | None = None, count: int = 1
) -> Floats:
    """The columns' weights in some samples, one a row. Each partition keeps its number of sites."""
    weights = likelihood.patterns.weights if weights is None else weights
    samples, rng = np.zeros((count, len(weights))), generator(stream)
    for part in likelihood.parts:
        own, first = weights[part.columns], part.columns.start
        common, rare = np.flatnonzero(own > COMMON), np.flatnonzero(own <= COMMON)
        shares = np.append(own[common], own[rare].sum()) / part.sites
        drawn = rng.multinomial(part.sites, shares, count)
        samples[:, first + common] = drawn[:, :-1]
        _draw(
            stream,
            np.repeat(first + rare, own[rare].astype(np.int64)),
            drawn[:, -1].copy(),
            samples,
        )
    return samples


@kernel(allocates=False)
def _draw(stream: Stream, columns: Array, counts: Array, samples: Floats) -> None:
    for row in range(len(samples) if len(columns) else 0):
        origin = reserve(stream, counts[row])
        for k in range(0, counts[row], 2):
            one, other = halves(word(origin, k), len(columns), len(columns))
            samples[row, columns[one]] += 1.0
            samples[row, columns[other]] += k + 1 < counts[row]


@kernel
def totals(values: Floats, samples: Floats) -> Floats:
    """The sum of each row of the columns' values under each sample's weights: (rows, samples)."""
    rows, width, last = len(values), values.shape[1], len(samples) - 1
    found = np.empty((rows, len(samples)))
    for first in range(0, len(samples), 4):
        p, q, r, s = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        for row in range(0, rows, 2):
            other = min(row + 1, rows - 1)
            a = b = c = d = e = f = g = h = full(0.0)
            for k in range(0, width, WIDTH):
                x, y = load(values, row * width + k), load(values, other * width + k)
                weight = load(samples, p * width + k)
                a, e = multiply_add(x, weight, a), multiply_add(y, weight, e)
                weight = load(samples, q * width + k)
                b, f = multiply_add(x, weight, b), multiply_add(y, weight, f)
                weight = load(samples, r * width + k)
                c, g = multiply_add(x, weight, c), multiply_add(y, weight, g)
                weight = load(samples, s * width + k)
                d, h = multiply_add(x, weight, d), multiply_add(y, weight, h)
            found[row, p], found[row, q], found[row, r], found[row, s] = (
                total(a),
                total(b),
                total(c),
                total(d),
            )
            found[other, p], found[other, q], found[other, r], found[other, s] = (
                total(e),
                total(f),
                total(g),
                total(h),
            )
    return found
