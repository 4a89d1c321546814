"""A study's result.json in words and tables, for the terminal and the page alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

Record = dict[str, Any]
Table = tuple[Sequence[str], list[Sequence[Any]]]

PAIRS_PRINTED = 15
_EFFECTS = {"Kruskal-Wallis": "epsilon squared", "Friedman": "Kendall's W"}
_UNITS = {"max_evaluations": "evaluations", "max_generations": "generations", "max_time": "s"}


def number(value: float | None, digits: int = 6) -> str:
    """A figure, or a dash for one that the data cannot give."""
    return "-" if value is None or value != value else f"{value:.{digits}g}"


def design(record: Record) -> str:
    """How the replicates were made."""
    seeds = "sharing seeds between treatments" if record["paired"] else "with independent seeds"
    return f"{record['replicates']} replicates {seeds} (seed {record['seed']})"


def aim(problem: Record) -> str:
    """A problem's direction and budget."""
    budget = " or ".join(f"{limit:,} {_UNITS[name]}" for name, limit in problem["budget"].items())
    better = "higher" if problem["maximized"] else "lower"
    return f"{better} {problem['measure']} is better; at most {budget} a run"


def summary_table(problem: Record) -> Table:
    """Each treatment, best first, with as many digits as tell the medians and intervals apart."""
    rows = problem["summary"]
    values = {row[name] for row in rows for name in ("median", "low", "high")}
    digits = next(
        (n for n in range(6, 12) if len({number(x, n) for x in values}) == len(values)), 12
    )
    return ("treatment", "median", "95% interval", "s.d.", "evaluations", "seconds"), [
        (
            row["treatment"],
            number(row["median"], digits),
            f"{number(row['low'], digits)} to {number(row['high'], digits)}".replace("- to -", "-"),
            number(row["sd"], 3),
            f"{row['evaluations']:,.0f}",
            number(row["seconds"], 3),
        )
        for row in rows
    ]


def pair_table(pairs: Sequence[Record]) -> Table:
    """Some pairs of treatments."""
    return ("first", "second", "difference", "A12", "Holm p", "better"), [
        (
            pair["first"],
            pair["second"],
            number(pair["difference"], 4),
            f"{pair['a12']:.2f}",
            number(pair["p_holm"], 2),
            {pair["first"]: "first", pair["second"]: "second", None: "no verdict"}[pair["better"]],
        )
        for pair in pairs
    ]


def remarks(problem: Record) -> list[str]:
    """The tests of all treatments together, and what a reader of the medians must know."""
    said = []
    if problem["tests"]:
        overall, *variances = problem["tests"]
        said.append(f"{overall['test']}: p = {number(overall['p'], 2)}")
        if overall["test"] in _EFFECTS:
            said[-1] += f", {_EFFECTS[overall['test']]} = {number(overall['effect'], 2)}"
        each = (f"{test['test']} p = {number(test['p'], 2)}" for test in variances)
        said.append(f"Equal variances: {', '.join(each)}")
    for row in problem["summary"]:
        if row["infeasible"]:
            said.append(f"{row['treatment']}: {row['infeasible']} runs NOT FEASIBLE, ranked last")
        if row["failures"]:
            said.append(f"{row['treatment']}: {row['failures']:,} evaluations gave NaN or failed")
    return said


def rank_table(record: Record) -> Table:
    """Each treatment's mean rank by median over the problems, best first."""
    ranks: dict[str, float] = defaultdict(float)
    for problem in record["problems"].values():
        for row in problem["summary"]:
            ranks[row["treatment"]] += row["rank"] / len(record["problems"])
    ordered = sorted(ranks, key=ranks.__getitem__)
    return ("treatment", "mean rank"), [(name, f"{ranks[name]:.2f}") for name in ordered]


def lines(record: Record) -> list[str]:
    """The printed result. Of many pairs it gives only those with the leader."""
    said = [f"{record['title']}: {design(record)}"]
    for name, problem in record["problems"].items():
        said += ["", f"{name} ({aim(problem)})", *_aligned(summary_table(problem))]
        said += [f"  {remark}" for remark in remarks(problem)]
        pairs = problem["pairs"]
        shown = pairs if len(pairs) <= PAIRS_PRINTED else pairs[: len(problem["summary"]) - 1]
        if pairs:
            part = "" if shown is pairs else f" ({len(shown)} of {len(pairs):,})"
            said += [f"  Pairs by {pairs[0]['test']}{part}:", *_aligned(pair_table(shown))]
    if len(record["problems"]) > 1:
        said += ["", "Over all problems", *_aligned(rank_table(record))]
    return said


def _aligned(table: Table) -> list[str]:
    rows = [table[0], *table[1]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
