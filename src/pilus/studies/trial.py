"""One run of a study, boiled down to its row of the journal."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pilus.algorithms.protocol import Algorithm
from pilus.api.fitness import UserFitness
from pilus.api.optimize import optimize
from pilus.api.result import Result
from pilus.api.task import as_space, signs_of
from pilus.engine.history import COLUMNS
from pilus.engine.population import Genes
from pilus.engine.stops import Stops
from pilus.errors import FitnessError
from pilus.numerics.arrays import Floats
from pilus.numerics.streams import new_stream
from pilus.problems import Problem
from pilus.studies.design import Study, maximized, place
from pilus.studies.journal import Row
from pilus.studies.outside import Outside

CURVE_POINTS = 60
REPLICATES_DRAWN = 100
GENES_KEPT = 100_000
_TOLD = "violation", "evaluations", "failures", "seconds", "stop_reason"
_Run = tuple[Row, Floats, Genes | None]


class Trial(NamedTuple):
    """One run: a problem's name, a treatment's index, a replicate from 1, and its seed."""

    problem: str
    treatment: int
    replicate: int
    seed: int


def run_trial(study: Study, trial: Trial) -> Row:
    """Do a run. The first replicates also keep a curve, and the very first its best genome."""
    problem, treatment = study.problems[trial.problem], study.treatments[trial.treatment]
    name = f"{treatment.name} on {trial.problem}, replicate {trial.replicate} (seed {trial.seed})"
    try:
        with place(name):
            if isinstance(treatment.method, Outside):
                row, curve, genes = _outside(study, problem, treatment.method, trial.seed)
            else:
                row, curve, genes = _inside(study, problem, treatment.method, trial.seed)
    except FitnessError as error:
        raise FitnessError(f"{name}: {error}", error.genome) from error.__cause__
    if trial.replicate <= REPLICATES_DRAWN:
        row["curve"] = _thinned(curve).tolist()
    storable = genes and all(x.dtype.kind in "biuf" and x.size <= GENES_KEPT for x in genes)
    if trial.replicate == 1 and storable and not problem.noisy:
        row["genes"] = [array.tolist() for array in genes or ()]
    return row


def solve(problem: Problem, algorithm: Algorithm | None, **options: Any) -> Result:
    """One replicate's search. An interrupted one is no replicate, so it gives no result."""
    result = optimize(problem, algorithm=algorithm, progress=False, **options)
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return result


def columns(result: Result) -> dict[str, Floats]:
    """A result's history by column, without the cost of pandas."""
    return dict(zip(COLUMNS, result.state.history_rows().T, strict=True))


def changed_score(problem: Problem, row: Row) -> str | None:
    """Score a stored run's best genome again, and say how it differs, if it does."""
    if "genes" not in row:
        return None
    fitness = _fitness(problem, "raise")
    models = fitness.space.sample(new_stream(0), 0)
    genes = tuple(np.array(x, model.dtype) for x, model in zip(row["genes"], models, strict=True))
    values = fitness.score(genes, np.zeros(1, np.int64), (0,))[0]
    pairs = ("fitness", values[0]), ("violation", values[1:].sum())
    for name, now in pairs:
        if not np.isclose(now, row[name], rtol=1e-9, atol=0):
            return f"a stored genome's {name} was {row[name]:.12g} and is now {now:.12g}"
    return None


def _inside(study: Study, problem: Problem, algorithm: Algorithm | None, seed: int) -> _Run:
    faults = {"on_error": study.on_error, "timeout": study.timeout}
    result = solve(problem, algorithm, seed=seed, **faults, **study.stops(problem))
    flow = result.state.history.flow.values()
    row = {name: getattr(result, name) for name in ("fitness", "generations", *_TOLD)}
    row |= {"transfers": sum(x[0] for x in flow), "transfer_gain": sum(x[1] for x in flow)}
    column = columns(result)
    firsts = np.flatnonzero(np.diff(column["generation"], prepend=-1))
    better = np.fmax if maximized(problem) else np.fmin
    best = better.accumulate(np.where(column["violation"] == 0, column["best"], np.nan))
    lasts = np.append(firsts[1:], len(best)) - 1
    diversity = np.add.reduceat(column["diversity"], firsts) / (lasts - firsts + 1)
    curve = np.column_stack([column["evaluations"][lasts], best[lasts], diversity])
    winner = result.state.best().members
    return row, curve, None if winner is None else winner.genes


def _outside(study: Study, problem: Problem, optimiser: Outside, seed: int) -> _Run:
    meter = optimiser.run(_fitness(problem, study.on_error), Stops(**study.stops(problem)), seed)
    row = {"fitness": meter.best} | {name: getattr(meter, name) for name in _TOLD}
    curve = np.array([(*gain, np.nan) for gain in meter.gains]).reshape(-1, 3)
    return row, curve, meter.genes


def _fitness(problem: Problem, on_error: str) -> UserFitness:
    constraints: Any = problem.constraints or ()
    fitness = UserFitness(
        problem.fitness,
        as_space(problem.space),
        vectorized=problem.vectorized,
        noisy=problem.noisy,
        constraints=[constraints] if callable(constraints) else constraints,
        rank_failures=on_error == "worst",
    )
    fitness.signs = signs_of(problem.direction or "minimize")
    return fitness


def _thinned(curve: Floats) -> Floats:
    """Rows of (evaluations, best, diversity), closer together early on, where more happens."""
    if len(curve) <= CURVE_POINTS:
        return curve
    marks = curve[-1, 0] * np.linspace(0, 1, CURVE_POINTS) ** 2
    return curve[np.unique(np.maximum(curve[:, 0].searchsorted(marks, "right") - 1, 0))]
