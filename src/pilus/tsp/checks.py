"""Checks of a problem that look beyond the form of its input."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pilus.engine.storage.checkpoint import FILE_NAME
from pilus.errors import InputError
from pilus.numerics.arrays import Floats, Ints
from pilus.tsp.data.cities import Cities, checked
from pilus.tsp.data.neighbours import NeighbourFinder
from pilus.tsp.options import TourOptions
from pilus.tsp.search.methods import Layout, evolved
from pilus.tsp.search.space import Routes

SAMPLE, SAMPLE_POPULATION = 200, 100
NOTICEABLE = 5e-4
"""The share by which a route must be longer to count as another."""


def with_fixed_edges(cities: Cities, edges: Sequence[Sequence[int | str]] | None) -> Cities:
    """The cities with their file's fixed edges and the user's, each once."""
    fixed = list(cities.fixed)
    for edge in () if edges is None else edges:
        if isinstance(edge, str) or np.shape(edge) != (2,):
            raise InputError(f"fixed_edges must be pairs of cities, and {edge!r} is none")
        fixed.append((cities.find("fixed_edges", edge[0]), cities.find("fixed_edges", edge[1])))
    for a, b in fixed:
        if a == b or (cities.metric == "matrix" and cities.values[a, b] == math.inf):
            fault = "joins a city to itself" if a == b else "is forbidden"
            raise InputError(f"the fixed edge from {cities.names[a]} to {cities.names[b]} {fault}")
    if not cities.one_way:
        fixed = [(min(edge), max(edge)) for edge in fixed]
    return replace(cities, fixed=tuple(sorted(set(fixed))))


def check_reachable(cities: Cities, closed: bool, start: int | None, end: int | None) -> None:
    """Refuse a matrix in which a city lacks a way in or out that the route needs."""
    if cities.metric != "matrix" or len(cities) < 2:
        return
    allowed = np.isfinite(cities.values)
    for axis, way, spared in (0, "to", start), (1, "from", end):
        cut_off = np.flatnonzero(allowed.sum(axis) == 1).tolist()
        if not closed:
            cut_off = cut_off[1:] if spared is None else [c for c in cut_off if c != spared]
        for city in cut_off[:1]:
            raise InputError(
                f"every edge {way} {cities.names[city]} is empty or infinite, and so forbidden; "
                "fill in its distances or remove the city"
            )


def check_route(cities: Cities, tour: Ints, legs: list[float]) -> None:
    """Refuse a route that takes a forbidden edge, and say if TSPLIB would measure it otherwise."""
    if math.inf in legs:
        at = legs.index(math.inf)
        a, b = (cities.names[tour[place % len(tour)]] for place in (at, at + 1))
        raise InputError(
            f"no route was found that avoids the forbidden edges: the best needs "
            f"{legs.count(math.inf)}, such as {a} to {b}. Allow more edges, or search for longer"
        )
    if cities.rounding:
        rounded = replace(cities, metric=cities.rounding).distances(tour, np.roll(tour, -1))
        warnings.warn(
            f"the points lie so close that TSPLIB's {cities.rounding} rounds their distances flat, "
            f"and gives this route the length {rounded[: len(legs)].sum():.0f}. It is the shortest "
            f"found by straight lines; for the rounded ones give --metric {cities.rounding}",
            RuntimeWarning, stacklevel=4,
        )  # fmt: skip


def refuse_degrees(cities: Cities, options: TourOptions) -> None:
    """Stop at a table's x and y if they look like degrees, and the route depends on that.

    A run that is resumed has had its answer.
    """
    data, stored = options.data, Path(options.checkpoint or os.devnull)
    is_path = isinstance(data, str | os.PathLike)
    headed = is_path or any(isinstance(name, str) for name in getattr(data, "columns", ()))
    planar = cities.metric == "euclidean" and not options.metric and not cities.rounding
    if not (headed and planar) or stored.is_file() or (stored / FILE_NAME).is_file():
        return
    points = cities.values[:: -(-len(cities) // SAMPLE), :2]
    if len(points) < 4 or not _small_and_far(points):
        return
    planar_tour = _shortest(checked(points, "euclidean", lambda *_: ""), None)
    for degrees in points[:, ::-1], points:
        if (np.abs(degrees) <= (90, 180)).all():
            globe = checked(degrees.copy(), "great-circle", lambda *_: "")
            tours = planar_tour, _shortest(globe, planar_tour)
            flat, true = (globe.distances(tour, np.roll(tour, -1)).sum() for tour in tours)
            if flat > true * (1 + NOTICEABLE):
                raise InputError(
                    f"{data if is_path else 'the DataFrame'}: the coordinates look like degrees, "
                    f"and taken as a plane they give a route {flat / true - 1:.1%} longer on the "
                    "globe. Give --metric great-circle if x is the longitude and y the latitude, "
                    "or head the columns with those words. For a plane give --metric euclidean"
                )


def _small_and_far(points: Floats) -> bool:
    """Whether points have many decimals, and form a patch that is far from the origin."""
    low, high = points.min(axis=0), points.max(axis=0)
    gap, span = np.hypot(*np.clip(0, low, high)), (high - low).max()
    # Over ten decimals are more often random numbers than measured places.
    computed = (points.round(10) != points).mean() > 0.5
    return bool((points.round(3) != points).mean() > 0.5 and gap > span * (3 if computed else 1))


def _shortest(cities: Cities, initial: Ints | None) -> Ints:
    space = Routes.of(cities, True, None, None)
    space = replace(space, near=NeighbourFinder(space.metric, space.size).whole())
    genes = None if initial is None else space.encode([initial])
    return space.decode(evolved(space, Layout(SAMPLE_POPULATION), genes, 0), 0)
