"""Draw motif.png from the first example of motif.md."""

import contextlib
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import pilus
from pilus.motif.examples import write_examples
from pilus.motif.figures import draw_logo
from pilus.report.page import style

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    write_examples(Path(folder))
    motifs = pilus.motif.discover("peaks.fa", "control.fa", known="known.meme", seed=1).motifs
with style():
    figure = Figure(figsize=(8, 2.1), layout="constrained")
    row = figure.subplots(1, len(motifs), width_ratios=[motif.width for motif in motifs])
    for axes, motif in zip(row, motifs, strict=True):
        draw_logo(axes, motif.probabilities)
        shares = f"{motif.test_share:.0%} of peaks, {motif.control_share:.0%} of control"
        axes.set_title(f"like {motif.known.split()[0]}: {shares}", fontsize=10)
        axes.set(xlabel="position", ylabel="bits")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
