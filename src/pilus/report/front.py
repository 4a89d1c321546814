"""The figure of a front."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pilus.numerics.arrays import Floats
from pilus.report.page import Section, new_axes, style


def front_section(record: dict[str, Any]) -> Section:
    """The front of a result.json, with its hypervolume."""
    front = np.array(record["fitness"], np.float64)
    point = ", ".join(f"{value:.6g}" for value in record["reference"])
    text = (
        f"{len(front):,} genomes, none dominated by another; front.csv lists them. "
        f"Their hypervolume is {record['hypervolume']:.6g}, from the reference point ({point})."
    )
    return Section("Front", text, figure=front_figure(front, record["settings"]["direction"]))


def front_figure(front: Floats, directions: Sequence[str]) -> Figure:
    """Each pair of up to three objectives; for more, a line for each genome across them all."""
    count = front.shape[1]
    names = [f"objective {k + 1} ({directions[k % len(directions)]})" for k in range(count)]
    with style():
        if count > 3:
            figure, axes = new_axes()
            front = front[np.isfinite(front).all(axis=1)]
            least, most = front.min(axis=0, initial=np.inf), front.max(axis=0, initial=-np.inf)
            shares = (front - least) / np.where(most > least, most - least, 1)
            axes.plot(np.arange(1, count + 1), shares.T, color="C0", lw=0.5, alpha=0.3)
            axes.set(xticks=range(1, count + 1), xlabel="objective", ylabel="share of its range")
            return figure
        pairs = list(combinations(range(count), 2))
        figure = Figure(figsize=(8, 4.2 if count == 2 else 2.9), layout="constrained")
        for place, (x, y) in enumerate(pairs, 1):
            axes = figure.add_subplot(1, len(pairs), place, xlabel=names[x], ylabel=names[y])
            axes.plot(front[:, x], front[:, y], "o", markersize=4 if len(front) < 150 else 1.5)
    return figure
