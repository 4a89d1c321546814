"""Problems of several objectives: ZDT1 to 3 (Zitzler et al. 2000) and DTLZ2 (Deb et al. 2002)."""

from __future__ import annotations

import math

import numpy as np

from pilus.errors import InputError, check_count
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.problems.problem import Compiled, Problem
from pilus.spaces.vectors import Real


def zdt(function: int, size: int = 30) -> Problem:
    """Minimise two objectives over [0, 1]. Front 1 is convex, 2 concave and 3 in five parts.

    Parameters
    ----------
    function, size
        1, 2 or 3; and the number of genes.
    """
    if function not in (1, 2, 3):
        raise InputError(f"the ZDT function must be 1, 2 or 3, not {function!r}")
    check_count("size", size, 2)
    return _problem(Compiled(f"zdt{function}", size, _zdt, (int(function),)), 2)


def dtlz2(size: int = 12, objectives: int = 3) -> Problem:
    """Minimise objectives over [0, 1] whose front is a part of the unit sphere.

    Parameters
    ----------
    size, objectives
        The numbers of genes and of objectives.
    """
    check_count("objectives", objectives, 2)
    check_count("size", size, objectives)
    return _problem(Compiled("dtlz2", size, _dtlz2, (int(objectives),)), objectives)


def _problem(fitness: Compiled, objectives: int) -> Problem:
    space, direction = Real(0, 1, fitness.size), ("minimize",) * objectives
    return Problem(fitness, space, direction, name=fitness.name, reference=(1.1,) * objectives)


@kernel
def _zdt(genes: Array, rows: Ints, function: int) -> Floats:
    size = genes.shape[1]
    values = np.empty((len(rows), 2))
    for i in range(len(rows)):
        genome, total = genes[rows[i]], 0.0
        for k in range(1, size):
            total += genome[k]
        first, distance = genome[0], 1.0 + 9.0 * total / (size - 1)
        ratio = first / distance
        shape = ratio * ratio if function == 2 else math.sqrt(ratio)
        if function == 3:
            shape += ratio * math.sin(10.0 * math.pi * first)
        values[i, 0], values[i, 1] = first, distance * (1.0 - shape)
    return values


@kernel
def _dtlz2(genes: Array, rows: Ints, objectives: int) -> Floats:
    values = np.empty((len(rows), objectives))
    for i in range(len(rows)):
        genome, radius = genes[rows[i]], 1.0
        for k in range(objectives - 1, len(genome)):
            radius += (genome[k] - 0.5) ** 2
        for k in range(objectives - 1):
            values[i, objectives - 1 - k] = radius * math.sin(0.5 * math.pi * genome[k])
            radius *= math.cos(0.5 * math.pi * genome[k])
        values[i, 0] = radius
    return values
