"""The figures of a fit."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import LogFormatter

from pilus.gp.formula.model import restored
from pilus.report.fonts import is_simple
from pilus.report.page import Section, new_axes


def fit_sections(record: dict[str, Any], data: dict[str, Any], named: bool) -> list[Section]:
    """The formula, its predictions and residuals, and the front; if `named`, under the target."""
    sections = [*_formula(record, data), *_predictions(record, data)]
    of = f": {record['target']}" if named else ""
    return [dataclasses.replace(section, title=section.title + of) for section in sections]


def _formula(record: dict[str, Any], data: dict[str, Any]) -> list[Section]:
    """The formula typeset, unless it is too large, and its constants."""
    figure, steps = None, data.get("steps", ())
    if steps and len(steps) == max(len(record["classes"]) * (len(record["classes"]) > 2), 1):
        names = tuple(data["names"])
        lines = [restored({"steps": each, "listing": ()}, names).latex() for each in steps]
        figure = _typeset([re.sub(r"\\(left|right)\|", "|", line) for line in lines])
    rows = [
        (
            each["name"],
            f"{each['value']:.8g}",
            "" if each["error"] is None else f"{each['error']:.2g}",
        )
        for each in record.get("constants", ())
    ]
    text = "The standard errors hold if the formula's form is right." if rows else ""
    columns = ("constant", "value", "standard error") if rows else ()
    return [Section("Formula", text, "", figure, columns, rows, True)] if figure or rows else []


def _typeset(lines: list[str]) -> Figure | None:
    """None for what Matplotlib's own typesetter cannot set."""
    if not is_simple("".join(lines)):
        return None
    parser, font = MathTextParser("path"), FontProperties(size=14)
    try:
        boxes = [parser.parse(f"${line}$", 72, font) for line in lines]
    except ValueError:
        return None
    width, height = max(box.width for box in boxes), max(box.height for box in boxes)
    figure = Figure(figsize=(width / 72 + 0.4, len(lines) * (height / 72 + 0.3)))
    for place, line in enumerate(lines):
        level = 1 - (place + 0.5) / len(lines)
        figure.text(0.5, level, f"${line}$", size=14, ha="center", va="center", parse_math=True)
    return figure


def _predictions(record: dict[str, Any], data: dict[str, Any]) -> list[Section]:
    rows = "held-out" if "held_out" in record["scores"] else "training"
    actual, predicted = (np.array(data[name], float) for name in ("actual", "predicted"))
    text = f"On {len(actual):,} {rows} rows."
    if classes := record["classes"]:
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (actual.astype(int), predicted.astype(int)), 1)
        table = [(str(label), *row) for label, row in zip(classes, counts.tolist(), strict=True)]
        columns = ("actual", *(f"predicted {label}" for label in classes))
        sections = [Section("Predictions", text, columns=columns, rows=table)]
    else:
        figure, axes = new_axes(4.8, 4.2)
        axes.axline((actual[0], actual[0]), slope=1, color="0.6", lw=0.8)
        axes.scatter(actual, predicted, s=9, alpha=0.6, lw=0)
        axes.set(xlabel="actual", ylabel="predicted")
        sections = [Section("Predictions", text, figure=figure)]
        figure, axes = new_axes(height=3)
        relative = record.get("noise") == "relative"
        with np.errstate(all="ignore"):
            residuals = (actual - predicted) / (np.abs(predicted) if relative else 1)
        axes.axhline(0, color="0.6", lw=0.8)
        axes.scatter(predicted, residuals, s=9, alpha=0.6, lw=0)
        axes.set(
            xlabel="predicted",
            ylabel="(actual - predicted) / predicted" if relative else "actual - predicted",
        )
        if relative and (predicted > 0).all():
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
        text += " A pattern here is something that the formula misses."
        sections.append(Section("Residuals", text, figure=figure))
    if len(front := record["front"]) > 1:
        score = "balanced_accuracy" if classes else "rmse"
        figure, axes = new_axes(height=3)
        axes.plot([row["size"] for row in front], [row[score] for row in front], "o-", ms=4)
        axes.axvline(record["size"], color="0.6", lw=0.8, label="chosen")
        axes.set(xlabel="nodes", ylabel="balanced accuracy" if classes else "RMS error")
        axes.legend()
        table = [(row["size"], row[score], row["formula"]) for row in front]
        columns = "nodes", axes.get_ylabel(), "formula"
        text = "On the training rows."
        sections.append(Section("Error against size", text, "", figure, columns, table))
    return sections
