"""A law's residuals on some rows in float64, and their derivatives by reverse accumulation."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pilus.gp.laws.nodes import (
    ABS,
    ARGUMENT,
    ASIN,
    ATAN,
    COS,
    EXP,
    FIXED,
    FREE,
    INPUT,
    KIND,
    LOG,
    PARENT,
    READ,
    SIN,
    SOURCE,
    STATE,
    SUM,
    TANH,
    TERM,
    VALUE,
)  # fmt: skip
from pilus.numerics.arrays import Floats
from pilus.numerics.jit import kernel
from pilus.numerics.vecmath import fma, sin

LOG_OF_ZERO = -1e30
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_LOG_SERIES = tuple(2 / k for k in range(19, 0, -2))
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52
_U = np.uint64


class Rows(NamedTuple):
    """Data under one model of the noise.

    Attributes
    ----------
    inputs, logs
        The columns as (columns, rows), and their logarithms.
    aims, weights
        A residual is weight * (aim - output), and the sum of their squares is the error.
    knee
        0 for absolute noise. For relative noise, aims and outputs are asinh(y / knee): the
        logarithm, but for a smooth passage through 0.
    """

    inputs: Floats
    logs: Floats
    aims: Floats
    weights: Floats
    knee: float


class Workspace(NamedTuple):
    """Arrays as (nodes, rows), and the residuals.

    Attributes
    ----------
    inner
        A term's product without its coefficient, or the sum within a factor.
    base, logs
        What a factor raises to its power, and the logarithm of that.
    pull
        The weighted output's derivative by the sum within a factor, or by a term's logarithm.
    slopes
        Its derivative by each free number. With a free coefficient, exponents turn about the
        `centres` of their logarithms, which keeps the two apart.
    """

    inner: Floats
    base: Floats
    logs: Floats
    pull: Floats
    slopes: Floats
    centres: Floats
    residuals: Floats


def workspace(nodes: int, rows: int) -> Workspace:
    inner, base, logs, pull, slopes = np.empty((5, nodes, rows))
    return Workspace(inner, base, logs, pull, slopes, np.empty(nodes), np.empty(rows))


@kernel(inline=True)
def exp(x: float) -> float:
    """The exponential within 1e-15, in a form that vectorises."""
    shifted = fma(x, 1 / math.log(2), _ROUNDER)
    turns = shifted - _ROUNDER
    rest = fma(turns, -_LN2_LOW, fma(turns, -_LN2_HIGH, x))
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = fma(series, rest, coefficient)
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -700 else math.inf if x > 700 else series * scale


@kernel(inline=True)
def log(x: float) -> float:
    """The logarithm within 1e-15, in a form that vectorises; LOG_OF_ZERO at 0."""
    word = np.float64(x).view(np.int64)
    turns = (word - 0x3FE6A09E667F3BCD) >> 52
    rest = np.int64(word - (turns << 52)).view(np.float64)
    ratio, series = (rest - 1) / (rest + 1), 0.0
    for coefficient in _LOG_SERIES:
        series = fma(series, ratio * ratio, coefficient)
    value = fma(np.float64(np.int32(turns)), math.log(2), series * ratio)
    return value if 0 < x < math.inf else LOG_OF_ZERO if x == 0 else math.nan


@kernel(inline=True, allocates=False, fastmath={"reassoc", "contract"})
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(_U(len(a))):
        total += a[k] * b[k]
    return total


@kernel(allocates=False)
def _function(kind: int, inner: Floats, base: Floats) -> None:
    count = _U(len(base))
    if kind == EXP:
        for k in range(count):
            base[k] = exp(inner[k])
    elif kind == LOG:
        for k in range(count):
            base[k] = log(inner[k]) if inner[k] else math.nan
    elif kind in (SIN, COS):
        shift = math.pi / 2 if kind == COS else 0.0
        for k in range(count):
            base[k] = sin(inner[k] + shift) if abs(inner[k]) < 1e6 else math.nan
    elif kind == TANH:
        for k in range(count):
            base[k] = 1 - 2 / (exp(2 * inner[k]) + 1)
    elif kind in (ASIN, ATAN):
        for k in range(count):
            base[k] = math.asin(inner[k]) if kind == ASIN else math.atan(inner[k])
    else:
        for k in range(count):
            base[k] = abs(inner[k]) if kind == ABS else inner[k]


@kernel(allocates=False)
def _chain(kind: int, inner: Floats, base: Floats, pull: Floats) -> None:
    """Multiply `pull` by the function's derivative."""
    count = _U(len(base))
    if kind in (SIN, COS):
        shift = math.pi if kind == COS else math.pi / 2
        for k in range(count):
            pull[k] *= sin(inner[k] + shift)
    elif kind == EXP:
        for k in range(count):
            pull[k] *= base[k]
    elif kind > SUM:
        for k in range(count):
            u = inner[k]
            if kind == LOG:
                pull[k] /= u
            elif kind == TANH:
                pull[k] *= 1 - base[k] * base[k]
            elif kind == ABS:
                pull[k] *= 1.0 if u > 0 else -1.0
            else:
                pull[k] /= 1 + u * u if kind == ATAN else np.sqrt(1 - u * u + 1e-30)


