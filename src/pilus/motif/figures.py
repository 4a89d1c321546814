"""The report's logos and site positions."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from pilus.formats.motifs import power_text
from pilus.numerics.arrays import Floats
from pilus.report.page import Section, render_page, style

COLOURS = "#009e73", "#0072b2", "#e69f00", "#d55e00"


def sections(record: dict[str, Any], data: dict[str, Any]) -> list[Section]:
    """A section of the motifs, and one of those that failed the test."""
    rows = []
    for motif, positions in zip(record["motifs"], data.get("positions", []), strict=True):
        logo_figure = logo(np.array(motif["probabilities"]), record["alphabet"])
        title = motif["name"]
        if motif["known"]:
            title += f", like {motif['known']} (r = {motif['correlation']:.2f})"
        rows.append([title, logo_figure, *_measures(motif), _positions(positions)])
    columns = "test", "control", "p"
    text = "Test and control are the shares of sequences that hold the motif."
    found = [
        Section(
            "Motifs", text if rows else "No motif is significant.",
            columns=("motif", "logo (bits)", *columns, "sites along a sequence"), rows=rows,
        )
    ]  # fmt: skip
    if rejected := [[motif["consensus"], *_measures(motif)] for motif in record["rejected"]]:
        found.append(
            Section("Near misses, not significant", columns=("consensus", *columns), rows=rejected)
        )
    if repeats := record.get("simple_repeats"):
        rows = [
            [f"({unit})n", *("" if x is None else f"{x:.1%}" for x in shares)]
            for unit, *shares in map(dict.values, repeats)
        ]
        text = "The shares of sequences that hold a run of each. They were not searched."
        found.append(Section("Simple repeats", text, columns=("unit", *columns[:2]), rows=rows))
    return found


def enrichment_page(record: dict[str, Any], data: dict[str, Any]) -> str:
    """The report of `enrich`: the best motif of each group."""
    with style():
        rows = [
            [
                f"{best['id']} {best['name']}",
                logo(np.array(best["probabilities"]), data["alphabet"]),
                *_measures(best | {"log10_p": best["log10_q"]}),
                _positions(best["positions"]),
                _power(best["central_log10_p"]),
                ", ".join(best["others"][:8]) + ", ..." * (len(best["others"]) > 8),
            ]
            for best in data["groups"]
        ]
        columns = "motif", "logo (bits)", "test", "control", "q", "sites along a sequence"
        text = "The best of each group of like motifs; enrichment.tsv has all."
        found = Section(
            "Enriched motifs", text if rows else "No motif is enriched.",
            columns=(*columns, "central p", "like it"), rows=rows,
        )  # fmt: skip
        return render_page(
            "pilus enrich", [Section("Result", code="\n".join(record["summary"])), found]
        )


def logo(probabilities: Floats, letters: str = "ACGT") -> Figure:
    """A small figure of a sequence logo."""
    inches = 0.3 + min(0.14 * len(probabilities), 3.6)
    figure = Figure(figsize=(inches, 1.0))
    draw_logo(figure.add_axes((0.25 / inches, 0.2, 1 - 0.3 / inches, 0.74)), probabilities, letters)
    return figure


def draw_logo(axes: Axes, probabilities: Floats, letters: str = "ACGT") -> None:
    """Draw each column as tall as its information, shared out by probability."""
    width = len(probabilities)
    bits = 2 + (probabilities * np.log2(np.maximum(probabilities, 1e-9))).sum(axis=1)
    shapes, colours = [], []
    for column, heights in enumerate(probabilities * bits[:, None]):
        order = np.argsort(heights, kind="stable")
        for base, top in zip(order, heights[order].cumsum(), strict=True):
            place = (
                Affine2D().scale(0.92, heights[base]).translate(column + 0.54, top - heights[base])
            )
            shapes.append(_glyph(letters[base]).transformed(place))
            colours.append(COLOURS[base])
    axes.add_collection(PathCollection(shapes, facecolors=colours, linewidths=0))
    ticks = range(1, width + 1, 5 if width <= 40 else 20)
    axes.set(xlim=(0.5, width + 0.5), ylim=(0, 2), xticks=ticks, yticks=(0, 1, 2))
    axes.tick_params(labelsize=7, length=2)


def _measures(motif: dict[str, Any]) -> list[str]:
    p_value = "not tested" if motif["log10_p"] is None else _power(motif["log10_p"])
    return [f"{motif['test_share']:.1%}", f"{motif['control_share']:.1%}", p_value]


def _power(log10: float) -> str:
    """With a sign at which no line breaks."""
    return power_text(log10).replace("-", "\N{MINUS SIGN}")


def _positions(counts: list[int]) -> Figure:
    figure = Figure(figsize=(1.7, 1.0))
    axes = figure.add_axes((0.22, 0.2, 0.7, 0.74))
    axes.stairs(counts, np.linspace(0, 1, len(counts) + 1), fill=True, color=COLOURS[1])
    axes.set_xticks((0, 0.5, 1), ("start", "middle", "end"))
    axes.set(xlim=(0, 1), yticks=(0, max(*counts, 1)))
    axes.tick_params(labelsize=7, length=2)
    return figure


@cache
def _glyph(letter: str) -> Path:
    """A letter's outline, filling the unit square."""
    outline = TextPath((0, 0), letter, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    box = outline.get_extents()
    return outline.transformed(
        Affine2D().translate(-box.x0, -box.y0).scale(1 / box.width, 1 / box.height)
    )
