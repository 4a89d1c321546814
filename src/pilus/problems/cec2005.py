"""F1, F2, F3 and F5 of the CEC 2005 suite (Suganthan et al. 2005), all minimised."""

from __future__ import annotations

import math
import os
from pathlib import Path

import numpy as np

from pilus.errors import InputError, check_count, check_memory
from pilus.formats.numbers import read_matrix
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.problems.problem import Compiled, Problem
from pilus.spaces.vectors import Real

_SHIFT_FILES = {
    1: "sphere_func_data.txt",
    2: "schwefel_102_data.txt",
    3: "high_cond_elliptic_rot_data.txt",
    5: "schwefel_206_data.txt",
}


def cec2005(
    function: int, size: int = 10, *, data: str | os.PathLike[str] | None = None, seed: int = 0
) -> Problem:
    """One of the functions 1, 2, 3 and 5, over [-100, 100].

    The shift and matrix are drawn from `seed`, or read from `data`: the folder of the suite's
    official text files.

    Parameters
    ----------
    function, size
        Its number in the suite, and the number of genes.
    data, seed
        Where the shift and the matrix come from.
    """
    if function not in _SHIFT_FILES:
        raise InputError(f"the CEC 2005 function must be 1, 2, 3 or 5, not {function!r}")
    check_count("size", size, 2)
    check_memory(f"a matrix for {size:,} genes", 32 * size * size * (function > 2))
    if data is None:
        shift, matrix = _generate(function, size, seed)
    else:
        shift, matrix = _read(function, size, Path(data))
    if function == 3:  # each row gives one rotated and weighted coordinate
        matrix = matrix.T * 1e3 ** (np.arange(size) / (size - 1))[:, None]
    if function == 5:
        shift[: math.ceil(size / 4)] = -100
        shift[max(3 * size // 4, 1) - 1 :] = 100
    name, bias = f"cec2005-f{function}", -310.0 if function == 5 else -450.0
    constants = int(function), shift, np.ascontiguousarray(matrix), bias
    fitness = Compiled(name, size, _score, constants)
    return Problem(fitness, Real(-100, 100, size), "minimize", name=name, optimum=bias)


def _generate(function: int, size: int, seed: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng([seed, function, size])
    shift, matrix = rng.uniform(-80, 80, size), np.empty((0, 0))
    if function == 3:
        matrix = np.linalg.qr(rng.normal(size=(size, size)))[0]
    while function == 5 and (not len(matrix) or np.linalg.matrix_rank(matrix) < size):
        matrix = rng.integers(-500, 501, (size, size)).astype(np.float64)
    return shift, matrix


def _read(function: int, size: int, folder: Path) -> tuple[Floats, Floats]:
    def corner(name: str, rows: int) -> Floats:
        table = read_matrix(folder / name)
        if len(table) < rows or table.shape[1] < size:
            raise InputError(f"{folder / name} holds too few numbers for {size} genes")
        return table[:rows, :size]

    table = corner(_SHIFT_FILES[function], 1 + size * (function == 5))
    matrix = corner(f"elliptic_M_D{size}.txt", size) if function == 3 else table[1:]
    return table[0].copy(), matrix


@kernel(fastmath={"reassoc", "contract"})
def _score(
    genes: Array, rows: Ints, function: int, shift: Floats, matrix: Floats, bias: float
) -> Floats:
    size = len(shift)
    values, z = np.empty((len(rows), 1)), np.empty(size)
    for i in range(len(rows)):
        genome, total = genes[rows[i]], 0.0
        for k in range(size):
            z[k] = genome[k] - shift[k]
        if function == 1:
            for k in range(size):
                total += z[k] * z[k]
        elif function == 2:
            prefix = 0.0
            for k in range(size):
                prefix += z[k]
                total += prefix * prefix
        else:
            for line in range(size):
                y = 0.0
                for k in range(size):
                    y += matrix[line, k] * z[k]
                total = total + y * y if function == 3 else max(total, abs(y))
        values[i, 0] = total
    for i in range(len(rows)):  # apart, so that reassociation cannot start a sum from the bias
        values[i, 0] += bias
    return values
