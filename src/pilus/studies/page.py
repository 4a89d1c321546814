"""A study's report, from its result.json and figures.json alone."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pilus.errors import check_option
from pilus.report.page import Section, render_fragment, render_page, style
from pilus.report.settings import closing_sections
from pilus.studies import figures, wording
from pilus.studies.wording import Record

BOXES_DRAWN = 60
LINES_DRAWN = 10
PAIRS_SHOWN = 500
_READING = (
    "Each run is one sample. The interval of a median assumes no distribution, and needs at least "
    "six runs. A12 is the probability that a run of the first treatment beats a run of the second. "
    "The tests of pairs are corrected by Holm's method within each problem, and one treatment is "
    "called better if the corrected p is below 0.05."
)


def study_page(record: Record, data: Record) -> str:
    """The whole page."""
    with style():
        sections = [Section("Design", f"{wording.design(record)}.\n\n{_READING}")]
        if len(record["problems"]) > 1:
            sections.append(_table("Over all problems", "", wording.rank_table(record)))
        for name, problem in record["problems"].items():
            sections += [_result(name, problem, data), *_details(name, problem, data)]
        return render_page(record["title"], [*sections, *closing_sections(record)])


def study_fragment(record: Record, data: Record) -> str:
    """The results alone, for a notebook."""
    with style():
        return render_fragment([_result(x, own, data) for x, own in record["problems"].items()])


def plot(data: Record, problem: str, kind: str) -> Figure:
    """One of a problem's plots, of its best treatments."""
    check_option("the problem", problem, data)
    own = data[problem]
    curves = ("convergence",) if own["measure"] == "fitness" else ()
    check_option("kind", kind, ("box", *curves, "diversity"))
    names = own["order"][: BOXES_DRAWN if kind == "box" else LINES_DRAWN]
    with style():
        if kind == "diversity":
            series = {name: own["treatments"][name]["diversity"] for name in names}
            labels = "evaluations", "distance of genomes"
            return figures.lines(own["evaluations"], series, labels, log=False)
        if kind == "box":
            values, measure = _errors({name: own["values"][name] for name in names}, own)
            return figures.boxes(values, measure)
        best = {name: own["treatments"][name]["best"] for name in names}
        values, measure = _errors(best, own)
        return figures.lines(own["evaluations"], values, ("evaluations", measure))


def _errors(values: Record, own: Record) -> tuple[dict[str, Any], str]:
    """The fitness; or its distance from a known optimum, where a logarithmic axis shows more."""
    optimum = own["optimum"]
    arrays = {name: np.array(each, np.float64) for name, each in values.items()}
    errors = {name: abs(each - (optimum or 0)) for name, each in arrays.items()}
    if optimum and figures.spans_magnitudes(np.concatenate(list(errors.values()), axis=None)):
        return errors, "distance from the optimum"
    return arrays, own["measure"]


def _result(name: str, problem: Record, data: Record) -> Section:
    said = [
        wording.aim(problem).capitalize() + _cut(problem, BOXES_DRAWN),
        *wording.remarks(problem),
    ]
    columns, rows = wording.summary_table(problem)
    text = "\n\n".join(f"{line}." for line in said)
    return Section(name, text, figure=plot(data, name, "box"), columns=columns, rows=rows)


def _details(name: str, problem: Record, data: Record) -> list[Section]:
    sections = []
    if pairs := problem["pairs"]:
        text = f"By the {pairs[0]['test']} test. The difference is that of the medians."
        if len(pairs) > PAIRS_SHOWN:
            text += f" These are the first {PAIRS_SHOWN}; pairs.csv has all {len(pairs):,}."
        sections.append(_table(f"{name}: pairs", text, wording.pair_table(pairs[:PAIRS_SHOWN])))
    if problem["measure"] == "fitness":
        text = f"The median and the quartiles of the best so far{_cut(problem, LINES_DRAWN)}."
        figure = plot(data, name, "convergence")
        sections.append(Section(f"{name}: convergence", text, figure=figure))
    if any(any(each["diversity"]) for each in data[name]["treatments"].values()):
        text = f"The median over the runs{_cut(problem, LINES_DRAWN)}."
        sections.append(Section(f"{name}: diversity", text, figure=plot(data, name, "diversity")))
    flow = [
        (row["treatment"], f"{row['transfers']:,.1f}", wording.number(row["transfer_gain"], 4))
        for row in problem["summary"]
        if row["transfers"]
    ]
    if flow:
        columns = "treatment", "transfers a run", "recipient's mean gain"
        sections.append(Section(f"{name}: gene flow between dishes", columns=columns, rows=flow))
    return sections


def _cut(problem: Record, most: int) -> str:
    return f"; the best {most} treatments are drawn" if len(problem["summary"]) > most else ""


def _table(title: str, text: str, table: wording.Table) -> Section:
    return Section(title, text, columns=table[0], rows=table[1])
