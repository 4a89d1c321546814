"""`pilus.tsp.solve` and `pilus.tsp.length`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Unpack

from pilus.api.run import RunOptions, run_plan, stops_of
from pilus.engine.stops import Stops
from pilus.errors import InputError, check_count, check_option
from pilus.formats import tsplib
from pilus.formats.text import read_text
from pilus.numerics.arrays import Ints
from pilus.tsp import methods
from pilus.tsp.cities import cities_of
from pilus.tsp.result import TourResult, legs_of, total
from pilus.tsp.space import Tours, checked_tour


def solve(
    data: Any,
    *,
    metric: str | None = None,
    columns: Sequence[str] | None = None,
    names: str | Sequence[str] | None = None,
    start: int | str | None = None,
    end: int | str | None = None,
    open_path: bool = False,
    initial: Any = None,
    algorithm: str = "eax",
    population: int | None = None,
    offspring: int | None = None,
    dishes: int = 1,
    transfer: bool = False,
    **options: Unpack[RunOptions],
) -> TourResult:
    """Find a shortest closed tour, or open path, through some cities.

    Parameters
    ----------
    data
        Rows of 2 or 3 coordinates, a symmetric matrix, a DataFrame, or the path of a TSPLIB file
        or a table. A square array of 2 or 3 rows is a matrix only if its diagonal is zero.
    metric
        "euclidean", "great-circle" (kilometres, from latitude and longitude in degrees),
        "matrix", or TSPLIB's rounded "EUC_2D", "CEIL_2D", "ATT" and "GEO". By default the data
        decides.
    columns
        A table's columns of coordinates, where their names do not tell.
    names
        The cities' names, or a table's column of them. By default their numbers from 1.
    start, end
        A city's name, or its index from 0. Either makes the route an open path; the same city
        for both makes it a closed tour from there.
    open_path
        An open path with both ends free.
    initial
        A tour to start from, as indices or a TSPLIB tour file.
    algorithm
        "eax", or "plain" for a GA with order crossover and swaps.
    population, offspring
        The members of each dish, and the children of each pair (for "plain", of a generation).
        By default "eax" shares some 350 members among the dishes, or what `max_time` allows.
    dishes, transfer
        Separate populations, which workers run side by side; and whether they exchange paths.
    """
    check_option("algorithm", algorithm, ("eax", "plain"))
    check_count("dishes", dishes)
    if transfer and dishes < 2:
        raise InputError("transfer needs 2 dishes or more")
    for name, value, least in ("population", population, 2), ("offspring", offspring, 1):
        if value is not None:
            check_count(name, value, least)
    seconds = stops_of(options, None).max_time
    cities = cities_of(data, metric, columns, names)
    first = None if start is None else cities.find("start", start)
    last = None if end is None else cities.find("end", end)
    closed = first == last and (first is not None or not open_path)
    if closed and open_path:
        raise InputError("an open path cannot end at its start; leave one of the two out")
    tour = None if initial is None else _tour(initial, len(cities))
    space = Tours.of(cities, closed, first, last)
    # A population that was sized to the time is no setting, so a run resumes with more time.
    settings = {
        "cities": cities.values, "metric": cities.metric, "closed": closed, "start": first,
        "end": last, "initial": tour, "algorithm": algorithm, "population": population,
        "offspring": offspring, "dishes": dishes, "transfer": transfer,
    }  # fmt: skip
    if algorithm == "plain":
        build, usual = methods.plain, Stops(max_generations=methods.PLAIN_GENERATIONS)
        size = population or methods.PLAIN_POPULATION
        children = offspring or size
    else:
        build, usual = methods.edge_assembly, None
        size = population or methods.population_for(space.size, dishes, seconds)
        children = offspring or methods.OFFSPRING
    given = None if tour is None else space.encode([tour])
    search = build(space, int(size), dishes, int(children), transfer, given)
    found = run_plan(search, settings, options, usual)
    legs = legs_of(cities, found.best, closed)
    return TourResult.of(found, fitness=total(legs), cities=cities, closed=closed, legs=legs)


def length(
    data: Any,
    tour: Any,
    *,
    metric: str | None = None,
    columns: Sequence[str] | None = None,
    open_path: bool = False,
) -> float:
    """The length of a tour, given as indices from 0 or a TSPLIB tour file; see `solve`."""
    cities = cities_of(data, metric, columns)
    return total(legs_of(cities, _tour(tour, len(cities)), not open_path))


def _tour(tour: Any, count: int) -> Ints:
    if not isinstance(tour, str | os.PathLike):
        return checked_tour(tour, count)
    found = tsplib.parse_tour(read_text(tour, tsplib.MAX_CHARACTERS), os.fspath(tour))
    if len(found) != count:
        raise InputError(f"{tour} is a tour of {len(found):,} cities, and there are {count:,}")
    return found
