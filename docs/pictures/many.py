"""Draw many.png from the first example of many.md."""

from pathlib import Path

import numpy as np

import pilus
from pilus.report.page import new_axes, style

HERE = Path(__file__).parent
page = {}
exec((HERE.parent / "many.md").read_text().split("```python\n")[1].split("```")[0], page)
alone = pilus.minimize_many(
    page["error"], page["space"], args=page["patients"], target=1e-8, seed=1, transfer=False
)
places = np.arange(len(alone))
with style():
    figure, axes = new_axes(7, 2.6)
    axes.bar(places - 0.2, alone.table["evaluations"], 0.4, color="0.75", label="each alone")
    axes.bar(places + 0.2, page["results"].table["evaluations"], 0.4, label="with gene transfer")
    axes.set(xlabel="patient", ylabel="evaluations", xticks=places)
    axes.margins(y=0.25)
    axes.legend(ncols=2)
    figure.savefig(HERE / "many.png", dpi=100)
