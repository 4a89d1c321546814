"""The report's drawings of the tree, and its tables of the model."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pilus.api.result import Record
from pilus.formats.newick import Nodes, parse_newick
from pilus.report.page import Section

MOST_NAMED, MOST_NAMED_AROUND = 600, 50
LONGEST_NAME = 50
INK, SUPPORT_INK = "#1c2430", "#1f6fb2"


def sections(record: Record) -> list[Section]:
    """The tool's part of the report, from result.json."""
    tree = parse_newick(record["newick"])[0]
    notes = "Lengths are in substitutions a site."
    if record["taxa"] > MOST_NAMED:
        notes += f" Names and support are drawn for up to {MOST_NAMED} taxa; best.nwk has all."
    elif record["support"]:
        notes += f" The labels are {'/'.join(record['support'])} support in percent."
    if record["outgroup"]:
        found = [Section("Tree, rooted on the outgroup", notes, figure=phylogram(tree))]
    else:
        notes += " The tree is unrooted: which node stands at the left means nothing."
        found = [
            Section("Unrooted tree", figure=star(tree)),
            Section("The same tree in rows", notes, figure=phylogram(tree)),
        ]
    found.append(
        Section("Model", code=record["fitted_model"], rows=list(record["parameters"].items()))
    )
    if models := record["models"]:
        rows = [
            (m["model"], f"{m['log_likelihood']:.2f}", m["parameters"], f"{m['bic']:.2f}")
            for m in models
        ]
        text = "Each was fitted to one tree, before the search. The lowest BIC wins."
        columns = "model", "log-likelihood", "parameters", "BIC"
        found.append(Section("Models tried", text, columns=columns, rows=rows))
    return found


def phylogram(tree: Nodes) -> Figure:
    """One row a tip, with distance from the base running to the right."""
    children, (first, count) = tree.children(), _spans(tree)
    x, y = [0.0] * len(children), [float(place) for place in first]
    for node in range(1, len(children)):
        x[node] = x[tree.parents[node]] + tree.lengths[node]
    for node in reversed(range(len(children))):
        if below := children[node]:
            y[node] = (y[below[0]] + y[below[-1]]) / 2
    lines = [
        [(x[parent], y[parent]), (x[parent], y[node]), (x[node], y[node])]
        for node, parent in enumerate(tree.parents)
        if node
    ]
    named, width = count[0] <= MOST_NAMED, max(max(x), 1e-8)
    figure, axes = _canvas(0.18 * count[0] + 0.8 if named else 12.0, lines)
    for node, label in enumerate(tree.labels if named else ()):
        if not children[node]:
            axes.text(x[node] + 0.006 * width, y[node], _short(label), size=8, va="center")
        elif label:
            axes.text(x[node] + 0.004 * width, y[node], label, size=6, va="center", c=SUPPORT_INK)
    longest = max(len(_short(label)) for label in tree.labels) * named
    room = width / (1 - min(0.009 * longest + 0.02, 0.55))
    axes.set(xlim=(-0.02 * room, room * 1.03), ylim=(count[0] * 1.01 + 3, -1 - 0.01 * count[0]))
    _scale_bar(axes, 0.0, count[0] * 1.005 + 1.2, width)
    return figure


def star(tree: Nodes) -> Figure:
    """Felsenstein's equal-angle layout, which shows no root."""
    first, count = _spans(tree)
    angles = 2 * np.pi * (np.array(first) + np.array(count) / 2) / count[0]
    points = np.zeros((len(first), 2))
    for node in range(1, len(first)):
        step = tree.lengths[node] * np.array([math.cos(angles[node]), math.sin(angles[node])])
        points[node] = points[tree.parents[node]] + step
    lines = [[points[parent], points[node]] for node, parent in enumerate(tree.parents) if node]
    figure, axes = _canvas(8.0, lines)
    named = count[0] <= MOST_NAMED_AROUND
    for node in range(len(first) if named else 0):
        if count[node] == 1:
            left = math.cos(angles[node]) < 0
            axes.text(
                points[node, 0], points[node, 1], f" {_short(tree.labels[node], 20)} ",
                size=8, va="center", ha="right" if left else "left", rotation_mode="anchor",
                rotation=math.degrees(angles[node]) + 180 * left,
            )  # fmt: skip
    width = max(np.ptp(points, axis=0).max(), 1e-8)
    reach, (x, y) = width * (0.75 if named else 0.56), (points.min(0) + points.max(0)) / 2
    axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach))
    _scale_bar(axes, x - 0.95 * reach, y - 0.97 * reach, width)
    return figure


def _spans(tree: Nodes) -> tuple[list[int], list[int]]:
    """For each node, the place of its first tip among all, and its number of tips."""
    children = tree.children()
    first, count = [0] * len(children), [0] * len(children)
    for node in reversed(range(len(children))):
        count[node] = sum(count[child] for child in children[node]) or 1
    for node, below in enumerate(children):
        place = first[node]
        for child in below:
            first[child], place = place, place + count[child]
    return first, count


def _canvas(height: float, lines: list[Any]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.add_collection(LineCollection(lines, colors=INK, linewidths=0.8))
    return figure, axes


def _scale_bar(axes: Axes, x: float, y: float, width: float) -> None:
    length = 10.0 ** math.floor(math.log10(width / 2))
    axes.plot([x, x + length], [y, y], color=INK, lw=1.5)
    axes.text(x + length, y, f"  {length:g}", size=8, va="center")


def _short(name: str, most: int = LONGEST_NAME) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"
