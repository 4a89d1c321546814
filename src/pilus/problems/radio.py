"""An AM radio's tuning circuit and box. The model is our own: the PETRI authors' is lost to us."""

from __future__ import annotations

import math

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.problems.problem import Compiled, Problem
from pilus.spaces.vectors import Real

_BAND_KHZ = 530.0, 1700.0


def radio() -> Problem:
    """Maximise how well a coil and capacitor cover the AM band, times how well the box fits.

    This is Pilus's own model, not that of Perales-Gravan and Lahoz-Beltra (2008). The genes are
    the coil's turns, radius (mm) and pitch (mm), the least and greatest capacitance (pF), and
    the box's three sides (mm). The best score is 1.
    """
    space = Real([20, 10, 0.3, 10, 200, 50, 50, 50], [200, 50, 1.5, 50, 500, 300, 300, 300])
    name = "radio (our own model)"
    return Problem(Compiled("radio", 8, _score), space, "maximize", name=name, optimum=1.0)


@kernel(inline=True)
def _fit(side: float, need: float) -> float:
    return min(side, need) / max(side, need)


@kernel
def _score(genes: Array, rows: Ints) -> Floats:
    scores = np.empty((len(rows), 1))
    for i in range(len(rows)):
        x = genes[rows[i]]
        turns, radius, length = x[0], x[1], x[0] * x[2]
        microhenry = (radius * turns) ** 2 / (228.6 * radius + 254.0 * length)  # Wheeler
        top = 1e6 / (2.0 * math.pi * math.sqrt(microhenry * x[3]))
        bottom = 1e6 / (2.0 * math.pi * math.sqrt(microhenry * x[4]))
        shared = max(min(top, _BAND_KHZ[1]) - max(bottom, _BAND_KHZ[0]), 0.0)
        band = shared / (top - bottom + _BAND_KHZ[1] - _BAND_KHZ[0] - shared)
        across = 2.0 * radius + 20.0
        scores[i, 0] = band * _fit(x[5], length + 40.0) * _fit(x[6], across) * _fit(x[7], across)
    return scores
