"""The treatments of PETRI's experiments, and their runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pilus.algorithms.genetic import PETRI
from pilus.api.result import Result
from pilus.engine.history import TRANSFER_COLUMNS
from pilus.engine.protocols import Step
from pilus.errors import InputError
from pilus.numerics.arrays import Floats
from pilus.operators.genetic.crossover import OnePoint, TwoPoint
from pilus.operators.transfer.conjugation import Conjugation
from pilus.problems import Problem, knapsack, michalewicz, radio
from pilus.studies.claims import Request
from pilus.studies.journal import Journal, Row, run_seed
from pilus.studies.tidy import run_key
from pilus.studies.trial import columns, solve


class Size(NamedTuple):
    size: int
    dishes: int
    generations: int
    replicates: int


PAPER = {
    "michalewicz": Size(500, 4, 700, 15),
    "knapsack": Size(10, 4, 50, 30),
    "radio": Size(500, 9, 200, 50),
}
QUICK = {
    "michalewicz": Size(40, 4, 50, 6),
    "knapsack": Size(10, 4, 50, 6),
    "radio": Size(20, 4, 20, 6),
}
RECOMBINATIONS: dict[str, Step] = {
    "conjugation": Conjugation(0.75, 0.5),
    "one-point": OnePoint(0.75),
    "two-point": TwoPoint(0.75),
}
RATES = 0.0, 0.25, 0.5, 0.75, 1.0
PAYLOADS = "segment", "chromosome"
BEST_POLICY = "max-max", "roul-r"
POLICIES = [
    (donor, recipient)
    for donor in ("max-max", "ave-max", "roul-roul", "r-r")
    for recipient in ("roul-r", "r-r", "min-r", "min-min")
]
GENERATIONS_BOXED = 20


class Treatment(NamedTuple):
    experiment: str
    recombination: str = "conjugation"
    rate: float = 1.0
    payload: str = "chromosome"
    policy: tuple[str, str] = BEST_POLICY


CONTROL = Treatment("radio", rate=0.0)
FOLLOWED = {"control": CONTROL} | {name: Treatment("radio", payload=name) for name in PAYLOADS}
"""The radio's treatments that are recorded generation by generation."""

Findings = dict[Treatment, list[Row]]


def treatments(experiment: str) -> list[Treatment]:
    """Three recombinations at five rates; on the radio, a control and 32 policies."""
    if experiment != "radio":
        return [Treatment(experiment, name, rate) for name in RECOMBINATIONS for rate in RATES]
    each = (Treatment("radio", payload=x, policy=y) for x in PAYLOADS for y in POLICIES)
    return [CONTROL, *each]


def run_experiments(request: Request, sizes: Mapping[str, Size]) -> Findings:
    """The replicates of each treatment of the experiments in `sizes`."""
    if len(request.data) > 1:
        raise InputError("petri takes one --data file, a knapsack")
    sack = knapsack(data=request.data[0] if request.data else None)
    problems = {"michalewicz": michalewicz(10), "knapsack": sack, "radio": radio()}
    journal = Journal(request.folder)
    journal.claim({"paper": "petri", "seed": request.seed, "sizes": sizes, "sack": sack.fitness})
    tasks = {
        run_key(*each, number): (problems[name], size, each, run_seed(request.seed, *each, number))
        for name, size in sizes.items()
        for each in treatments(name)
        for number in range(1, size.replicates + 1)
    }
    rows = journal.run(_replicate, tasks, request.workers, request.executor, request.progress)
    found: Findings = {}
    for (_, _, each, _), row in zip(tasks.values(), rows, strict=True):
        found.setdefault(each, []).append(row)
    return found


def dishes(found: Findings, treatment: Treatment, measure: str = "value") -> Floats:
    """A measure of each dish's last generation, as (replicates, dishes)."""
    return np.array([row[measure] for row in found[treatment]])


def tidy_rows(found: Findings) -> list[dict[str, Any]]:
    """A row for each replicate, with its dishes' values and their mean."""
    return [
        {name: getattr(each, name) for name in ("experiment", "recombination", "rate")}
        | {"payload": each.payload if each.rate else None}
        | dict(zip(("donor", "recipient"), each.policy if each.rate else (None, None), strict=True))
        | {"replicate": number, "seed": row["seed"], "evaluations": row["evaluations"]}
        | {"best_ever": row["best"], "value": float(np.mean(row["value"]))}
        | {f"dish_{index}": value for index, value in enumerate(row["value"])}
        for each, rows in found.items()
        for number, row in enumerate(rows, 1)
    ]


def _replicate(task: tuple[Problem, Size, Treatment, int]) -> Row:
    """The paper records a dish's final mean fitness; on the knapsack, its final maximum."""
    problem, size, each, seed = task
    algorithm = PETRI(
        size=size.size,
        dishes=size.dishes,
        crossover=RECOMBINATIONS[each.recombination],
        transduction_rate=each.rate,
        payload=each.payload,
        donor=each.policy[0],
        recipient=each.policy[1],
    )
    result = solve(problem, algorithm, seed=seed, max_generations=size.generations)
    history = {name: x.reshape(-1, size.dishes) for name, x in columns(result).items()}
    row = {"seed": seed, "evaluations": result.evaluations, "best": result.fitness}
    row["value"] = history["current" if each.experiment == "knapsack" else "mean"][-1].tolist()
    row["variability"] = history["std"][-1].tolist()
    return row | (_course(result, history["mean"]) if each in FOLLOWED.values() else {})


def _course(result: Result, means: Floats) -> Row:
    """The dishes' mean fitness at some generations, and its mean by role (MAF) at each."""
    boxed = np.arange(0, len(means), max(1, len(means) // GENERATIONS_BOXED))
    moves = dict(zip(TRANSFER_COLUMNS, result.state.history.transfers.rows().T, strict=True))
    maf = {"all": means[1:].mean(axis=1)}
    if len(moves["generation"]):  # at rate 1, every generation has one
        generations = moves["generation"].astype(np.int64)
        for role in "donor", "recipient":
            maf[role] = means[generations, moves[f"{role}_dish"].astype(np.int64)]
        maf["idle"] = (means[1:].sum(axis=1) - maf["donor"] - maf["recipient"]) / (
            means.shape[1] - 2
        )
    return {
        "generations": boxed.tolist(),
        "means": means[boxed].round(6).tolist(),
        "maf": {role: curve.round(6).tolist() for role, curve in maf.items()},
    }
