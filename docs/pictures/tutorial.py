"""Draw tutorial.png from the tutorial's own code."""

from pathlib import Path

import pilus
from pilus.report.page import new_axes, style

HERE = Path(__file__).parent
page = {}
exec((HERE.parent / "tutorial.md").read_text().split("```python\n")[1].split("```")[0], page)
best = pilus.optimize(page["problem"], max_evaluations=200, seed=1).best
with style():
    figure, axes = new_axes(7, 3)
    axes.plot(page["DAYS"][1:], page["simulate"](best), label="fitted model")
    axes.plot(page["DAYS"][1:], page["IN_BED"], "o", color="black", label="counted")
    axes.set(xlabel="day", ylabel="boys in bed")
    axes.legend()
    figure.savefig(HERE / "tutorial.png", dpi=100)
