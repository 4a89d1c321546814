"""Michalewicz's, Rastrigin's and Rosenbrock's functions."""

from __future__ import annotations

import math

import numpy as np

from pilus.errors import check_count
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.vecmath import fma, sin, sin_near_zero
from pilus.problems.problem import Compiled, Problem
from pilus.spaces.vectors import Real

_MICHALEWICZ, _RASTRIGIN, _ROSENBROCK = range(3)
_BLOCK = 1024
_MICHALEWICZ_OPTIMA = {2: 1.8013034101, 5: 4.6876581791, 10: 9.6601517156}


def michalewicz(size: int = 10) -> Problem:
    """Maximise the sum of sin(x_i) sin(i x_i^2 / pi)^20 over [0, pi].

    Parameters
    ----------
    size
        The number of genes.
    """
    space = Real(0, math.pi, size)
    weights = np.tile(np.arange(1, size + 1) / math.pi, max(1, _BLOCK // size))
    fitness = Compiled("michalewicz", size, _sum_terms, (_MICHALEWICZ, weights))
    optimum = _MICHALEWICZ_OPTIMA.get(size)
    return Problem(fitness, space, "maximize", name="michalewicz", optimum=optimum)


def rastrigin(size: int = 10) -> Problem:
    """Minimise the sum of x^2 + 10 - 10 cos(2 pi x) over [-5.12, 5.12].

    Parameters
    ----------
    size
        The number of genes.
    """
    space = Real(-5.12, 5.12, size)
    fitness = Compiled("rastrigin", size, _sum_terms, (_RASTRIGIN, np.empty(0)))
    return Problem(fitness, space, "minimize", name="rastrigin", optimum=0.0)


def rosenbrock(size: int = 10) -> Problem:
    """Minimise the sum of 100 (x_{i+1} - x_i^2)^2 + (1 - x_i)^2 over [-5, 10].

    Parameters
    ----------
    size
        The number of genes.
    """
    check_count("size", size, 2)
    fitness = Compiled("rosenbrock", size, _sum_terms, (_ROSENBROCK, np.empty(0)))
    return Problem(fitness, Real(-5, 10, size), "minimize", name="rosenbrock", optimum=0.0)


@kernel
def _sum_terms(genes: Array, rows: Ints, function: int, weights: Floats) -> Floats:
    """Lay short genomes end to end, so that the terms fill whole vectors at any length."""
    size = genes.shape[1]
    together = max(1, min(_BLOCK // size, len(rows)))
    block, terms = np.empty(together * size), np.empty(together * size)
    values = np.empty((len(rows), 1))
    for first in range(0, len(rows), together):
        count = min(together, len(rows) - first)
        for i in range(count):
            genome, place = genes[rows[first + i]], block[i * size :]
            for locus in range(size):
                place[locus] = genome[locus]
        if function == _MICHALEWICZ:
            for k in range(count * size):
                x = block[k]
                steep = sin(weights[k] * x * x)
                fourth = (steep * steep) * (steep * steep)
                terms[k] = sin(x) * ((fourth * fourth) * (fourth * fourth) * fourth)
        elif function == _RASTRIGIN:
            for k in range(count * size):
                x = block[k]
                half_wave = sin_near_zero(math.pi * (x - np.rint(x)))
                terms[k] = fma(20.0 * half_wave, half_wave, x * x)
        else:
            following = block[1:]
            for k in range(count * size - 1):
                x = block[k]
                terms[k] = 100.0 * (following[k] - x * x) ** 2 + (1.0 - x) ** 2
        used = size - (function == _ROSENBROCK)
        for i in range(count):
            values[first + i, 0] = _total(terms[i * size : i * size + used])
    return values


@kernel(inline=True, fastmath={"reassoc"})
def _total(terms: Floats) -> float:
    total = 0.0
    for k in range(len(terms)):
        total += terms[k]
    return total
