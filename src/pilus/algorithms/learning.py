"""The methods with which the default spends its first evaluations, learning from each."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.algorithms.restarts import Restart
from pilus.engine.protocols import Memory, Search, Space, Step
from pilus.operators.additive.step import Additive
from pilus.operators.surrogate.bayesian import Bayesian
from pilus.operators.surrogate.guided import QUADRATIC_GENES, GuidedCMA
from pilus.operators.walk import MOST_MOVES, Anneal, move_counts
from pilus.spaces.guess import window
from pilus.spaces.mixed import Mixed
from pilus.spaces.subset import Subset
from pilus.spaces.vectors import Real, Vector

MODELLED_GENES = 40
FEW_VALUES = 8
GUESS_REACH = 10
LONGEST_WALK = 60_000


@dataclass(frozen=True)
class Guided:
    """Runs of `GuidedCMA` on reals: from the centre or the guess, and then from random places."""

    def horizon(self, space: Space) -> int:
        return 100 * space.size if space.size <= QUADRATIC_GENES else 20 * space.size

    def restart(self, turn: Restart) -> Search:
        space = cast(Vector, turn.space)
        size = max(5 * (4 + int(3 * math.log(space.size))), 2 * turn.fitness.batch)
        start = "member" if turn.number else "centre" if turn.initial is None else "best"
        step = GuidedCMA(self.horizon(space), size, start)
        members = turn.members(turn.fitness.batch)
        return Search(space, turn.fitness, [step], members, initial=turn.initial)


@dataclass(frozen=True)
class Modelled:
    """One run of `Bayesian`, for mixed spaces and for several objectives."""

    def horizon(self, space: Space) -> int:
        return min(50 + 10 * space.size, 200)

    def restart(self, turn: Restart) -> Search:
        space = cast(Vector, turn.space)
        if space.guess:
            origin, sigma = space.guess
            wide = space.high - space.low > GUESS_REACH**2 * sigma
            space = window(space, origin, np.where(wide, GUESS_REACH * sigma, np.inf))
        step = Bayesian(self.horizon(space), design=min(4 + space.size // 2, 10))
        members = turn.members(turn.fitness.batch)
        return Search(space, turn.fitness, [step], members, initial=turn.initial)


@dataclass(frozen=True)
class Walk:
    """One run of `Anneal`, for bits, choices and subsets. Under constraints `Additive` leads.

    Attributes
    ----------
    lesson
        What `Additive` has learned in a related problem.
    """

    lesson: Memory | None = None

    def horizon(self, space: Space) -> int:
        return min(100 * int((move_counts(space) - 1).sum()), LONGEST_WALK)

    def restart(self, turn: Restart) -> Search:
        step: Step = Anneal(self.horizon(turn.space) << min(turn.number, 20))
        if isinstance(turn.space, Vector) and not turn.number:
            step = Additive(step, self.lesson)
        members = turn.members(turn.fitness.batch)
        return Search(turn.space, turn.fitness, [step], members, initial=turn.initial)


def few_valued(space: Vector) -> bool:
    """Whether every gene is a label, or a whole number of few values."""
    return bool((space.nominal | (space.discrete & (space.high - space.low < FEW_VALUES))).all())


def can_model(space: Space) -> bool:
    """Whether a space is small and smooth enough for a Gaussian process."""
    if not isinstance(space, Vector) or (isinstance(space, Mixed) and space.has_order):
        return False
    return space.size <= MODELLED_GENES and space.combinations > 1


def can_walk(space: Space) -> bool:
    """Whether a space has moves, and few enough to remember."""
    if not isinstance(space, Subset) and (isinstance(space, Real) or not isinstance(space, Vector)):
        return False
    counts = move_counts(space)
    return space.combinations > 1 and len(counts) * int(counts.max()) <= MOST_MOVES


def learners(space: Space) -> list[Guided | Modelled | Walk]:
    """The methods for a space, in order. Each runs until the evaluations reach its horizon."""
    if isinstance(space, Subset):
        return [Walk()] * can_walk(space)
    if not isinstance(space, Vector):
        return []
    if few_valued(space) and not isinstance(space, Mixed):
        return [Walk()] * can_walk(space)
    if not can_model(space):
        return []
    return [Guided() if space.continuous else Modelled()]
