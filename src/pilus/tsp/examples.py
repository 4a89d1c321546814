"""Small inputs to try the tool on, and its warm-up."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pilus.engine.loop import Loop
from pilus.engine.stops import Stops
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.tsp.data.metric import metric_of
from pilus.tsp.data.neighbours import NeighbourFinder
from pilus.tsp.search.methods import Layout
from pilus.tsp.search.regions import sweep
from pilus.tsp.search.space import Tours
from pilus.tsp.solve import solve

US_CITIES = {
    "Birmingham": (33.52, -86.81), "Boston": (42.36, -71.06), "Buffalo": (42.89, -78.88),
    "Chicago": (41.88, -87.63), "Cleveland": (41.50, -81.69), "Dallas": (32.78, -96.80),
    "Denver": (39.74, -104.99), "Detroit": (42.33, -83.05), "El Paso": (31.76, -106.49),
    "Houston": (29.76, -95.37), "Indianapolis": (39.77, -86.16), "Kansas City": (39.10, -94.58),
    "Los Angeles": (34.05, -118.24), "Louisville": (38.25, -85.76), "Memphis": (35.15, -90.05),
    "Miami": (25.76, -80.19), "Minneapolis": (44.98, -93.27), "New Orleans": (29.95, -90.07),
    "New York": (40.71, -74.01), "Omaha": (41.26, -95.94), "Philadelphia": (39.95, -75.17),
    "Phoenix": (33.45, -112.07), "Pittsburgh": (40.44, -80.00), "St. Louis": (38.63, -90.20),
    "Salt Lake City": (40.76, -111.89), "San Francisco": (37.77, -122.42),
    "Seattle": (47.61, -122.33), "Washington": (38.91, -77.04),
}  # fmt: skip
"""The 28 cities of Smedinghoff's slides, with the latitude and longitude of their centres."""


def write_examples(folder: Path) -> None:
    """Write cities.csv, and holes.tsp with 400 random points."""
    rows = [(name, *place) for name, place in US_CITIES.items()]
    write_table(folder / "cities.csv", ("name", "latitude", "longitude"), rows)
    points = np.random.default_rng(1).integers(0, 10_000, (400, 2))
    head = "NAME : holes\nTYPE : TSP\nDIMENSION : 400\nEDGE_WEIGHT_TYPE : EUC_2D\n"
    body = "".join(f"{number} {x} {y}\n" for number, (x, y) in enumerate(points, 1))
    write_text(folder / "holes.tsp", f"{head}NODE_COORD_SECTION\n{body}EOF\n")


def warm_up() -> None:
    """Run every kernel once."""
    points = np.array(list(US_CITIES.values()))
    for algorithm, data in ("eax", points), ("plain", points), ("eax", -np.outer(*points.T)):
        solve(
            data, algorithm=algorithm, population=20, dishes=2, seed=1, transfer=True,
            max_generations=5, progress=False,
        )  # fmt: skip
    metric = metric_of("euclidean", np.random.default_rng(1).random((300, 2)))
    space = Tours(300, metric, NeighbourFinder(metric, 300).whole())
    Loop(sweep(space, Layout(10), None), Stops(), 1).ask()
