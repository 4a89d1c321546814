"""Draw gp.png from the first example of gp.md."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import pilus
from pilus.gp.examples import write_examples
from pilus.report.page import style

with tempfile.TemporaryDirectory() as folder:
    write_examples(Path(folder))
    table = pd.read_csv(Path(folder, "pendulum.csv"))
result = pilus.gp.fit(table, "period", holdout=0.25, seed=1)
with style():
    figure = Figure(figsize=(8, 3), layout="constrained")
    fit, front = figure.subplots(1, 2)
    angles = np.linspace(0, 1, 50)
    curve = result.predict({"length": 1 + 0 * angles, "angle": angles})
    scaled = table["period"] / np.sqrt(table["length"])
    fit.scatter(table["angle"], scaled, s=8, color="0.6", lw=0, label="measured")
    fit.plot(angles, curve, label="formula")
    fit.set_title(f"${result.model.latex()}$", parse_math=True)
    fit.set(xlabel="angle", ylabel="period / √length")
    fit.legend()
    front.plot(*zip(*((m.size, s["rmse"]) for m, s in result.candidates), strict=True), "o-")
    front.axvline(result.model.size, color="0.6", lw=0.8, label="chosen")
    front.set(xlabel="nodes of the formula", ylabel="RMS error", yscale="log")
    front.yaxis.set_major_formatter("{x:g}")
    front.legend()
    figure.savefig(Path(__file__).with_name("gp.png"), dpi=100)
print(result.model)
