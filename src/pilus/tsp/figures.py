"""The route in the report."""

from __future__ import annotations

from itertools import zip_longest

import numpy as np
from matplotlib.figure import Figure

from pilus.api.result import Record
from pilus.errors import InputError
from pilus.numerics.arrays import Floats
from pilus.report.page import Section, new_axes, style
from pilus.tsp.data.cities import GLOBE

NAMED = 60
DOTTED = 3000


def sections(record: Record, data: Record) -> list[Section]:
    """The drawn route, if the cities have places, and the first stops."""
    legs = [leg if isinstance(leg, int) else f"{leg:.7g}" for leg in data["legs"]]
    rows = list(zip_longest(range(1, len(data["stops"]) + 1), data["stops"], legs))
    note = f"The first {len(rows)}; stops.csv has all." * (len(rows) < record["cities"])
    stops = Section("Stops", note, columns=("stop", "name", "to the next"), rows=rows)
    if data["points"] is None:
        return [stops]
    return [Section("Route", "The square is the start.", figure=route_figure(record, data)), stops]


def route_figure(record: Record, data: Record) -> Figure:
    """The route to scale, with the cities' names if they are few."""
    if data["points"] is None:
        raise InputError("a matrix gives the cities no places to be drawn at")
    points = np.array(data["points"], np.float64)
    (x, y), labels, aspect = points.T, ("x", "y"), 1.0
    if data.get("globe") or record["metric"] in GLOBE:
        x, y, labels = _unbroken(y), x, ("longitude", "latitude")
        aspect = 1 / max(np.cos(np.radians((y.min() + y.max()) / 2)), 0.2)
    count = len(x)
    route = np.arange(count + record["closed"]) % count
    with style():
        figure, axes = new_axes(8, 6 if count <= DOTTED else 8)
        width = float(np.clip(50 / np.sqrt(count), 0.15, 1.4))
        axes.plot(x[route], y[route], lw=width, marker="o" * (count <= DOTTED), ms=2 * width)
        axes.plot(x[:1], y[:1], "s", color="crimson")
        for name, place in zip(data["stops"] * (count <= NAMED), np.c_[x, y], strict=False):
            axes.annotate(name[:30], place, (4, 3), textcoords="offset points", fontsize=8)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.set_aspect(aspect, "datalim")
    return figure


def _unbroken(longitudes: Floats) -> Floats:
    """Longitudes with the map cut at their widest gap, so that the date line splits no route."""
    ordered = np.sort(longitudes % 360)
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()]
    return np.asarray((longitudes % 360 - west) % 360 + (west + 180) % 360 - 180)
