"""Draw align.png: part of the alignment of the first example of align.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pilus.align import refine
from pilus.align.examples import simulate, unaligned
from pilus.align.figures import palette_of
from pilus.report.page import style

result = refine(unaligned(simulate(10, 120)), seed=1)
first = int(np.clip(result.confidence.argmin() - 25, 0, len(result.confidence) - 50))
grid = np.array([list(row.encode()) for row in result.best.values()])[:, first : first + 50]
columns = first + 1 + np.arange(50)
with style():
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    extent = columns[0] - 0.5, columns[-1] + 0.5, len(grid) - 0.5, -0.5
    top.imshow(palette_of("protein")[grid], aspect="auto", extent=extent, interpolation="nearest")
    for (row, k), letter in np.ndenumerate(grid):
        top.text(columns[k], row, chr(letter), ha="center", va="center", size=8, family="monospace")
    top.set_yticks(range(len(grid)), list(result.best))
    confidence = result.confidence[columns - 1]
    bottom.bar(columns, confidence, color=np.where(confidence >= 0.9, "#3567a8", "#d9480f"))
    bottom.axhline(0.9, color="0.3", linewidth=0.7)
    bottom.set(xlabel="column (orange ones are trimmed)", ylabel="confidence", yticks=[0, 0.9])
    figure.savefig(path := Path(__file__).with_suffix(".png"), dpi=100)
Image.open(path).convert("RGB").quantize(128).save(path)
