"""The figures of a fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from pilus.report.page import Section, new_axes


def fit_sections(record: dict[str, Any], data: dict[str, Any]) -> list[Section]:
    """The predictions against the truth, and the front."""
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
