"""`pilus reproduce`."""

from __future__ import annotations

import dataclasses
from importlib import import_module
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pilus.cli.options import COMMON, LIMITS, Common
from pilus.cli.session import session
from pilus.errors import check_option
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.studies.claims import EXPERIMENTS, Reproduction, Request

_VERDICTS = {True: "agrees", False: "DIFFERS", None: "no verdict"}


def reproduce(
    name: str,
    /,
    *,
    quick: bool = False,
    data: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    common: Common = COMMON,
) -> int:
    """Rerun a source paper's experiments, and print its claims beside our figures.

    Parameters
    ----------
    name
        petri, riga, motif, repeats, phylo, align or tsp.
    quick
        Small sizes, for a look within seconds.
    data
        Real input files, in place of generated ones.
    """
    from pilus.api.result import json_text

    check_option("the experiment", name, EXPERIMENTS)
    with session(common, LIMITS, data or ()) as run:
        common = run.common
        request = Request(
            quick, data or (), 1 if common.seed is None else common.seed, common.workers,
            run.executor, run.folder, False if common.quiet else None,
        )  # fmt: skip
        found: Reproduction = import_module(f"pilus.studies.papers.{name}").reproduce(request)
        columns = list(dict.fromkeys(key for row in found.runs for key in row))
        rows = ([row.get(key) for key in columns] for row in found.runs)
        write_table(run.folder / "runs.csv", columns, rows)
        claims = [dataclasses.asdict(claim) for claim in found.claims]
        record = {"tool": "reproduce", "title": found.title, "seed": request.seed, "quick": quick}
        record |= {"claims": claims, "our_choices": list(found.choices), "inputs": run.inputs}
        write_text(run.folder / "result.json", json_text(record))
        if not common.no_report:
            write_text(run.folder / "report.html", _page(found))
        lines = [found.title]
        for claim in found.claims:
            lines += ["", f"claim: {claim.paper}", f" ours: {claim.ours}"]
            lines.append(f"       {_VERDICTS[claim.agrees]}")
        lines += ["", "Our own choices:", *(f"- {choice}" for choice in found.choices)]
        run.show(lines, record)
    return 0


def _page(found: Reproduction) -> str:
    from pilus.report.page import Section, render_page, style

    claims = [(claim.paper, claim.ours, _VERDICTS[claim.agrees]) for claim in found.claims]
    with style():
        return render_page(
            found.title,
            [
                Section("Claims", columns=("The paper", "Pilus", ""), rows=claims),
                *found.sections(),
                Section("Our own choices", "\n\n".join(found.choices)),
            ],
        )
