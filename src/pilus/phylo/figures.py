"""The report's drawings of the tree, and its tables of the model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pilus.api.result import Record
from pilus.formats.newick import Nodes, parse_newick
from pilus.report.page import Section

MOST_NAMED, MOST_NAMED_AROUND = 2500, 50
PANEL_ROWS, MODELS_A_PARTITION = 250, 3
LONGEST_NAME = 50
TREE_COLUMNS = "alignment", "taxa", "sites", "model", "log_likelihood", "bic", "tree_length"
INK, SUPPORT_INK = "#1c2430", "#1f6fb2"


def sections(record: Record) -> list[Section]:
    """The tool's part of the report, from result.json. That of release 0.1.0 has fewer entries."""
    if "trees" in record:
        rows = [[tree[column] for column in TREE_COLUMNS] for tree in record["trees"]]
        columns = [column.replace("_", " ") for column in TREE_COLUMNS]
        return [Section("Trees", "trees.nwk has them in this order.", columns=columns, rows=rows)]
    tree = parse_newick(record["newick"])[0]
    found = [Section("Methods", record["methods"])] if "methods" in record else []
    notes = "Lengths are in substitutions a site."
    if record["support"]:
        notes += f" The labels are {'/'.join(record['support'])} support in percent."
    if not record["outgroup"]:
        notes += " The tree is unrooted: which node stands at the left means nothing."
        found.append(Section("Unrooted tree", figure=star(tree)))
    title = "Tree, rooted on the outgroup" if record["outgroup"] else "The same tree in rows"
    if record["taxa"] > MOST_NAMED:
        notes += f" Names are drawn for up to {MOST_NAMED:,} taxa; best.nwk has all."
    for first, last, figure in phylograms(tree):
        part = f": tips {first + 1:,} to {last:,}" * (last - first < record["taxa"])
        found.append(Section(title + part, notes * (not first), figure=figure))
    return found + _model_sections(record)


def _model_sections(record: Record) -> list[Section]:
    if partitions := record.get("partitions"):
        rows = [
            (
                x["name"],
                x["sites"],
                x["model"],
                f"{x['rate']:.3g}",
                f"{x['log_likelihood']:.2f}",
                x["fitted_model"],
            )
            for x in partitions
        ]
        heads = "partition", "sites", "model", "rate", "log-likelihood", "fitted model"
        found = [Section("Partitions", columns=heads, rows=rows)]
    else:
        values = list(record["parameters"].items())
        found = [Section("Model", code=record["fitted_model"], rows=values)]
    tried: list[list[object]] = []
    for name, own in groupby(record["models"], lambda fit: fit.get("partition")):
        fits = list(own)
        tried += [
            [name] * bool(name)
            + [
                x["model"],
                f"{x['log_likelihood']:.2f}",
                x["parameters"],
                f"{x['bic']:.2f}",
                f"{x['bic'] - fits[0]['bic']:.2f}",
            ]
            for x in [x for x in fits if not x.get("pruned")][
                : MODELS_A_PARTITION if name else None
            ]
        ]
    if tried:
        text = (
            f"{len(record['models']):,} were tried on one tree, before the search, and the lowest "
            "BIC wins. Those that were given up as hopeless are not listed."
        )
        columns = "partition", "model", "log-likelihood", "parameters", "BIC", "behind"
        found.append(Section("Models tried", text, columns=columns[-len(tried[0]) :], rows=tried))
    return found


def phylograms(tree: Nodes) -> Iterator[tuple[int, int, Figure]]:
    """One row a tip, with distance from the base running to the right.

    A large tree is drawn as panels that go on from each other, each with its first and last row.
    """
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
    longest = max(len(_short(label)) for label in tree.labels) * named
    room = width / (1 - min(0.009 * longest + 0.02, 0.55))
    rows = math.ceil(count[0] / math.ceil(count[0] / PANEL_ROWS)) if named else count[0]
    for top in range(0, count[0], rows):
        end = min(top + rows, count[0])
        row = 1.0 if named else count[0] / 60  # the height of a line of text
        figure, axes = _canvas(0.16 * (end - top + 4) if named else 12.0, lines)
        for node, label in enumerate(tree.labels if named else ()):
            if label and top - 0.5 <= y[node] < end - 0.5:
                size, ink = (6, SUPPORT_INK) if children[node] else (8, INK)
                axes.text(
                    x[node] + 0.005 * width, y[node], _short(label), size=size, va="center", c=ink
                )
        last = end == count[0]
        axes.set(
            xlim=(-0.02 * room, room * 1.03),
            ylim=(end - 0.5 + 3 * row * last, top - 0.5 - row * (not top)),
        )
        if last:
            _scale_bar(axes, 0.0, end + row, width)
        yield top, end, figure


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
