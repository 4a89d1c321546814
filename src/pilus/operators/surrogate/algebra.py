"""What the Gaussian processes share: LAPACK on one thread, and the scale that values are put on."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from pilus.numerics.arrays import Floats
from pilus.numerics.jit import kernel

WARPS = 3


@cache
def lapack() -> Any:
    """SciPy's LAPACK, imported on first use."""
    from scipy.linalg import lapack

    return lapack


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    lapack()
    return ThreadpoolController().select(user_api="blas").lib_controllers


class OneThread:
    """Holds BLAS to one thread, so that its sums have one order."""

    def __enter__(self) -> None:
        self._held = [(blas, count) for blas in _blas() if (count := blas.num_threads) != 1]
        for blas, _ in self._held:
            blas.set_num_threads(1)

    def __exit__(self, *error: object) -> None:
        for blas, count in self._held:
            blas.set_num_threads(count)


def factorised(gram: Floats) -> Floats:
    """The lower Cholesky factor, with as much added to the diagonal as rounding calls for."""
    jitter = 1e-13
    while True:
        factor, failed = lapack().dpotrf(gram.T, lower=1)
        if not failed or jitter > 1:
            return np.asarray(factor)
        gram = gram + np.diag(jitter * gram.diagonal())
        jitter *= 100


def inverse_from(factor: Floats) -> Floats:
    """The inverse of the matrix that has this lower Cholesky factor."""
    half = lapack().dtrtri(factor, lower=1)[0]
    return np.asarray(half.T @ half)


@kernel
def warped(scores: Floats, ordered: Floats) -> tuple[Floats, Floats]:
    """Scores from 0 to 1 as they are, as roots and as logarithms; and each one's log Jacobian.

    `ordered` is the scores sorted. A failure counts as the worst of the others.
    """
    count = finite = len(scores)
    while finite > 1 and not ordered[finite - 1] < 1e300:
        finite -= 1
    least, most = max(min(ordered[0], 1e300), -1e300), max(min(ordered[finite - 1], 1e300), -1e300)
    span = most - least if most > least else 1.0
    offset = max((max(ordered[finite // 5], least) - least) / span, 1e-12) if most > least else 1.0
    root, log = np.sqrt(1 + offset) - np.sqrt(offset), np.log1p(1 / offset)
    values, slopes = np.empty((WARPS, count)), np.zeros(WARPS)
    for i in range(count):
        share = (max(scores[i], least) - least) / span if scores[i] <= most else 1.0
        values[0, i] = share
        values[1, i] = (np.sqrt(share + offset) - np.sqrt(offset)) / root
        values[2, i] = np.log1p(share / offset) / log
        logarithm = values[2, i] * log + np.log(offset)
        slopes[1] -= 0.5 * logarithm + np.log(2 * root)
        slopes[2] -= logarithm + np.log(log)
    return values, slopes


def scaled(constraints: Floats) -> Floats:
    """Each constraint over its largest size, a row for each; an unknown one counts as missed."""
    known = np.isfinite(constraints)
    sizes = np.abs(np.where(known, constraints, 0.0)).max(axis=0)
    return np.where(known, constraints / np.where(sizes > 0, sizes, 1.0), 0.5).T
