"""GAML (Lewis 1998) and GARLI (Zwickl 2006) beside the default, on the same alignments."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from statistics import median
from typing import TYPE_CHECKING, Any

from pilus.formats.alignments import Source
from pilus.formats.fasta import Sequences
from pilus.numerics.alphabets import guess_alphabet
from pilus.phylo import infer
from pilus.phylo.data.matrix import load_rows
from pilus.phylo.examples import simulate
from pilus.phylo.options import METHODS
from pilus.studies.claims import Claim, Reproduction, Request
from pilus.studies.journal import Journal

if TYPE_CHECKING:
    from pilus.report.page import Section

Run = dict[str, Any]
CLOSE = 0.1
"""The log-likelihood within which two trees count as equally good."""


def reproduce(request: Request) -> Reproduction:
    """Run each method to its own stop, and see how soon it had its best tree."""
    taxa, sites, seeds = (9, 300, 1) if request.quick else (30, 1000, 3)
    alignments: dict[str, Source] = {str(path): path for path in request.data} or {
        f"simulated, {taxa} taxa": simulate(taxa, sites, request.seed)[0]
    }
    rows = {name: load_rows(alignment)[0] for name, alignment in alignments.items()}
    journal = Journal(request.folder)
    journal.claim({"paper": "phylo", "seed": request.seed, "quick": request.quick})
    tasks = {
        f"{name} {method} {seed}": (name, rows[name], method, seed, request.quick)
        for name in rows
        for method in METHODS
        for seed in range(request.seed, request.seed + seeds)
    }
    finished = journal.run(_run, tasks, request.workers, request.executor, request.progress)
    runs: list[Run] = []
    for name in rows:
        own = [run for run in finished if run["alignment"] == name]
        best = max(run["log_likelihood"] for run in own)
        runs += [run | {"behind_best": best - run["log_likelihood"]} for run in own]
    behind, seconds, evaluations = (
        {method: median(run[key] for run in runs if run["method"] == method) for method in METHODS}
        for key in ("behind_best", "seconds", "evaluations_to_best")
    )
    claims = [
        Claim(
            "GAML: a genetic algorithm finds the maximum-likelihood tree, from random starts.",
            f"Its median tree is {behind['gaml']:.2f} log units behind the best of all runs.",
            behind["gaml"] <= CLOSE,
        ),
        Claim(
            "GAML: it needs 6% of the effort of a conventional search, on 55 rbcL sequences.",
            f"We have neither that search nor those sequences. GAML took {seconds['gaml']:.3g} s, "
            f"and the default, a local search with clade transfer, {seconds['default']:.3g} s.",
            None,
        ),
        Claim(
            "GARLI: fitted branch lengths and adapted operators improve on GAML.",
            f"It is {behind['garli']:.2f} behind the best, and comes within 1 of its own final "
            f"score after {evaluations['garli']:,.0f} evaluations; GAML after "
            f"{evaluations['gaml']:,.0f}.",
            behind["garli"] <= behind["gaml"] + CLOSE
            and evaluations["garli"] < evaluations["gaml"],
        ),
        Claim(
            "Pilus: the default's tree is as good as either's.",
            f"It is {behind['default']:.2f} behind the best, in {seconds['default']:.3g} s; GAML "
            f"took {seconds['gaml']:.3g} s and GARLI {seconds['garli']:.3g} s.",
            behind["default"] <= min(behind.values()) + CLOSE,
        ),
    ]
    choices = [
        f"Figures are medians of {seeds} seed(s) an alignment; every final tree is refitted alike.",
        "The model is HKY+F+G4 for DNA and LG+G4 for protein, for all three methods.",
        "GAML's rates and population size are from recollection: we could not get its paper.",
        "GAML and GARLI are our implementations on one likelihood kernel, not the programs.",
    ]
    if request.quick:
        choices.append("The quick run waits 100 generations for a gain, not 2,000 or 20,000.")
    return Reproduction("GAML, GARLI and the default", claims, choices, runs, partial(_table, runs))


def _run(task: tuple[str, Sequences, str, int, bool]) -> Run:
    name, rows, method, seed, quick = task
    result = infer(
        rows,
        model="LG+G4" if guess_alphabet(rows.sequences) == "protein" else "HKY+F+G4",
        method=method,
        stall=100 if quick and method != "default" else None,
        alrt=False,
        seed=seed,
        progress=False,
    )
    near = result.history[result.history["best"] >= result.log_likelihood - 1]
    return {
        "alignment": name,
        "method": method,
        "seed": seed,
        "log_likelihood": result.log_likelihood,
        "seconds": result.seconds,
        "evaluations": result.evaluations,
        "evaluations_to_best": int(near["evaluations"].min()),
    }


def _table(runs: Sequence[Run]) -> list[Section]:
    from pilus.report.page import Section

    columns = [name.replace("_", " ") for name in runs[0]]
    rows = [[f"{x:.2f}" if isinstance(x, float) else x for x in run.values()] for run in runs]
    return [Section("Runs", columns=columns, rows=rows)]
