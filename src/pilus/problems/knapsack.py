"""The 0/1 knapsack, with the penalty of PETRI's paper."""

from __future__ import annotations

import os

import numpy as np

from pilus.errors import InputError, check_count
from pilus.formats.numbers import read_knapsacks
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.problems.problem import Compiled, Problem
from pilus.spaces.vectors import Bits


def knapsack(
    size: int = 100, *, data: str | os.PathLike[str] | None = None, sack: int = 1, seed: int = 0
) -> Problem:
    """Maximise the value packed. An overfull sack scores its capacity less its weight.

    `data` is a file in Zitzler's or Pisinger's layout, of which sack number `sack` is taken.
    Without it, `size` items are drawn from `seed` as Zitzler's are: values and weights from 10
    to 100, and room for half the weight.

    Parameters
    ----------
    size, seed
        The number of generated items, and their seed.
    data, sack
        A file of items, and which of its sacks to take, from 1.
    """
    check_count("sack", sack)
    if data is None:
        space = Bits(size)
        values, weights = np.random.default_rng([seed, size]).integers(10, 101, (2, size)) * 1.0
        capacity = float(weights.sum() / 2)
    else:
        sacks = read_knapsacks(data)
        if sack > len(sacks):
            raise InputError(f"{data} holds {len(sacks)} knapsack(s), so there is no sack {sack}")
        values, weights, capacity = sacks[sack - 1]
        space = Bits(len(values))
    fitness = Compiled("knapsack", space.size, _score, (values, weights, capacity))
    return Problem(fitness, space, "maximize", name="knapsack")


@kernel(fastmath={"reassoc", "contract"})
def _score(genes: Array, rows: Ints, values: Floats, weights: Floats, capacity: float) -> Floats:
    scores = np.empty((len(rows), 1))
    for i in range(len(rows)):
        genome, value, weight = genes[rows[i]], 0.0, 0.0
        for k in range(len(values)):
            value += genome[k] * values[k]
            weight += genome[k] * weights[k]
        scores[i, 0] = value if weight <= capacity else capacity - weight
    return scores
