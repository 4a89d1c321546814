"""The distance between two cities under each rule, and the length of a tour."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

# TSPLIB's rules keep their own names, and give whole numbers.
KINDS = "euclidean", "EUC_2D", "CEIL_2D", "ATT", "matrix", "GEO", "great-circle"
EUCLIDEAN, EUC_2D, CEIL_2D, ATT, MATRIX, GEO, GREAT_CIRCLE = range(len(KINDS))
EARTH_KM = 6371.0088
NOISE = 1e-14
"""A gain below this share of the lengths that made it may be a rounding error."""
NONE = -1

Index: TypeAlias = int | np.integer[Any]
"""Kernels cast an index to unsigned where that spares Numba's test for a negative one."""


class Metric(NamedTuple):
    """Cities as the kernels see them.

    An open path is a tour through one more city, the gate, which lies at no distance from any
    other. Its edge to a fixed end has length -inf, so that no move gains by removing it.

    Attributes
    ----------
    table
        The matrix; or three numbers a city: its coordinates, its unit vector on the globe, or for
        GEO its latitude and longitude in radians.
    gate
        The number of real cities, which is also the gate's own number.
    start, end
        The fixed ends, or NONE.
    """

    kind: int
    table: Floats
    gate: int
    start: int = NONE
    end: int = NONE


def metric_of(kind: str, values: Floats) -> Metric:
    """The metric of a matrix, of points, or of latitudes and longitudes."""
    code = KINDS.index(kind)
    if code == GEO:  # degrees and minutes, with TSPLIB's own value of pi
        degrees = np.trunc(values)
        values = 3.141592 * (degrees + 5.0 * (values - degrees) / 3.0) / 180.0
    elif code == GREAT_CIRCLE:
        values = unit_vectors(*np.radians(values).T)
    if code != MATRIX:
        values = np.pad(values, [(0, 0), (0, 3 - values.shape[1])])
    return Metric(code, np.require(values, np.float64, ["C", "W"]), len(values))


def unit_vectors(latitude: Floats, longitude: Floats) -> Floats:
    """Points on the unit sphere, from radians."""
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


@kernel(inline=True, allocates=False)
def distance(metric: Metric, one: Index, other: Index) -> float:
    """The length of an edge."""
    kind, table = metric.kind, metric.table
    a, b = np.uint32(min(one, other)), np.uint32(max(one, other))
    if b == metric.gate:
        return -math.inf if a == metric.start or a == metric.end else 0.0
    if kind == MATRIX:
        return float(table[a, b])
    if kind == GEO:
        return _geo(table[a, 0], table[a, 1], table[b, 0], table[b, 1])
    x, y, z = table[a, 0] - table[b, 0], table[a, 1] - table[b, 1], table[a, 2] - table[b, 2]
    square = x * x + y * y + z * z
    if kind == ATT:
        square /= 10.0
    root = math.sqrt(square)
    if kind == EUCLIDEAN:
        return root
    if kind == GREAT_CIRCLE:
        return 2.0 * EARTH_KM * math.asin(min(0.5 * root, 1.0))
    return float(np.floor(root + 0.5) if kind == EUC_2D else np.ceil(root))


@kernel
def _geo(north: float, east: float, other_north: float, other_east: float) -> float:
    across = math.cos(east - other_east)
    cosine = (1.0 + across) * math.cos(north - other_north)
    cosine -= (1.0 - across) * math.cos(north + other_north)
    return float(np.floor(6378.388 * math.acos(max(-1.0, min(0.5 * cosine, 1.0))) + 1.0))


@kernel(allocates=False)
def tour_length(metric: Metric, order: Array) -> float:
    """The length of a closed tour; infinite if a fixed end is not next to the gate."""
    missing = (metric.start != NONE) + (metric.end != NONE)
    total, last = 0.0, order[len(order) - 1]
    for city in order:
        leg = distance(metric, last, city) if city != last else 0.0
        missing -= leg < 0.0
        total += max(leg, 0.0)
        last = city
    return total if missing <= 0 else math.inf


@kernel
def distances(metric: Metric, ones: Ints, others: Ints) -> Floats:
    """The lengths of some edges."""
    lengths = np.zeros(len(ones))
    for i in range(len(ones)):
        if ones[i] != others[i]:
            lengths[i] = distance(metric, ones[i], others[i])
    return lengths
