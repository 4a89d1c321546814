"""`pilus.tsp.solve` and `pilus.tsp.length`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from pilus.api.run import run_plan, settings_of
from pilus.engine.runner import Timing
from pilus.errors import InputError
from pilus.formats import tsplib
from pilus.formats.text import read_text
from pilus.numerics.arrays import Ints
from pilus.numerics.jit import clock
from pilus.options import front_door
from pilus.tsp.checks import check_reachable, check_route, refuse_degrees, with_fixed_edges
from pilus.tsp.options import TourOptions
from pilus.tsp.plan import REVISIONS, Stages
from pilus.tsp.reading.source import cities_of
from pilus.tsp.result import TourResult, legs_of, total
from pilus.tsp.search.space import Routes, checked_tour

WRITING_SECONDS = 4.5e-6
"""For each city, over the files that every result has."""
MAP_SECONDS = 5e-6


@front_door(TourOptions)
def solve(options: TourOptions) -> TourResult:
    """Find a shortest closed tour, or open path, through some cities.

    Returns
    -------
    TourResult
        The order of visit, as indices in `tour` and as names in `stops`, and its `length`.

    Examples
    --------
    >>> result = pilus.tsp.solve([[0, 0], [3, 4], [3, 0], [0, 4]], seed=1)
    >>> result.tour.tolist(), result.length
    ([0, 2, 1, 3], 14.0)
    """
    start, end, open_path = options.start, options.end, options.open_path
    cities = cities_of(
        options.data, options.metric, options.columns, options.names, options, options.annotation
    )
    cities = with_fixed_edges(cities, options.fixed_edges)
    refuse_degrees(cities, options)
    began = clock()
    first = None if start is None else cities.find("start", start)
    last = None if end is None else cities.find("end", end)
    closed = first == last and (first is not None or not open_path)
    if closed and open_path:
        raise InputError("an open path cannot end at its start; leave one of the two out")
    check_reachable(cities, closed, first, last)
    tour = None if options.initial is None else _tour(options.initial, len(cities))
    space = Routes.of(cities, closed, first, last)
    plan = Stages(cities, space, options, None if tour is None else space.encode([tour]))
    settings = settings_of(
        options, REVISIONS[options.algorithm], cities=cities.values, closed=closed, start=first,
        end=last, metric=cities.rounding or cities.metric, initial=tour, fixed_edges=cities.fixed,
    )  # fmt: skip
    timing = Timing(
        began, (WRITING_SECONDS + MAP_SECONDS * (cities.degrees is not None)) * len(cities)
    )
    found = run_plan(plan, settings, options, plan.usual_stops, timing)
    best = plan.tour(found.state, found.best)
    legs = legs_of(cities, best, closed)
    check_route(cities, best, legs)
    return TourResult.of(
        found, best=best, fitness=total(legs), cities=cities, closed=closed, legs=legs
    )


def length(
    data: Any,
    tour: Any,
    *,
    metric: str | None = None,
    columns: Sequence[str] | None = None,
    annotation: str | None = None,
    open_path: bool = False,
) -> float:
    """Measure a tour, given as indices from 0 or as a TSPLIB tour file.

    Parameters
    ----------
    data, metric, columns, annotation
        As for `solve`.
    tour
        The cities in the order of visit.
    open_path
        Leave out the leg from the last city back to the first.

    Returns
    -------
    float
        The length; an integer for TSPLIB's metrics and for a matrix of integers.
    """
    cities = cities_of(data, metric, columns, annotation=annotation)
    return total(legs_of(cities, _tour(tour, len(cities)), not open_path))


def _tour(tour: Any, count: int) -> Ints:
    if not isinstance(tour, str | os.PathLike):
        return checked_tour(tour, count)
    found = tsplib.parse_tour(read_text(tour, tsplib.MAX_CHARACTERS), os.fspath(tour))
    if len(found) != count:
        raise InputError(f"{tour} is a tour of {len(found):,} cities, and there are {count:,}")
    return found
