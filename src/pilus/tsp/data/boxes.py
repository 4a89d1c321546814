"""A tree of boxes around points, which finds the nearest ones in each quadrant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.tsp.data.metric import Index

LEAF = 8
QUADRANTS = 4


class Boxes(NamedTuple):
    """Box 1 holds all `points`, box i the boxes 2i and 2i + 1, and a leaf LEAF points in a row.

    It is quick if points that are close in number are mostly close in space.

    Attributes
    ----------
    low, high
        Each box's corners.
    on_globe
        Whether the points are unit vectors, whose quadrants lie along the ground.
    """

    points: Floats
    low: Floats
    high: Floats
    on_globe: bool


def boxes_of(points: Floats) -> Boxes:
    """The tree of some points, which have three coordinates."""
    starts = np.arange(0, len(points), LEAF)
    leaves = 1 << (len(starts) - 1).bit_length()
    corners = []
    for extreme, empty in (np.minimum, np.inf), (np.maximum, -np.inf):
        corner = np.full((2 * leaves, 3), empty)
        corner[leaves : leaves + len(starts)] = extreme.reduceat(points, starts)
        for level in range(1, leaves.bit_length()):
            first = leaves >> level
            below = corner[2 * first : 4 * first]
            corner[first : 2 * first] = extreme(below[::2], below[1::2])
        corners.append(corner)
    on_globe = bool(np.abs(np.einsum("ij,ij->i", points, points) - 1).max() < 1e-9)
    return Boxes(points, corners[0], corners[1], on_globe and bool(points[:, 2].any()))


@kernel(allocates=False)
def look_around(
    boxes: Boxes, city: int, each: int, found: Array, squares: Floats, stack: Ints
) -> None:
    """Find the nearest other points, and their squared distances, which are infinite if none.

    Each of the first QUADRANTS rows takes `each` from a quadrant, and the last is filled from all.
    """
    points, low, high, on_globe = boxes
    here, leaves, last = points[city], len(low) // 2, found.shape[1] - 1
    for side in range(QUADRANTS + 1):
        for k in range(last + 1):
            squares[side, k] = np.inf
    up = 2
    for axis in range(2 if on_globe else 0):
        up = axis if abs(here[axis]) > abs(here[up]) else up
    u, v = (up + 1) % 3, (up + 2) % 3
    leaf, count = leaves + city // LEAF, 0
    while leaf >> count > 1:
        count += 1
    for level in range(count):
        stack[count - 1 - level] = (leaf >> level) ^ 1
    stack[count], count = leaf, count + 1
    while count:
        count -= 1
        box = stack[count]
        west, east = low[box, u] - here[u], high[box, u] - here[u]
        south, north = low[box, v] - here[v], high[box, v] - here[v]
        reach = squares[QUADRANTS, last]
        for side, touched in enumerate(_quadrants(west, east, south, north)):
            reach = max(reach, squares[side, each - 1] if touched else 0.0)
        if not _gap(boxes, box, here) < reach:
            continue
        if box < leaves:
            nearer = 2 * box + (_gap(boxes, 2 * box + 1, here) < _gap(boxes, 2 * box, here))
            stack[count], stack[count + 1], count = nearer ^ 1, nearer, count + 2
            continue
        for other in range((box - leaves) * LEAF, min((box - leaves + 1) * LEAF, len(points))):
            x, y = points[other, u] - here[u], points[other, v] - here[v]
            square = x * x + y * y + (points[other, up] - here[up]) ** 2
            if square < squares[QUADRANTS, last] and other != city:
                enlist(found[QUADRANTS], squares[QUADRANTS], last, other, square)
            for side, within in enumerate(_quadrants(x, x, y, y)):
                if within & (square < squares[side, each - 1]):
                    enlist(found[side], squares[side], each - 1, other, square)


@kernel(inline=True, allocates=False)
def _quadrants(west: float, east: float, south: float, north: float) -> tuple[bool, ...]:
    """Which quadrants a rectangle touches. Each owns one of the four half axes."""
    return (
        (east > 0) & (north >= 0), (west <= 0) & (north > 0),
        (west < 0) & (south <= 0), (east >= 0) & (south < 0),
    )  # fmt: skip


@kernel(inline=True, allocates=False)
def _gap(boxes: Boxes, box: int, here: Floats) -> float:
    """The squared distance to a box."""
    square = 0.0
    for axis in range(3):
        square += (
            max(boxes.low[box, axis] - here[axis], here[axis] - boxes.high[box, axis], 0.0) ** 2
        )
    return square


@kernel(inline=True, allocates=False)
def enlist(cities: Array, lengths: Floats, at: int, city: Index, length: float) -> None:
    """Put a city into a sorted list, in place of entry `at`."""
    while at and lengths[at - 1] > length:
        cities[at], lengths[at] = cities[at - 1], lengths[at - 1]
        at -= 1
    cities[at], lengths[at] = city, length
