"""What a search has learned besides its best genome, and a search that goes on from a gift."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import cast

import numpy as np

from pilus.algorithms.adaptive import CMAES
from pilus.algorithms.learning import Guided, Walk
from pilus.algorithms.restarts import FIRST_REACH, Restart, Restarts
from pilus.api.many.gifts import all_discrete, all_real, usual_part
from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory, Plan, Search
from pilus.numerics.arrays import Floats
from pilus.operators.additive.step import learned_effects
from pilus.operators.cma.covariance import factorise
from pilus.operators.cma.step import adapted_covariance
from pilus.operators.surrogate.algebra import OneThread, lapack
from pilus.operators.surrogate.guided import GuidedCMA
from pilus.operators.surrogate.informed import InformedCMA, learned_shape
from pilus.spaces.guess import window
from pilus.spaces.vectors import Vector

POOL = 64
HORIZON = 100
"""The most evaluations for each gene that a model guides, from one gift."""
STEP = 0.2
"""The first steps from a gift, as a share of the way to the nearest other donor."""
WIDEST_STEP = 0.03
"""As a share of the genes' ranges: the first steps from the only donor, and the most from any."""


def lesson_of(dish: Dish) -> Memory | None:
    """What a dish's search has learned, under one of three names.

    "shape" is that of the fitness about its optimum, as a covariance. "effects" are those of an
    additive model. A "pool" is good and varied genomes, which show what genes are linked.
    """
    if all_discrete(dish.space):
        return learned_effects(dish) or _pool(dish)
    with OneThread():
        shape = learned_shape(dish)
    shape = adapted_covariance(dish) if shape is None else shape
    return {"shape": shape} if shape is not None and np.isfinite(shape).all() else None


def _pool(dish: Dish) -> Memory | None:
    if (climbed := dish.memory.get("mixing", {}).get("climbed")) is not None:
        return {"pool": climbed[:POOL]}
    if not dish.generation or (tried := dish.trials.scored()) is None:
        return None
    best = tried.genes[0][np.argsort(tried.key(), kind="stable")[: 8 * POOL]]
    return {"pool": best[np.sort(np.unique(best, axis=0, return_index=True)[1])[: POOL // 2]]}


def pupil(plan: Plan) -> Guided | Walk | CMAES | None:
    """A plan's first method, if it is one that can go on from a gift with its lesson."""
    if not isinstance(plan, Restarts) or plan.fitness.noisy:
        return None
    first = (plan.learners or plan.methods)[0]
    usable = isinstance(first, Guided | Walk) or (isinstance(first, CMAES) and all_real(plan.space))
    return cast(Guided | Walk | CMAES, first) if usable else None


def from_gift(plan: Plan, kept: Memory, used: int) -> Search:
    """The search of a plan's `pupil` from a gift, after `used` evaluations."""
    assert isinstance(plan, Restarts)
    method, space, lesson = pupil(plan), cast(Vector, plan.space), kept["learned"] or {}
    turn = Restart(space, plan.fitness, 0, 0, kept["genes"], Archive())
    if isinstance(method, Walk):
        search = Walk(lesson if "effects" in lesson else None).restart(turn)
    elif isinstance(method, CMAES):
        search = _adapting(method, turn, kept)
    else:
        search = Guided().restart(turn)
        cold, covariance = cast(GuidedCMA, search.steps[0]), _first_steps(space, kept)
        step = InformedCMA(
            HORIZON * space.size + used,
            cold.size,
            "best",
            covariance,
            "shape" in lesson,
            kept["trials"],
        )
        search = dataclasses.replace(search, steps=[step])
    return dataclasses.replace(search, opening=[_known(kept["scored"])])


def _adapting(method: CMAES, turn: Restart, kept: Memory) -> Search:
    space = cast(Vector, turn.space)
    covariance = _first_steps(space, kept) if kept["learned"] else None
    width = _scale(space, kept, None)
    if space.guess:
        space = window(space, kept["genes"][0][0], FIRST_REACH * space.guess.sigma)
    turn = turn._replace(space=space, covariance=covariance)
    return method.search(turn, method.first_size(turn), width, True, kept["genes"])


def _first_steps(space: Vector, kept: Memory) -> Floats:
    """The covariance of the free genes: the donor's shape, on the scale of the way still to go."""
    widths = _widths(space)[space.low < space.high]
    shape, factor = np.eye(len(widths)), np.eye(len(widths))
    if kept["learned"]:
        given = kept["learned"]["shape"] / np.outer(widths, widths)
        given = (given + 1e-12 * np.diag(given.diagonal())) / given.diagonal().max()
        if factorise(given, upper := np.zeros_like(given)):
            shape, factor = given, upper
    return np.asarray(_scale(space, kept, factor) ** 2 * shape * np.outer(widths, widths))


def _scale(space: Vector, kept: Memory, factor: Floats | None) -> float:
    """A share of the way to the nearest other donor, measured by an upper Cholesky factor."""
    if kept["neighbour"] is None:
        return WIDEST_STEP
    way = ((kept["neighbour"] - kept["genes"][0][0]) / _widths(space))[space.low < space.high]
    if factor is not None:
        way = lapack().dtrtrs(factor, way, trans=1)[0]
    return min(max(STEP * float(np.sqrt((way**2).mean())), 1e-6), WIDEST_STEP)


def _widths(space: Vector) -> Floats:
    usual = usual_part(space)
    return np.where(usual.low < usual.high, usual.high - usual.low, 1.0)


def _known(scored: Population) -> Callable[[Dish], None]:
    def put(dish: Dish) -> None:
        dish.members.put(0, scored, 0)  # the gift is not paid for twice

    return put
