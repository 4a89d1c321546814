"""The experiment of Moreira, Teixeira and Oliveira (2010): RIGA against the GA on CEC 2005."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pilus.algorithms.genetic import GA, RIGA
from pilus.errors import InputError
from pilus.numerics.arrays import Floats
from pilus.problems import Problem, cec2005
from pilus.studies.claims import Claim, Reproduction, Request
from pilus.studies.journal import Journal, Row, run_seed
from pilus.studies.tidy import run_key
from pilus.studies.trial import columns, solve

if TYPE_CHECKING:
    from pilus.report.page import Section

FUNCTIONS = 1, 2, 3, 5
GENES = 10
VIRAL, PLAIN, LONGER = "RIGA", "GA, equal generations", "GA, equal evaluations"
Findings = dict[str, list[Row]]
"""Each function's replicates. A replicate holds the three algorithms' runs, by name."""


def reproduce(request: Request) -> Reproduction:
    """Run it. `request.data` may name the folder of the suite's official files."""
    if len(request.data) > 1 or not all(path.is_dir() for path in request.data):
        raise InputError("riga takes one --data folder, that of the official CEC 2005 files")
    data = request.data[0] if request.data else None
    generations, replicates = (25, 6) if request.quick else (100, 30)
    problems = {f"F{number}": cec2005(number, GENES, data=data) for number in FUNCTIONS}
    journal = Journal(request.folder)
    functions = {name: problem.fitness for name, problem in problems.items()}
    journal.claim({"paper": "riga", "seed": request.seed, "generations": generations} | functions)
    tasks = {
        run_key(name, number): (problem, generations, run_seed(request.seed, name, number))
        for name, problem in problems.items()
        for number in range(1, replicates + 1)
    }
    rows = journal.run(_replicate, tasks, request.workers, request.executor, request.progress)
    found = {name: rows[i * replicates : (i + 1) * replicates] for i, name in enumerate(problems)}
    riga = RIGA()
    choices = [
        "No number survives in our copy of the paper, so every setting is ours, and its Table I "
        "cannot be compared.",
        f"{GENES} dimensions, {generations} generations and {replicates} replicates, on "
        f"{'the official' if data else 'generated'} shifts and matrices.",
        f"The GA: {riga.size} members, tournaments of 2, two-point crossover at 0.8, one gene in "
        f"{GENES} redrawn, and one elite.",
        f"RIGA adds {riga.viruses} viruses, an infection rate of {riga.infection_rate}, viral "
        f"elitism of {riga.viral_elitism} and an internal rate of {riga.internal_rate}.",
        "The functions are minimised, and figures are errors: the distance from the optimum's "
        "value. A verdict needs p < 0.05 in Wilcoxon's test of runs from one first population.",
    ]
    runs = [
        {"function": name, "algorithm": algorithm, "replicate": number}
        | {key: value for key, value in run.items() if key != "curve"}
        for name in found
        for number, row in enumerate(found[name], 1)
        for algorithm, run in row.items()
    ]
    title = "RIGA (Moreira, Teixeira and Oliveira 2010)"
    title += ", at small sizes" if request.quick else ""
    return Reproduction(title, _claims(found), choices, runs, lambda: _sections(found))


def _replicate(task: tuple[Problem, int, int]) -> Row:
    """One seed gives all three the same first population."""
    problem, generations, seed = task
    assert problem.optimum is not None
    crossover, mutation = RIGA().usual_operators(problem.space)
    plain = GA(crossover=crossover, mutation=mutation)
    viral = solve(problem, RIGA(), seed=seed, max_generations=generations)
    results = {
        VIRAL: viral,
        PLAIN: solve(problem, plain, seed=seed, max_generations=generations),
        LONGER: solve(problem, plain, seed=seed, max_evaluations=viral.evaluations),
    }
    row = {}
    for name, result in results.items():
        history = columns(result)
        best, mean = (history[key] - problem.optimum for key in ("best", "mean"))
        row[name] = {key: getattr(result, key) for key in ("seed", "generations", "evaluations")}
        row[name] |= {"first_average": mean[0], "best": best[-1], "average": mean[-1]}
        if name != LONGER:
            row[name]["curve"] = {"best": best.tolist(), "average": mean.tolist()}
    return row


def _sample(rows: list[Row], algorithm: str, measure: str) -> Floats:
    return np.array([row[algorithm][measure] for row in rows])


def _claims(found: Findings) -> list[Claim]:
    from pilus.studies.verdicts import jointly, lower

    def versus(paper: str, own: str, rival: str, theirs: str, more: str = "") -> Claim:
        lines, verdicts = [], []
        for name, rows in found.items():
            ours, other = _sample(rows, VIRAL, own), _sample(rows, rival, theirs)
            verdict, test = lower(ours, other, paired=True)
            verdicts.append(verdict)
            lines.append(
                f"{name}: median error {np.median(ours):.4g} against {np.median(other):.4g}; "
                f"RIGA ahead in {(ours < other).sum()} of {len(rows)}; {test}"
            )
        lines.append(
            f"Significantly ahead on {verdicts.count(True)} of the {len(verdicts)} functions, "
            f"and behind on {verdicts.count(False)}."
        )
        return Claim(paper, "\n".join([*lines, more]).strip(), jointly(verdicts))

    every = [row for rows in found.values() for row in rows]
    cost = _sample(every, VIRAL, "evaluations").sum() / _sample(every, PLAIN, "evaluations").sum()
    beaten = ", ".join(
        f"{name} {(_sample(rows, VIRAL, 'average').min() < _sample(rows, PLAIN, 'best')).sum()}"
        for name, rows in found.items()
    )
    return [
        versus(
            "From the same first population, RIGA's best beats the GA's on every function.",
            "best", PLAIN, "best",
            f"In equal generations RIGA used {cost:.2f} times the evaluations.",
        ),
        versus(
            "RIGA is the more efficient (our test: its best beats the GA's at equal evaluations).",
            "best", LONGER, "best",
        ),
        versus("RIGA raises the population's average fitness.", "average", PLAIN, "average"),
        versus(
            "RIGA's average beats even the GA's best.", "average", PLAIN, "best",
            f"The GA's runs whose best is behind the best of RIGA's averages: {beaten}.",
        ),
    ]  # fmt: skip


def _sections(found: Findings) -> list[Section]:
    from pilus.report.page import Section
    from pilus.studies import figures

    measures = "best", "average", "evaluations"
    table = [
        (name, algorithm, *(float(np.median(_sample(rows, algorithm, x))) for x in measures))
        for name, rows in found.items()
        for algorithm in rows[0]
    ]
    heads = "function", "algorithm", "error of the best", "average error", "evaluations"
    sections = [Section("Best and average", "Medians over the runs.", columns=heads, rows=table)]
    for name, rows in found.items():
        series = {
            f"{label}, {measure}": np.quantile(
                [row[algorithm]["curve"][measure] for row in rows], [0.25, 0.5, 0.75], axis=0
            )
            for label, algorithm in (("RIGA", VIRAL), ("GA", PLAIN))
            for measure in ("best", "average")
        }
        generations = np.arange(rows[0][VIRAL]["generations"] + 1)
        figure = figures.lines(generations, series, ("generation", "error"))
        bests = {algorithm: _sample(rows, algorithm, "best") for algorithm in rows[0]}
        sections += [
            Section(f"{name} by generation", "The median and the quartiles.", figure=figure),
            Section(f"{name} by algorithm", figure=figures.boxes(bests, "error of the best")),
        ]
    return sections
