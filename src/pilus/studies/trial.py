"""One run of a study, boiled down to its row of the journal."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pilus.algorithms.protocol import Algorithm
from pilus.api.fitness import UserFitness
from pilus.api.optimize import optimize
from pilus.api.result import Result
from pilus.engine.history import COLUMNS
from pilus.engine.population import Population
from pilus.engine.stops import Stops
from pilus.engine.workers.pool import LOST
from pilus.errors import FitnessError, InputError
from pilus.numerics.arrays import Floats, Ints
from pilus.problems import Problem
from pilus.studies.design import NEEDS_REFERENCE, Study, has_front, maximized, place
from pilus.studies.edits import noisy_witness, witness
from pilus.studies.journal import Row
from pilus.studies.outside import Outside

CURVE_POINTS = 60
REPLICATES_DRAWN = 100
_TOLD = "violation", "evaluations", "failures", "seconds", "stop_reason"
_Run = tuple[Row, Floats, Population | None]


class Trial(NamedTuple):
    """One run: a problem's name, a treatment's index, a replicate from 1, and its seed.

    `recipe` is stored with the run, and `kept` says whether there is a journal to store it in.
    """

    problem: str
    treatment: int
    replicate: int
    seed: int
    recipe: str
    kept: bool


def run_trial(study: Study, trial: Trial, **shared: Any) -> Row:
    """Do a run. The first replicates also keep a curve, and the very first its best genome.

    `shared` is the workers and executor of a run that killed its worker. They then get only its
    fitness calls, which finds the genome to blame.
    """
    problem, treatment = study.problems[trial.problem], study.treatments[trial.treatment]
    name = f"{treatment.name} on {trial.problem}, replicate {trial.replicate} (seed {trial.seed})"
    try:
        with place(name):
            if shared and (isinstance(treatment.method, Outside) or UserFitness(problem).compiled):
                raise FitnessError(LOST)
            if isinstance(treatment.method, Outside):
                row, curve, best = _outside(study, problem, treatment.method, trial.seed)
            else:
                row, curve, best = _inside(study, problem, treatment.method, trial.seed, shared)
    except FitnessError as error:
        raise FitnessError(f"{name}: {error}", error.genome) from error.__cause__
    if trial.replicate <= REPLICATES_DRAWN:
        row["curve"] = _thinned(curve).tolist()
    if trial.replicate == 1 and best is not None:
        if not problem.noisy:
            row |= witness(best.take([0]))
        elif trial.kept and not (trial.treatment or study.timeout or shared):
            row |= noisy_witness(problem, best.take([0]))
    return row | {"recipe": trial.recipe}


def solve(problem: Problem, algorithm: Algorithm, **options: Any) -> Result:
    """One replicate's search. An interrupted one is no replicate, so it gives no result."""
    result = optimize(problem, algorithm=algorithm, progress=False, **options)
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return result


def columns(result: Result) -> dict[str, Floats]:
    """A result's history by column, without the cost of pandas."""
    return dict(zip(COLUMNS, result.state.history_rows().T, strict=True))


def _inside(study: Study, problem: Problem, algorithm: Algorithm, seed: int, shared: Row) -> _Run:
    faults = {"on_error": study.on_error, "timeout": study.timeout}
    result = solve(problem, algorithm, seed=seed, **faults, **shared, **study.stops(problem))
    if np.ndim(result.fitness) and np.shape(np.array(problem.reference)) != result.front.shape[1:]:
        raise InputError(f"{NEEDS_REFERENCE}, with a number for each objective")
    flow = result.state.history.flow.values()
    row = {name: getattr(result, name) for name in ("fitness", "generations", *_TOLD)}
    row |= {"transfers": sum(x[0] for x in flow), "transfer_gain": sum(x[1] for x in flow)}
    column = columns(result)
    firsts = np.flatnonzero(np.diff(column["generation"], prepend=-1))
    better = np.fmax if maximized(problem) else np.fmin
    best = better.accumulate(np.where(column["violation"] == 0, column["best"], np.nan))
    if has_front(problem):  # the history holds no hypervolume
        row["fitness"], best[:] = result.hypervolume, np.nan
    lasts = np.append(firsts[1:], len(best)) - 1
    diversity = np.add.reduceat(column["diversity"], firsts) / (lasts - firsts + 1)
    curve = np.column_stack([column["evaluations"][lasts], best[lasts], diversity])
    return row, curve, result.state.best().members


def _outside(study: Study, problem: Problem, optimiser: Outside, seed: int) -> _Run:
    fitness = UserFitness(problem, rank_failures=study.on_error == "worst")
    meter = optimiser.run(fitness, Stops(**study.stops(problem)), seed, problem.x0)
    row = {"fitness": meter.best} | {name: getattr(meter, name) for name in _TOLD}
    curve = np.array([(*gain, np.nan) for gain in meter.gains]).reshape(-1, 3)
    assert meter.genes is not None
    best = Population.unscored(meter.genes)
    best.scores[:], best.violation[:] = fitness.signs[0] * meter.best, meter.violation
    return row, curve, best


def _thinned(curve: Floats) -> Floats:
    """Rows of (evaluations, best, diversity), closer together early on, where more happens."""
    if len(curve) <= CURVE_POINTS:
        return curve
    marks = curve[-1, 0] * np.linspace(0, 1, CURVE_POINTS) ** 2
    rows: Ints = np.unique(np.maximum(curve[:, 0].searchsorted(marks, "right") - 1, 0))
    return curve[rows]
