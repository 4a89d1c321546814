"""Noticing that a problem or an outside optimiser was edited between a study's sittings."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import inspect
import json
import textwrap

import numpy as np

from pilus.api.fitness import UserFitness
from pilus.engine.population import Population
from pilus.engine.storage.describe import describe
from pilus.engine.storage.rescore import changed_scores
from pilus.errors import FitnessError
from pilus.numerics.arrays import Floats
from pilus.numerics.streams import new_stream
from pilus.problems import Problem
from pilus.studies.design import Treatment
from pilus.studies.journal import Row
from pilus.studies.outside import Outside

GENES_KEPT = 100_000


def recipe(problem: Problem, treatment: Treatment) -> str:
    """A hash of what decides a run but is not in the study's identity.

    That is the problem's guess, and an outside optimiser's source without its comments.
    """
    source = None
    if isinstance(treatment.method, Outside):
        with contextlib.suppress(OSError, TypeError, SyntaxError):  # it has no source to read
            text = textwrap.dedent(inspect.getsource(treatment.method.function))
            source = ast.unparse(ast.parse(text))
    parts = json.dumps(describe([problem.x0, problem.sigma, source]))
    return hashlib.sha256(parts.encode()).hexdigest()[:16]


def witness(best: Population) -> Row:
    """A genome with its scores, for `changed_score`; nothing if it is large or no numbers."""
    if any(array.dtype.kind not in "biuf" or array.size > GENES_KEPT for array in best.genes):
        return {}
    genes = [array.tolist() for array in best.genes]
    return {"genes": genes, "scores": best.scores[0].tolist(), "missed": best.violation.item(0)}


def noisy_witness(problem: Problem, best: Population) -> Row:
    """As `witness`, with the scores under one fixed generator, if that makes them repeatable."""
    fitness = UserFitness(problem)
    try:
        first, second = _scored(fitness, best), _scored(fitness, best)
    except FitnessError:
        return {}
    best.scores[0] = first[0, : best.scores.shape[1]] * fitness.signs
    if fitness.constrained:
        best.violation[0] = first[0, -1]
    return witness(best) if np.isfinite(first).all() and (first == second).all() else {}


def changed_score(problem: Problem, row: Row) -> str | None:
    """Score a stored run's best genome again, and say how it differs, if it does."""
    if "genes" not in row:
        return None
    fitness = UserFitness(problem)
    models = fitness.space.sample(new_stream(0), 0)
    genes = tuple(np.array(x, model.dtype) for x, model in zip(row["genes"], models, strict=True))
    stored = Population.unscored(genes, len(row["scores"]))
    stored.scores[0], stored.violation[0] = row["scores"], row["missed"]
    return changed_scores(fitness, stored, _scored(fitness, stored))


def _scored(fitness: UserFitness, genomes: Population) -> Floats:
    return fitness.score(genomes.genes, np.zeros(1, np.int64), (0,))
