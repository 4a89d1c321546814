"""Drawings of programs coloured by each measure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pilus.errors import check_option
from pilus.gp.formula.formula import reads
from pilus.gp.repeats.structure import LEAST, families, labels, numbered
from pilus.numerics.arrays import Array, Floats
from pilus.report.page import Section, new_axes, render_page, style

if TYPE_CHECKING:
    from pilus.gp.repeats.result import Repeats

LABELLED, _KEYED = 70, 10
_COLOURS = [colormaps["tab20"](k) for k in (*range(0, 20, 2), *range(1, 20, 2)) if k // 2 != 7]
_MEASURES = {
    "subtree": ("Repeated subtrees", "nodes in the largest repeat", 7),
    "fragment": ("Repeated fragments", "nodes in the largest repeat", 11),
    "sequence": ("Repeated sequences", "instructions in the largest repeat", 2),
    "likeness": ("Semantic repeats", "largest |r| with a separate subtree", 0.99),
    "entropy": ("Entropy", "bits", 0),
    "correlation": ("Correlation with the target", "|r|", 0),
    "fitness": ("Subtree fitness", "RMS error, or balanced accuracy", 0),
    "importance": ("Important nodes", "cases changed", 11),
}
"""Each measure's title, its scale, and the least value that is coloured."""


def repeats_page(found: Repeats) -> str:
    with style():
        sections = [Section("Result", code=repr(found))]
        if len(found.generations) > 1:
            sections.append(Section("By generation", figure=_course(found)))
        sections += [measure_section(found, name) for name in (*found.repeats, *found.nodes)]
        listing = "\n".join(
            line + "  (ineffective)" * (not kept) for line, kept in found.program.listing
        )
        sections.append(Section("Program", code=listing or str(found.program)))
        if found.pruned is not None:
            sections.append(Section("Pruned program", code=str(found.pruned)))
        return render_page("pilus gp repeats", sections)


def measure_section(found: Repeats, measure: str, of: str = "") -> Section:
    title, _, least = _MEASURES[measure]
    text = f"Grey is below {least}." if least else ""
    text += " The copies of a repeat share a colour." * (measure in LEAST)
    return Section(title + of, text, figure=program_figure(found, measure), wide=True)


def program_figure(found: Repeats, measure: str) -> Figure:
    """The root is at the top. A linear program's repeats are drawn in lines of 50 instructions."""

    measures: dict[str, Any] = found.repeats | found.nodes
    check_option("measure", measure, measures)
    values, (_, scale, least) = np.array(measures[measure], float), _MEASURES[measure]
    count, steps = len(values), found.program.steps
    places: Array
    if measure == "sequence":
        places, edges = np.column_stack([np.arange(count) % 50, np.arange(count) // 50]), []
    else:
        edges = [(i, read) for i, step in enumerate(steps) for read in reads(step)]
        places = _layout(count, edges)
    columns, levels = np.ptp(places, axis=0) + 1
    width, height = np.clip(1.5 + 0.5 * columns, 6, 10), np.clip(0.6 + 0.35 * levels, 2.2, 6.5)
    words = [label[:12] for label in labels(found.program)] if count <= LABELLED and edges else []
    if words:  # each label gets the room that it needs
        places = _layout(count, edges, [len(word) + 2.0 for word in words])
        width, height = (
            max(6, 2.2 + 0.075 * (np.ptp(places[:, 0]) + 14)),
            max(2.2, 0.6 + 0.4 * levels),
        )
    with style():
        figure, axes = new_axes(float(width), float(height))
        axes.add_collection(LineCollection([places[list(e)] for e in edges], colors="0.75", lw=0.6))
        lit = (values >= least) & np.isfinite(values)
        area = float(np.clip(10_000 / count, 6, 110))
        axes.scatter(places[~lit, 0], places[~lit, 1], s=area / 2, color="0.7", lw=0, zorder=2)
        if lit.any() and measure in LEAST:
            marks = families(found.program, measure)[(rows := np.flatnonzero(lit))]
            rows = rows[order := np.argsort(-values[rows], kind="stable")]
            kinds = numbered(marks[order].tolist())
            for kind in range(kinds.max() + 1):
                own = rows[kinds == kind]
                key = f"{values[own[0]]:.0f}" if kind < _KEYED else None
                colour = _COLOURS[kind % len(_COLOURS)]
                x, y = places[own].T
                axes.scatter(x, y, color=colour, s=area, lw=0, zorder=3, label=key)
            figure.legend(title="size", loc="outside right upper")
        elif lit.any():
            low, high = values[lit].min(), values[lit].max()
            if measure == "fitness":  # a few subtrees are wild
                high = min(high, 2 * np.percentile(values[lit], 90))
            dots = axes.scatter(
                places[lit, 0], places[lit, 1], c=values[lit], s=area, lw=0, zorder=3, cmap="turbo",
                vmin=least or low, vmax=max(high, least * 1.01),
            )  # fmt: skip
            figure.colorbar(dots, label=scale, fraction=0.04, pad=0.01)
        for word, place in zip(words, places, strict=False):
            axes.annotate(word, place, (0, 7), textcoords="offset points", ha="center", size=8)
        if words:
            axes.set_xlim(places[:, 0].min() - 7, places[:, 0].max() + 7)
        axes.set(xticks=[], ylabel="depth" if edges else "line of 50", ylim=(levels - 0.5, -0.8))
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.spines["bottom"].set_visible(False)
    return figure


def _layout(count: int, edges: list[tuple[int, int]], widths: Sequence[float] = ()) -> Floats:
    """Leaves side by side in order, and each parent above the middle of its children.

    With the `widths` of labels, a leaf is as wide as the widest on the chain of single children
    above it, so that no two of a level overlap.
    """
    places, children = np.zeros((count, 2)), [list[int]() for _ in range(count)]
    for parent, child in reversed(edges):
        places[child, 1] = max(places[child, 1], places[parent, 1] + 1)
        children[parent].append(child)
    room, edge = list(widths or [1.0] * count), 0.0
    for parent, child in reversed(edges):
        if len(children[parent]) == 1:
            room[child] = max(room[child], room[parent])
    for i in range(count):
        places[i, 0] = places[children[i], 0].mean() if children[i] else edge + room[i] / 2
        edge += 0 if children[i] else room[i]
    return places


def _course(found: Repeats) -> Figure:
    names = ["fitness", *(name for name in found.summary if name != "mean_depth")]
    figure = Figure(figsize=(10, 2.4 * -(-len(names) // 3)), layout="constrained")
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(-(-len(names) // 3), 3, place)
        lines = [(run, name, "control run", "C1") for run in found.control_runs]
        lines += [(found.generations, f"random_{name}", "random program", "0.6")]
        for run, key, label, colour in [*lines, (found.generations, name, "best program", "C0")]:
            if key in run[0]:
                points = [(row["generation"], row[key]) for row in run]
                axes.plot(*zip(*points, strict=True), color=colour, label=label, lw=1.2)
        axes.set(xlabel="generation", ylabel=name.replace("_", " "))
    handles = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
    figure.legend(handles.values(), map(str, handles), loc="outside upper center", ncols=3)
    return figure
