"""What the steps that learn from a dish's trials share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population, join

CALLS = 8
"""A generation ends once it has made this many calls."""
FRONT_CALLS = 4
"""A front can gain in several places at once, so one fit of its model names this many genomes."""


@dataclass(frozen=True)
class FromTrials:
    """A step that has one batch after another scored, as `propose` names them.

    Attributes
    ----------
    horizon
        The dish settles at this many trials, which bounds the work that goes into models.
    """

    horizon: int

    def __call__(self, dish: Dish) -> Population | None:
        batch = max(dish.fitness.batch, FRONT_CALLS if dish.fitness.objectives != 1 else 1)
        if dish.phase:
            late = dish.trials.count >= min(self.horizon, dish.trials.room)
            dish.settled = late or self.finished(dish)
            if dish.settled or dish.phase * batch >= CALLS:
                tried = cast(Population, dish.trials.scored())
                dish.members = tried.take(np.arange(len(tried))[-dish.phase * batch :])
                return None
        genes = self.propose(dish, batch, join(dish.pending))
        if not len(genes[0]):
            dish.settled = True
            return None
        dish.brood = Population.unscored(genes, dish.members.scores.shape[1])
        return dish.brood

    def propose(self, dish: Dish, count: int, pending: Genes) -> Genes:
        raise NotImplementedError

    def finished(self, dish: Dish) -> bool:
        """Whether the step has come to its own end."""
        return False


@dataclass(frozen=True)
class BestTrials:
    """An opening step: the best trials so far take the places of members, and need no call."""

    def __call__(self, dish: Dish) -> None:
        if (tried := dish.trials.scored()) is not None:
            rows = np.argsort(tried.key(), kind="stable")[: len(dish.members)]
            dish.members.put(np.arange(len(rows)), tried, rows)
