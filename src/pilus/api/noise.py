"""Choosing and measuring the winner of a noisy search, whose best single score is a lucky one."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Generator
from typing import TypeAlias

import numpy as np

from pilus.api.result import Result
from pilus.engine.dish import UNLIMITED
from pilus.engine.population import Genes, Population
from pilus.engine.stops import Stops
from pilus.errors import InputError
from pilus.numerics.arrays import Floats, Ints
from pilus.operators.genetic.survival import lowest

MOST_EVALUATIONS = 200
MOST_FINALISTS = 10

Confirmation: TypeAlias = Generator[tuple[Genes, Ints, tuple[int, ...]], Floats, Result]


def reserve(evaluations: int) -> int:
    """How many evaluations go to the winner, of a budget or after a search of this many."""
    return min(max(evaluations // 5, 4), MOST_EVALUATIONS)


def less_reserve(stops: Stops) -> Stops:
    """The stops of the search itself."""
    if (budget := stops.max_evaluations) is None:
        return stops
    if budget <= reserve(budget):
        raise InputError("a noisy fitness needs max_evaluations of at least 5")
    return dataclasses.replace(stops, max_evaluations=budget - reserve(budget))


def confirm(result: Result, stops: Stops) -> Confirmation:
    """Race the finalists with half the reserve, and measure the winner afresh with the rest.

    It yields the arguments of `Fitness.score`, and is sent the values.
    """
    state, search = result.state, result.search
    spare = reserve(min(stops.max_evaluations or UNLIMITED, 5 * result.evaluations // 4 + 1))
    pool = [state.best().members, *(dish.members for dish in state.dishes)]
    field = Population.joined([part for part in pool if part is not None])
    field = field.take(np.flatnonzero(~field.changed))
    count = min(MOST_FINALISTS, len(field), max(1, spare // 8))
    finalists = lowest(field.key(), count)
    repeats = spare // 2 // count if count > 1 else 0
    evaluation_id = state.seed, state.search + 1, 0
    winner = int(finalists[0])
    if repeats:
        values = yield field.genes, np.repeat(finalists, repeats), (*evaluation_id, 0)
        scores = search.fitness.signs[0] * values[:, 0].reshape(count, repeats)
        means = np.array([_mean(row) for row in scores])
        winner = int(finalists[np.lexsort((means, field.violation[finalists]))[0]])
    used = count * repeats
    values = yield field.genes, np.full(spare - used, winner), (*evaluation_id, used)
    sample = values[~np.isnan(values[:, 0]), 0]
    error = sample.std(ddof=1) / math.sqrt(len(sample)) if len(sample) > 1 else math.nan
    return dataclasses.replace(
        result,
        best=search.space.decode(field.genes, winner),
        fitness=_mean(sample),
        standard_error=float(error),
        violation=float(field.violation[winner]),
        evaluations=result.evaluations + spare,
        failures=result.failures + len(values) - len(sample),
    )


def _mean(values: Floats) -> float:
    values = values[~np.isnan(values)]
    return float(values.mean()) if len(values) else math.nan
