"""A Gaussian process about the best trial, which is linear, quadratic or neither, as fits best.

Its covariance is a weighted sum of terms. The weights follow the likelihood by MacKay's fixed
point, so a fitness that is a polynomial is soon modelled as one, and exactly.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Floats
from pilus.numerics.jit import kernel
from pilus.operators.surrogate.algebra import WARPS, factorised, inverse_from, lapack, warped

LINEAR, BOWL, SEPARABLE, QUADRATIC, SMOOTH, ROUGH, NOISE = range(7)
TERMS = 7
FIRST_WEIGHTS = 1.0, 1.0, 0.1, 0.1, 0.01, 1e-4, 1e-7
LEAST_WEIGHTS = np.array([1e-6, 1e-9, 1e-9, 1e-9, 1e-11, 1e-12, 1e-14])
CONSTANT = 10.0
LENGTHS = 1.0, 0.3
"""Of the smooth and the rough term, where the points lie at a mean distance of 1."""


class LocalModel(NamedTuple):
    """A fitted process.

    Attributes
    ----------
    points, squares
        (genes, points): the points where the search's distribution is round, and the squares of
        their offsets along the genes' own axes. A last row of `squares` has their heights in the
        bowl.
    axes
        A point times this matrix gives those offsets.
    bowl
        The quadratic form that the fitness is expected to follow, up to a factor.
    weights
        Of the terms.
    alphas
        (outputs, points): the fitness, and then each constraint.
    """

    points: Floats
    squares: Floats
    axes: Floats
    bowl: Floats
    weights: Floats
    alphas: Floats


def fit(
    points: Floats, axes: Floats, bowl: Floats, scores: Floats, constraints: Floats,
    weights: Floats, tune: int,
) -> tuple[LocalModel, Floats]:  # fmt: skip
    """The model, and by how much it would have missed each point from those before it.

    `weights` are improved in place, `tune` times. The scores are modelled on the likeliest scale.
    """
    count = len(points)
    columns, squares = np.ascontiguousarray(points.T), _squares(points, axes, bowl)
    values, slopes = warped(scores, np.sort(scores))
    values = np.vstack([values, constraints]) if len(constraints) else values
    terms = np.empty((TERMS, count, count))
    _terms(columns, squares, columns, squares, terms)
    flat = terms.reshape(TERMS, -1)
    flat[NOISE, :: count + 1] = 1.0
    outputs = list(range(WARPS - 1, len(values)))
    for left in range(tune, -1, -1):
        factor = factorised((weights @ flat).reshape(count, count))
        whitened = lapack().dtrtrs(factor, values.T, lower=1)[0]
        sums = (whitened * whitened).sum(axis=0) + 1e-300
        outputs[0] = int((slopes - 0.5 * count * np.log(sums[:WARPS])).argmax())
        alphas = lapack().dtrtrs(factor, whitened[:, outputs], lower=1, trans=1)[0]
        if left:
            explained = flat @ ((alphas / sums[outputs]) @ alphas.T).ravel() * count / len(outputs)
            _reweigh(weights, explained, flat @ inverse_from(factor).ravel())
    model = LocalModel(columns, squares, axes, bowl, weights, np.ascontiguousarray(alphas.T))
    return model, whitened[:, outputs[0]] * factor.diagonal()


def predict(model: LocalModel, points: Floats) -> Floats:
    """(outputs, points)."""
    terms = np.empty((TERMS, len(points), model.points.shape[1]))
    squares = _squares(points, model.axes, model.bowl)
    _terms(np.ascontiguousarray(points.T), squares, model.points, model.squares, terms)
    covariance = (model.weights @ terms.reshape(TERMS, -1)).reshape(len(points), -1)
    return model.alphas @ covariance.T


def _squares(points: Floats, axes: Floats, bowl: Floats) -> Floats:
    squares = np.empty((len(axes) + 1, len(points)))
    squares[:-1], squares[-1] = (points @ axes).T ** 2, ((points @ bowl) * points).sum(axis=1)
    return squares


@kernel(allocates=False)
def _reweigh(weights: Floats, explained: Floats, expected: Floats) -> None:
    most = 0.0
    for k in range(TERMS):
        ratio = explained[k] / expected[k] if expected[k] > 0.0 and explained[k] > 0.0 else 1.0
        weights[k] *= min(max(ratio, 0.01), 100.0)
        most = max(most, weights[k])
    for k in range(TERMS):
        weights[k] = max(weights[k] / most, LEAST_WEIGHTS[k])


@kernel(inline=True, allocates=False)
def _matern(r: float) -> tuple[float, float, float]:
    """A Matern 5/2 kernel whose length is gamma distributed, so that it needs no exponential.

    It gives k, k' / r and (k' / r)' / r.
    """
    q = 1.0 / (1.0 + 0.125 * r)
    eighth = (q * q) * (q * q)
    eighth *= eighth
    tenth = eighth * q * q
    value = eighth * (1.0 + r * q * (1.0 + 0.375 * r * q))
    return value, -0.375 * tenth * (1.0 + 1.25 * r * q), 0.64453125 * tenth * q * q


@kernel(fastmath={"contract"})
def _terms(
    ones: Floats, one_squares: Floats, points: Floats, squares: Floats, terms: Floats
) -> None:
    """Each term's covariance between some points and the model's; NOISE is left at 0."""
    size, count = points.shape
    lengths, totals, dots = np.zeros(count), squares[size], np.empty(count)
    for j in range(size):
        for i in range(count):
            lengths[i] += points[j, i] * points[j, i]
    for row in range(ones.shape[1]):
        separable, length, total = terms[SEPARABLE, row], 0.0, one_squares[size, row]
        for i in range(count):
            dots[i] = separable[i] = 0.0
        for j in range(size):
            one, square, line, other = ones[j, row], one_squares[j, row], points[j], squares[j]
            length += one * one
            for i in range(count):
                dots[i] += one * line[i]
            for i in range(count):
                separable[i] += square * other[i]
        linear, quadratic = terms[LINEAR, row], terms[QUADRATIC, row]
        rounded, noise = terms[BOWL, row], terms[NOISE, row]
        for i in range(count):
            linear[i], quadratic[i] = CONSTANT + dots[i], dots[i] * dots[i]
        for i in range(count):
            rounded[i], noise[i] = total * totals[i], 0.0
        for i in range(count):
            dots[i] = np.sqrt(abs(length + lengths[i] - 2.0 * dots[i]))
        for k in range(2):
            line, rate = terms[SMOOTH + k, row], 1.0 / LENGTHS[k]
            for i in range(count):
                line[i] = _matern(rate * dots[i])[0]


@kernel(fastmath={"contract", "reassoc"})
def derivatives(model: LocalModel, point: Floats, mix: Floats) -> tuple[Floats, Floats, Floats]:
    """Each output's value and gradient at a point, and the Hessian of their `mix`."""
    points, squares, axes, bowl, weights, alphas = model
    (size, count), outputs = points.shape, len(alphas)
    offset, side, gaps = np.zeros(size), np.zeros(size), np.empty((size, count))
    dots, lengths, totals = np.zeros(count), np.zeros(count), squares[size]
    for j in range(size):
        for k in range(size):
            offset[k] += point[j] * axes[j, k]
            side[k] += point[j] * bowl[j, k]
        for i in range(count):
            gaps[j, i] = point[j] - points[j, i]
            dots[i] += point[j] * points[j, i]
            lengths[i] += gaps[j, i] * gaps[j, i]
    own, slope, bend = np.zeros(count), np.zeros(count), np.zeros(count)
    for k in range(2):
        rate, weight = 1.0 / LENGTHS[k], weights[SMOOTH + k]
        for i in range(count):
            value, first, second = _matern(rate * np.sqrt(lengths[i]))
            own[i] += weight * value
            slope[i] += weight * first * rate * rate
            bend[i] += weight * second * (rate * rate) * (rate * rate)
    values, gradients = np.zeros(outputs), np.zeros((outputs, size))
    hessian, mixed, diagonal = np.zeros((size, size)), np.zeros(count), np.zeros(size)
    linear, quadratic, depths = weights[LINEAR], weights[QUADRATIC], 0.0
    for c in range(outputs):
        alpha, depth = alphas[c], 0.0
        for i in range(count):
            polynomial = linear * (CONSTANT + dots[i]) + quadratic * dots[i] * dots[i]
            values[c] += alpha[i] * (polynomial + own[i])
            mixed[i] += mix[c] * alpha[i]
            depth += weights[BOWL] * alpha[i] * totals[i]
        depths += mix[c] * depth
        for j in range(size):
            rise = curve = 0.0
            for i in range(count):
                along = (linear + 2.0 * quadratic * dots[i]) * points[j, i]
                rise += alpha[i] * (along + slope[i] * gaps[j, i])
                curve += weights[SEPARABLE] * alpha[i] * squares[j, i]
            values[c] += curve * offset[j] * offset[j] + depth * side[j] * point[j]
            gradients[c, j] += rise + 2.0 * depth * side[j]
            diagonal[j] += 2.0 * mix[c] * curve
            for k in range(size):
                gradients[c, k] += 2.0 * curve * offset[j] * axes[k, j]
    level = 0.0
    for i in range(count):
        level += mixed[i] * slope[i]
    for j in range(size):
        for i in range(count):
            dots[i] = 2.0 * quadratic * mixed[i] * points[j, i]
            own[i] = mixed[i] * bend[i] * gaps[j, i]
        for k in range(j, size):
            total = level * (j == k) + 2.0 * depths * bowl[j, k]
            for i in range(count):
                total += dots[i] * points[k, i] + own[i] * gaps[k, i]
            for i in range(size):
                total += diagonal[i] * axes[j, i] * axes[k, i]
            hessian[j, k] = hessian[k, j] = total
    return values, gradients, hessian