@kernel(allocates=False)
def forward(table: Floats, rows: Rows, work: Workspace) -> float:
    """The error, or infinity. A free exponent of a negative base becomes a fixed whole number."""
    count, uses_logs = _U(len(rows.aims)), work.centres
    for i in range(len(table)):
        start, inner = 1.0 if table[i, KIND] == TERM else 0.0, work.inner[i]
        uses_logs[i] = 0
        for k in range(count):
            inner[k] = start
    for i in range(len(table) - 1, 0, -1):
        kind, parent, value = int(table[i, KIND]), int(table[i, PARENT]), table[i, VALUE]
        inner, above, logs, base = work.inner[i], work.inner[parent], work.logs[i], work.base[i]
        if kind == TERM:
            for k in range(count if uses_logs[i] else _U(0)):
                inner[k] *= exp(logs[k])
            for k in range(count):
                above[k] += value * inner[k]
            continue
        if kind == ARGUMENT:
            continue
        source = int(table[i, SOURCE])
        if kind == INPUT:
            base, logs = rows.inputs[source], rows.logs[source]
        else:
            _function(kind, work.inner[source] if kind == READ else inner, base)
        if table[i, STATE] == FREE:
            negative = 0
            for k in range(count):
                negative += base[k] < 0
            if negative:
                table[i, VALUE], table[i, STATE] = np.rint(value), FIXED
                value = table[i, VALUE]
        if table[i, STATE] != FREE and value == np.rint(value) and abs(value) <= 12:
            for _ in range(int(value)):
                for k in range(count):
                    above[k] *= base[k]
            for _ in range(int(-value)):
                for k in range(count):
                    above[k] /= base[k]
            continue
        total = work.logs[parent]
        for k in range(_U(0) if kind == INPUT else count):
            logs[k] = log(base[k])
        for k in range(_U(0) if uses_logs[parent] else count):
            total[k] = 0.0
        uses_logs[parent] = 1
        for k in range(count):
            total[k] += value * logs[k]
    output, pull, residuals = work.inner[0], work.pull[0], work.residuals
    aims, weights = rows.aims, rows.weights
    if rows.knee:
        scale = 1 / rows.knee
        for k in range(count):
            u = output[k] * scale
            root = np.sqrt(u * u + 1)
            size = log(abs(u) + root)
            residuals[k] = weights[k] * (aims[k] - (size if u > 0 else -size))
            pull[k] = weights[k] * scale / root
    else:
        for k in range(count):
            residuals[k], pull[k] = weights[k] * (aims[k] - output[k]), weights[k]
    error = dot(residuals, residuals)
    return error if error < math.inf else math.inf


@kernel(allocates=False)
def backward(table: Floats, rows: Rows, work: Workspace) -> None:
    """After `forward`, fill in the pulls, slopes and centres."""
    count = _U(len(rows.aims))
    for i in range(1, len(table)):
        work.centres[i] = 0.0
        for k in range(count if table[i, KIND] == ARGUMENT else _U(0)):
            work.pull[i, k] = 0.0
    for i in range(1, len(table)):
        kind, parent, value = int(table[i, KIND]), int(table[i, PARENT]), table[i, VALUE]
        pull, above, slope, inner = work.pull[i], work.pull[parent], work.slopes[i], work.inner[i]
        source, base = int(table[i, SOURCE]), work.base[i]
        if kind == TERM:
            for k in range(count):
                slope[k] = above[k] * inner[k]
            for k in range(count):
                pull[k] = slope[k] * value
            continue
        if table[i, STATE] == FREE:
            logs, centre = rows.logs[source] if kind == INPUT else work.logs[i], 0.0
            if table[parent, STATE] == FREE:
                for k in range(count):
                    slope[k] = above[k] * above[k]
                centre = dot(slope, logs) / (dot(above, above) + 1e-300)
            work.centres[i] = centre
            for k in range(count):
                slope[k] = above[k] * (logs[k] - centre)
        if kind in (INPUT, ARGUMENT):
            continue
        for k in range(count):
            pull[k] = above[k] * value / base[k] if base[k] else 0.0
        _chain(kind, inner, base, pull)
        for k in range(count if kind == READ else _U(0)):
            work.pull[source, k] += pull[k]
