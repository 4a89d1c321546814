"""The tour that a run found, and its files."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pilus.api.result import Record, Result
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_columns
from pilus.formats.maps import geojson_text, gpx_text
from pilus.formats.tsplib import tour_text
from pilus.numerics.arrays import Floats, Ints
from pilus.options import documented
from pilus.tsp.data.cities import GLOBE, Cities

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pilus.report.page import Section

STOPS_PRINTED = 30
STOPS_LISTED = 200
_NEGATIVE = re.compile(r"-(?:0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def legs_of(cities: Cities, tour: Ints, closed: bool) -> list[float]:
    """The length of each edge in turn; as integers where the metric gives no others."""
    ones, others = (tour, np.roll(tour, -1)) if closed else (tour[:-1], tour[1:])
    legs: Floats = cities.distances(ones, others)
    whole = cities.metric not in ("euclidean", "great-circle") and (legs == legs.round()).all()
    whole = whole and np.isfinite(legs).all()
    return [int(leg) if whole else leg for leg in legs.tolist()]


def total(legs: list[float]) -> float:
    """The sum without a rounding error on the way."""
    return math.fsum(legs) if legs and isinstance(legs[0], float) else sum(legs)


def _as_written(cell: str) -> str | float:
    """A negative number as one, since text that starts with a minus sign would get a quote."""
    if not (found := _NEGATIVE.fullmatch(cell)):
        return cell
    return float(cell) if found[1] else int(cell)


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class TourResult(Result):
    """The route that `solve` found. `best` is also `tour`, and `fitness` is also `length`.

    Attributes
    ----------
    cities, closed
        The input, and whether the route returns to its start.
    legs
        The distance from each stop to the next, and for a closed tour from the last to the first.
    """

    tool: ClassVar[str] = "tsp"
    files = ("best.tour", "stops.csv", "route.geojson", "route.gpx")

    cities: Cities
    closed: bool
    legs: list[float]

    @property
    def tour(self) -> Ints:
        """The cities' indices from 0, each once, in the order of visit."""
        return np.asarray(self.best)

    @property
    def length(self) -> float:
        """The length of the route. It is an integer for TSPLIB's metrics and integer matrices."""
        return total(self.legs)

    @cached_property
    def stops(self) -> list[str]:
        """The cities' names in the order of visit."""
        return [self.cities.names[city] for city in self.tour.tolist()]

    def plot_route(self) -> Figure:
        """The drawn route, as a Matplotlib figure."""
        from pilus.tsp.figures import route_figure

        return route_figure(self.details(), self.figure_data())

    def details(self) -> Record:
        dish = self.state.dishes[0]
        return {
            "length": self.length, "fitness": self.length, "cities": len(self.cities),
            "metric": self.cities.metric, "closed": self.closed,
            "population": dish.memory.get("population", len(dish.members)), "tour": self.tour,
        }  # fmt: skip

    def headline(self) -> list[str]:
        shown = self.length if isinstance(self.length, int) else f"{self.length:.12g}"
        unit = " km" * (self.cities.metric in GLOBE)
        stops = self.stops + self.stops[:1] * self.closed
        if len(stops) > STOPS_PRINTED:
            stops[STOPS_PRINTED // 3 : -2] = ["..."]
        return [
            f"length: {shown}{unit} ({'closed tour' if self.closed else 'open path'} of "
            f"{len(self.cities):,} cities, {'one-way ' * self.cities.one_way}{self.cities.metric})",
            f"route: {' > '.join(stops)}",
        ]

    def write_files(self, folder: Path) -> None:
        comment = f"Length = {self.length}" + ", as an open path" * (not self.closed)
        write_text(folder / "best.tour", tour_text(self.tour, comment))
        cities, tour = self.cities, self.tour.tolist()
        columns: dict[str, Any] = {
            "stop": range(1, len(tour) + 1),
            "city": (self.tour + 1).tolist(),
        }
        columns["name"] = self.stops
        if cities.points is not None:
            axes = "xyz" if cities.degrees is None else ("latitude", "longitude")
            columns |= zip(axes, cities.points[self.tour].T.tolist(), strict=False)
        columns["to_next"] = self.legs + [None] * (not self.closed)
        for heading, cells in cities.extras.items():
            taken = heading.casefold() in columns
            if not taken or cells != cities.names:
                columns[heading + " (input)" * taken] = [_as_written(cells[city]) for city in tour]
        write_columns(folder / "stops.csv", columns)
        if cities.degrees is not None:
            places = cities.degrees[self.tour]
            facts = {key: columns[key] for key in columns if key not in ("latitude", "longitude")}
            write_text(folder / "route.geojson", geojson_text(places, self.closed, facts))
            write_text(folder / "route.gpx", gpx_text(places, self.closed, self.stops))

    def figure_data(self) -> Record:
        points = self.cities.points
        return {
            "points": None if points is None else points[self.tour, :2],
            "globe": self.cities.degrees is not None,
            "stops": self.stops[:STOPS_LISTED],
            "legs": self.legs[:STOPS_LISTED],
        }

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.tsp.figures import sections

        return sections(record, data)
