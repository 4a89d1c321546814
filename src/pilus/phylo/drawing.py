"""A tree as SVG, which stays sharp and takes a moment even with thousands of names."""

from __future__ import annotations

import math
from html import escape

import numpy as np

from pilus.formats.newick import Nodes
from pilus.report.page import Drawing

MOST_NAMED_AROUND, LONGEST_NAME, LONGEST_NAME_AROUND = 50, 50, 20
WIDTH, MARGIN, ROW, LETTER = 800, 16, 16, 7
"""In pixels: a drawing's width and margin, a row's height, and about the width of a letter."""
INK, SUPPORT_INK = "#1c2430", "#1f6fb2"


def phylogram(tree: Nodes) -> Drawing:
    """One row a tip, with distance from the base running to the right."""
    children, (first, count) = tree.children(), _spans(tree)
    x, y = [0.0] * len(children), [MARGIN + ROW * float(place) for place in first]
    for node in range(1, len(children)):
        x[node] = x[tree.parents[node]] + tree.lengths[node]
    for node in reversed(range(len(children))):
        if below := children[node]:
            y[node] = (y[below[0]] + y[below[-1]]) / 2
    labels, depth = [_short(label, LONGEST_NAME) for label in tree.labels], max(max(x), 1e-8)
    scale = (WIDTH - 2 * MARGIN - LETTER * max(map(len, labels))) / depth
    x = [MARGIN + scale * value for value in x]
    lines = [
        f"M{x[parent]:.1f} {y[parent]:.1f}V{y[node]:.1f}H{x[node]:.1f}"
        for node, parent in enumerate(tree.parents)
        if node
    ]
    support = f'font-size="9" fill="{SUPPORT_INK}"'
    texts = [
        _text(x[node] + 3, y[node], label, support * bool(children[node]))
        for node, label in enumerate(labels)
        if label
    ]
    return _drawing(2 * MARGIN + ROW * (count[0] + 1), lines, texts, depth, scale)


def star(tree: Nodes) -> Drawing:
    """Felsenstein's equal-angle layout, which shows no root."""
    first, count = _spans(tree)
    angles = 2 * np.pi * (np.array(first) + np.array(count) / 2) / count[0]
    points = np.zeros((len(first), 2))
    for node in range(1, len(first)):
        step = tree.lengths[node] * np.array([math.cos(angles[node]), math.sin(angles[node])])
        points[node] = points[tree.parents[node]] + step
    tips = [node for node in range(len(first)) if count[node] == 1]
    named = tips if len(tips) <= MOST_NAMED_AROUND else []
    names = {node: _short(tree.labels[node], LONGEST_NAME_AROUND) for node in named}
    edge = 2 * MARGIN + LETTER * max(map(len, names.values()), default=0)
    width = max(np.ptp(points, axis=0).max(), 1e-8)
    scale = (WIDTH - 2 * edge) / width
    height = round(scale * np.ptp(points[:, 1])) + 2 * edge
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    points = (points - middle) * scale + [WIDTH / 2, height / 2]
    lines = [
        "M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*points[parent], *points[node])
        for node, parent in enumerate(tree.parents)
        if node
    ]
    texts = []
    for node, name in names.items():
        (x, y), left = points[node], math.cos(angles[node]) < 0
        turn = f'transform="rotate({math.degrees(angles[node]) + 180 * left:.0f} {x:.1f} {y:.1f})"'
        texts.append(_text(x - 3 if left else x + 3, y, name, turn + ' text-anchor="end"' * left))
    return _drawing(height, lines, texts, width, scale)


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


def _drawing(height: int, lines: list[str], texts: list[str], size: float, scale: float) -> Drawing:
    """Lines and texts, above a scale bar that suits a tree of some size."""
    bar = 10.0 ** math.floor(math.log10(size / 2))
    lines = [*lines, f"M{MARGIN} {height - MARGIN}h{bar * scale:.1f}"]
    texts = [*texts, _text(MARGIN + bar * scale + 6, height - MARGIN, f"{bar:g}", "")]
    return Drawing(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'font-family="sans-serif" font-size="11" fill="{INK}">'
        '<rect width="100%" height="100%" fill="white"/>'
        f'<path d="{"".join(lines)}" fill="none" stroke="{INK}"/>{"".join(texts)}</svg>',
        WIDTH,
    )


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" dy=".35em" {attributes}>{escape(text)}</text>'


def _short(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"
