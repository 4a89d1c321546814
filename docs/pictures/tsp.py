"""Draw tsp.png from the first example of tsp.md."""

from pathlib import Path

import pilus
from pilus.report.page import style
from pilus.tsp.examples import US_CITIES

places, names = list(US_CITIES.values()), list(US_CITIES)
trip = pilus.tsp.solve(
    places, metric="great-circle", names=names, start="Miami", end="Seattle", seed=1
)
with style():
    figure = trip.plot_route()
    figure.set_size_inches(8, 4.2)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
