"""`pilus reproduce`."""

from __future__ import annotations

import dataclasses
import textwrap
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from pilus.cli.options import COMMON, LIMITS, Common
from pilus.cli.session import resumable, session
from pilus.errors import InputError, check_option
from pilus.studies.claims import EXPERIMENTS, Reproduction, Request
from pilus.studies.tidy import write_rows

WIDTH = 100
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
    from pilus.api.result import write_summary
    from pilus.engine.execution import Execution

    check_option("the experiment", name, EXPERIMENTS)
    files = "finished.jsonl", "runs.csv"
    with session(common, LIMITS, data or (), files) as run, resumable(run.folder, run.common):
        common = run.common
        if run.limits != LIMITS:
            raise InputError("a reproduction has the paper's own stops; leave these out")
        seed = 1 if common.seed is None else common.seed
        Execution(seed=seed, workers=run.workers)
        request = Request(
            quick, data or (), seed, run.workers,
            run.executor, run.folder, False if common.quiet else None,
        )  # fmt: skip
        found: Reproduction = import_module(f"pilus.studies.papers.{name}").reproduce(request)
        claims = [dataclasses.asdict(claim) for claim in found.claims]
        record: dict[str, Any] = {"tool": "reproduce", "title": found.title, "seed": seed}
        record |= {"quick": quick, "summary": _lines(found)}
        record |= {"claims": claims, "our_choices": list(found.choices), "inputs": run.inputs}

        def save(folder: Path, report: bool) -> None:
            write_rows(folder / "runs.csv", found.runs)
            write_summary(folder, record, (lambda: _page(found)) if report else None)

        run.finish(record["summary"], lambda: record, save)
    return 0


def _lines(found: Reproduction) -> list[str]:
    lines = [found.title]
    for claim in found.claims:
        lines += ["", *_wrapped("claim: ", claim.paper), *_wrapped(" ours: ", claim.ours)]
        lines.append(f"       {_VERDICTS[claim.agrees]}")
    lines += ["", "Our own choices:"]
    return lines + [line for choice in found.choices for line in _wrapped("- ", choice)]


def _wrapped(label: str, text: str) -> list[str]:
    indent = " " * len(label)
    return [
        textwrap.fill(
            line, WIDTH, initial_indent=indent if number else label,
            subsequent_indent=indent + "  " * ("\n" in text), break_on_hyphens=False,
        )
        for number, line in enumerate(text.split("\n"))
    ]  # fmt: skip


def _page(found: Reproduction) -> str:
    from pilus.report.page import Section, render_page, style

    claims = [
        Section(
            f"Claim {number}: {_VERDICTS[claim.agrees]}", claim.paper, f"Our figures:\n{claim.ours}"
        )
        for number, claim in enumerate(found.claims, 1)
    ]
    choices = Section("Our own choices", "\n\n".join(found.choices))
    with style():
        return render_page(found.title, [*claims, *found.sections(), choices])
