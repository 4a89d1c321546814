"""The report of one run: its result, convergence, diversity, gene flow and settings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from pilus.engine.history import COLUMNS
from pilus.numerics.arrays import Floats
from pilus.report.page import Section, new_axes, render_page, style
from pilus.report.settings import closing_sections, flattened

Record = dict[str, Any]
DISHES_DRAWN = 16


def run_page(record: Record, own: list[Section], history: Floats | None) -> str:
    """The page, from result.json and the tool's own sections. Call it within `style`.

    Without the history's rows there are no plots of the search.
    """
    sections = [Section("Result", code="\n".join(record["summary"])), *own]
    if history is not None and len(history):
        text = "This shows the first objective. " * ("reference" in record)
        if len(np.unique(history[:, COLUMNS.index("search")])) > 1:
            text += "The line of the mean is broken where a new search begins."
        sections += [
            Section("Convergence", text, figure=convergence(history, record["maximized"])),
            *_diversity(history),
        ]
    if history is not None and record["flow"]:
        sections.append(_flow(record["flow"]))
    if record["counts"]:
        counts = [(name, f"{count:,}") for name, count in record["counts"].items()]
        sections.append(Section("Operators", rows=counts))
    return render_page(f"pilus {record['tool']}", [*sections, *closing_sections(record)])


def plain_page(record: Record) -> str:
    """The page of a result that has no figures: its printed lines, and the rest as a table."""
    printed = isinstance(record.get("summary"), list)
    sections = [Section("Result", code="\n".join(record["summary"]))] if printed else []
    rest = {name: value for name, value in record.items() if name != "summary" or not printed}
    with style():
        sections.append(Section("Details", rows=list(flattened(rest))))
        return render_page(f"pilus {record['tool']}", sections)


def convergence(history: Floats, maximized: bool) -> Figure:
    """The best so far, and each population's mean, against evaluations."""
    column = dict(zip(COLUMNS, history.T, strict=True))
    feasible = (column["violation"] == 0) & np.isfinite(column["best"])
    best = (np.fmax if maximized else np.fmin).accumulate(
        np.where(feasible, column["best"], np.nan)
    )
    with style():
        figure, axes = new_axes()
        means = "mean of each dish" if column["dish"].any() else "population mean"
        for dish, line in enumerate(_lines(column, "evaluations", "mean")):
            if np.isfinite(line[1]).any():
                axes.plot(*line, lw=0.8, label=None if dish else means)
        marker = "o" if len(set(column["evaluations"])) < 3 else None
        axes.plot(column["evaluations"], best, color="black", marker=marker, label="best so far")
        values = np.concatenate([best, column["mean"]])
        values = values[np.isfinite(values)]
        if len(values) and 0 < 1000 * values.min() < values.max():
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(LogFormatter())
        axes.set(xlabel="evaluations", ylabel="fitness")
        axes.legend()
    return figure


def _lines(column: dict[str, Floats], x: str, y: str) -> Iterator[list[Floats]]:
    """Each dish's line, broken where one search gives way to the next."""
    for dish in range(min(int(column["dish"].max(initial=0)) + 1, DISHES_DRAWN)):
        rows = column["dish"] == dish
        breaks = np.flatnonzero(np.diff(column["search"][rows])) + 1
        yield [np.insert(column[name][rows], breaks, np.nan) for name in (x, y)]


def _diversity(history: Floats) -> list[Section]:
    column = dict(zip(COLUMNS, history.T, strict=True))
    of_genes = np.isfinite(column["diversity"]).any()
    if not (column["diversity" if of_genes else "std"] > 0).any():
        return []
    figure, axes = new_axes(height=2.6)
    for line in _lines(column, "generation", "diversity" if of_genes else "std"):
        axes.plot(*line, lw=0.8)
    axes.set(xlabel="generation", ylabel="distance of genomes" if of_genes else "s.d. of fitness")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    text = "There is a line for each dish." if column["dish"].any() else ""
    return [Section("Diversity", text, figure=figure)]


def _flow(flow: list[list[float]]) -> Section:
    donors, recipients, transfers, gains = np.array(flow).T
    size = int(max(donors.max(), recipients.max())) + 1
    counts = np.zeros((size, size))
    counts[donors.astype(int), recipients.astype(int)] = transfers
    figure, axes = new_axes(4.6, 3.6)
    figure.colorbar(axes.imshow(counts, cmap="Blues"), label="transfers")
    axes.set(xlabel="recipient dish", ylabel="donor dish")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True))
    text = (
        f"{transfers.sum():,.0f} transfers; the recipient's fitness gained "
        f"{gains.sum() / transfers.sum():.4g} on average."
    )
    return Section("Gene flow between dishes", text, figure=figure)
