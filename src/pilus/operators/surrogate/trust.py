"""The best point of a local model within a radius, the bounds and the modelled constraints."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import kernel
from pilus.operators.cma.covariance import factorise
from pilus.operators.surrogate.local import LocalModel, derivatives

NEWTON_STEPS = 4
BISECTIONS = 7
MARGIN = 1e-3
"""How far inside a modelled constraint a step aims, as a share of its length."""


@kernel
def trust_step(
    model: LocalModel, start: Floats, radius: float, below: Floats, above: Floats
) -> tuple[Floats, Floats]:
    """The point, by sequential quadratic programming; and the Lagrangian's Hessian at the start.

    A point's offsets along the genes' axes must lie between `below` and `above`.
    """
    size, limits = len(start), len(model.alphas) - 1
    point, mix, moved = start.copy(), np.zeros(limits + 1), np.zeros(size)
    normals, room = np.empty((limits + 2 * size, size)), np.empty(limits + 2 * size)
    mix[0], length, first = 1.0, 0.0, np.empty((size, size))
    for iteration in range(NEWTON_STEPS):
        values, gradients, hessian = derivatives(model, point, mix)
        first = hessian if iteration == (limits > 0) else first
        for c in range(limits):
            room[c] = -values[c + 1] - MARGIN * length * _norm(gradients[c + 1])
            for j in range(size):
                normals[c, j] = gradients[c + 1, j]
                room[c] += normals[c, j] * moved[j]
        gradient, most = gradients[0], 0.0
        for j in range(size):
            offset, row = 0.0, limits + 2 * j
            for k in range(size):
                normals[row, k], normals[row + 1, k] = model.axes[k, j], -model.axes[k, j]
                offset += start[k] * model.axes[k, j]
                gradient[j] -= hessian[j, k] * moved[k]
            room[row], room[row + 1] = above[j] - offset, offset - below[j]
            most += _norm(hessian[j])
        steepness = _norm(gradient) / radius + 1e-100
        high = most = most + steepness
        low = shift = 1e-12 * most + 1e-4 * steepness
        found, multipliers = moved, np.zeros(len(room))
        for bisection in range(BISECTIONS + 1):
            sound, step, pulls = _program(hessian, shift, gradient, normals, room)
            if sound and (_norm(step) <= radius or shift == most):
                found, multipliers, high = step, pulls, shift
                if not bisection or _norm(step) > 0.8 * radius:
                    break
            else:
                low = shift
            last = bisection == BISECTIONS - 1 and high == most
            shift = most if last else np.sqrt(low) * np.sqrt(high)
        cut, change = min(1.0, radius / _norm(found)), 0.0
        for j in range(size):
            change += (cut * found[j] - moved[j]) ** 2
            moved[j] = cut * found[j]
            point[j] = start[j] + moved[j]
        for c in range(limits):
            mix[c + 1] = multipliers[c] * (cut == 1.0)
        length = _norm(moved)
        if iteration and change < 1e-3 * length * length:
            break
    return point, first


@kernel(allocates=False, fastmath={"reassoc", "contract"})
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for j in range(len(one)):
        total += one[j] * other[j]
    return total


@kernel(allocates=False)
def _norm(vector: Floats) -> float:
    return float(np.sqrt(_dot(vector, vector)))


@kernel(allocates=False)
def _forward(factor: Floats, given: Floats, solved: Floats) -> None:
    """Solve factor' solved = given, for an upper triangle."""
    for j in range(len(given)):
        total = given[j]
        for k in range(j):
            total -= factor[k, j] * solved[k]
        solved[j] = total / factor[j, j]


@kernel
def _program(
    hessian: Floats, shift: float, gradient: Floats, normals: Floats, room: Floats
) -> tuple[bool, Floats, Floats]:
    """Minimise a shifted quadratic where normals @ step <= room, by a dual active set.

    It gives whether the quadratic is convex, the step and the multipliers.
    """
    size, rows = len(gradient), len(room)
    shifted, factor = hessian.copy(), np.zeros((size, size))
    step, pulls, slope = np.zeros(size), np.zeros(rows), np.zeros(size)
    for j in range(size):
        shifted[j, j] += shift
    if not factorise(shifted, factor):
        return False, step, pulls
    _forward(factor, gradient, slope)
    whitened, pushed, active = np.empty((rows, size)), slope.copy(), np.empty(size + 1, np.int64)
    count = 0
    for _ in range(3 * size + 5):
        _backward(factor, pushed, step)
        worst, most = -1, 1e-9 * _norm(step)
        for row in range(rows):
            beyond = (_dot(normals[row], step) - room[row]) / (_norm(normals[row]) + 1e-300)
            if beyond > most and pulls[row] == 0.0 and _norm(normals[row]) > 0.0:
                worst, most = row, beyond
        if worst < 0 or count > size:
            break
        _forward(factor, normals[worst], whitened[worst])
        active[count] = worst
        count = _balance(whitened, slope, room, pulls, active, count + 1)
        for j in range(size):
            pushed[j] = slope[j]
            for k in range(count):
                pushed[j] += pulls[active[k]] * whitened[active[k], j]
    return True, step, pulls


@kernel(allocates=False)
def _backward(factor: Floats, given: Floats, solved: Floats) -> None:
    """Solve factor solved = -given."""
    for j in range(len(given) - 1, -1, -1):
        total = -given[j]
        for k in range(j + 1, len(given)):
            total -= factor[j, k] * solved[k]
        solved[j] = total / factor[j, j]


@kernel
def _balance(
    whitened: Floats, slope: Floats, room: Floats, pulls: Floats, active: Ints, count: int
) -> int:
    """Set the multipliers that put the step on the active rows, dropping any that would push."""
    while count:
        gram, factor = np.empty((count, count)), np.zeros((count, count))
        given, half, wanted = np.empty(count), np.empty(count), np.empty(count)
        for i in range(count):
            given[i] = _dot(whitened[active[i]], slope) + room[active[i]]
            for k in range(count):
                gram[i, k] = _dot(whitened[active[i]], whitened[active[k]]) * (1 + 1e-12 * (i == k))
        if not factorise(gram, factor):
            pulls[active[count - 1]] = 0.0
            return count - 1
        _forward(factor, given, half)
        _backward(factor, half, wanted)
        share, dropped = 1.0, -1
        for i in range(count):
            held = pulls[active[i]]
            if wanted[i] < 0.0 and held / (held - wanted[i]) < share:
                share, dropped = held / (held - wanted[i]), i
        for i in range(count):
            pulls[active[i]] += share * (wanted[i] - pulls[active[i]])
        if dropped < 0:
            break
        count -= 1
        pulls[active[dropped]], active[dropped] = 0.0, active[count]
    return count
