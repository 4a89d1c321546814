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
DIRECTED = len(KINDS)
"""A one-way matrix. City i is two sites: 2i, where a tour arrives, and 2i + 1, where it leaves."""
EARTH_KM = 6371.0088
NOISE = 1e-14
"""A gain below this share of the lengths that made it may be a rounding error."""
NONE = -1

Index: TypeAlias = int | np.integer[Any]
"""Kernels cast an index to unsigned where that spares Numba's test for a negative one."""


class Metric(NamedTuple):
    """The *sites* that a tour joins, as the kernels see them.

    An open path is a tour through one more site, the gate, which lies at no distance from any
    other. A site may be tied to one other. That edge has length -inf, so that no move gains by
    removing it.

    Attributes
    ----------
    table
        The matrix; or three numbers a site: its coordinates, its unit vector on the globe, or for
        GEO its latitude and longitude in radians.
    gate
        The number of other sites, which is also the gate's own number.
    partner
        The site that each is tied to, or NONE. It is empty if there are no ties.
    offset
        What every tour's length holds beside its edges. No tour is shorter.
    """

    kind: int
    table: Floats
    gate: int
    partner: Array = np.empty(0, np.int32)
    offset: float = 0.0


def metric_of(kind: str, values: Floats) -> Metric:
    """The metric of a matrix, of points, or of latitudes and longitudes."""
    code = KINDS.index(kind)
    if code == GEO:  # with TSPLIB's own value of pi
        values = 3.141592 * geo_degrees(values) / 180.0
    elif code == GREAT_CIRCLE:
        values = unit_vectors(*np.radians(values).T)
    if code != MATRIX:
        values = np.pad(values, [(0, 0), (0, 3 - values.shape[1])])
    return Metric(code, np.require(values, np.float64, ["C", "W"]), len(values))


def geo_degrees(values: Floats) -> Floats:
    """Degrees from TSPLIB's GEO, whose two decimals are minutes."""
    whole = np.trunc(values)
    return np.asarray(whole + 5.0 * (values - whole) / 3.0)


def unit_vectors(latitude: Floats, longitude: Floats) -> Floats:
    """Points on the unit sphere, from radians."""
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


@kernel(inline=True, allocates=False)
def distance(metric: Metric, one: Index, other: Index) -> float:
    """The length of an edge."""
    kind, table = metric.kind, metric.table
    a, b = np.uint32(min(one, other)), np.uint32(max(one, other))
    if len(metric.partner) and metric.partner[a] == b:
        return -math.inf
    if b == metric.gate:
        return 0.0
    if kind == DIRECTED:
        leaving, arriving = (a, b) if a & 1 else (b, a)
        return float(table[leaving >> 1, arriving >> 1]) if (a ^ b) & 1 else math.inf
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
    """The length of a closed tour that keeps the ties."""
    total, last = metric.offset, order[len(order) - 1]
    for site in order:
        total += max(distance(metric, last, site), 0.0) if site != last else 0.0
        last = site
    return total


@kernel(inline=True, allocates=False)
def partner_of(metric: Metric, site: Index) -> int:
    """The site that one is tied to, or NONE."""
    return int(np.int64(metric.partner[site])) if len(metric.partner) else NONE


@kernel
def distances(metric: Metric, ones: Ints, others: Ints) -> Floats:
    """The lengths of some edges."""
    lengths = np.zeros(len(ones))
    for i in range(len(ones)):
        if ones[i] != others[i]:
            lengths[i] = distance(metric, ones[i], others[i])
    return lengths
