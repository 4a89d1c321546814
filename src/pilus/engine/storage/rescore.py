"""Catching a changed fitness function on resume."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pilus.engine.loop import Loop
from pilus.engine.population import Population
from pilus.engine.protocols import Fitness
from pilus.numerics.arrays import Floats


def check_scores(loop: Loop, score: Callable[..., Floats], count: int) -> str | None:
    """Score the best and a few other stored genomes again, and say how any differs."""
    dish, fitness = loop.state.dishes[0], loop.search.fitness
    if fitness.noisy or not fitness.repeatable or not loop.search.size:
        return None
    members = dish.members
    rows = np.flatnonzero(~members.changed & (members.scores[:, 0] < np.inf))
    rows = rows[:: max(1, len(rows) // count)][:count]
    held = [] if dish.best.members is None else [dish.best.members.take([0])]
    # Just after a restart the dish has no scores, but the user's fitness has earlier ones.
    if not held and fitness.external:
        best = loop.state.best().members
        held = [] if best is None else [best.take([0])]
    stored = Population.joined([*held, members.take(rows)])
    stored = stored.take(np.flatnonzero(stored.scores[:, 0] < np.inf))
    if not len(stored):
        return None
    values = score(stored.genes, np.arange(len(stored)), loop.evaluation_id(dish))
    return changed_scores(fitness, stored, values)


def changed_scores(fitness: Fitness, stored: Population, values: Floats) -> str | None:
    """Say how the values that a fitness gives now differ from some genomes' stored scores."""
    expected = stored.scores * fitness.signs
    if fitness.constrained:
        expected = np.column_stack([expected, stored.violation])
    if values.shape != expected.shape:
        return f"it gives {values.shape[1]} values a genome, not {expected.shape[1]}"
    differing = np.argwhere(~np.isclose(values, expected, rtol=1e-9, atol=0))
    if not len(differing):
        return None
    place = tuple(differing[0])
    return f"a stored genome scored {expected[place]:.12g} and now scores {values[place]:.12g}"
