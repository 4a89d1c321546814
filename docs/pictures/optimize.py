"""Draw optimize.png from the first example of optimize.md."""

from pathlib import Path

import numpy as np

import pilus
from pilus.report.page import new_axes, style

HERE = Path(__file__).parent
page = {}
exec((HERE.parent / "optimize.md").read_text().split("```python\n")[1].split("```")[0], page)
result = pilus.minimize(page["problem"], max_evaluations=100, seed=1)
radius, height = np.meshgrid(np.linspace(1, 10, 200), np.linspace(1, 20, 200))
with style():
    figure, axes = new_axes(7, 3.2)
    axes.fill_between(radius[0], 1, 330 / (np.pi * radius[0] ** 2), color="0.92")
    axes.text(1.2, 2, "holds too little", color="0.35")
    metal = 2 * np.pi * radius * (radius + height)
    lines = axes.contour(radius, height, metal, [265, 400, 600, 900], colors="0.6", linewidths=0.7)
    axes.clabel(lines, fmt="%d cm²", fontsize=8)
    trials = result.trials
    dots = axes.scatter(trials["x[0]"], trials["x[1]"], 18, trials.evaluation, zorder=3)
    figure.colorbar(dots, label="evaluation")
    axes.annotate("best", result.best, (1.9, 6), arrowprops={"arrowstyle": "->", "shrinkB": 5})
    axes.set(xlabel="radius (cm)", ylabel="height (cm)", xlim=(1, 10), ylim=(1, 20))
    figure.savefig(HERE / "optimize.png", dpi=100)
