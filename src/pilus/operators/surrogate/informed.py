"""`GuidedCMA` from a place near the optimum, with the curvature that another search has learned.

The model expects a bowl of that shape, so it needs a point for each gene before its first step, and
not one for each pair of genes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Floats
from pilus.operators.cma.covariance import factorise
from pilus.operators.surrogate.algebra import inverse_from
from pilus.operators.surrogate.guided import KEY, QUADRATIC_GENES, GuidedCMA, learned_covariance

FIRST_WEIGHTS = 1.0, 1.0, 1e-4, 1e-3, 1e-3, 1e-5, 1e-8
"""Of the local model's terms: a slope and the bowl, and little else until the calls ask for it."""
FIRST_RADIUS = 3.0


@dataclass(frozen=True, eq=False)
class InformedCMA(GuidedCMA):
    """One run from the first member.

    Attributes
    ----------
    covariance
        Of the first steps in the free genes.
    curved
        Whether its inverse is the fitness's curvature, up to a factor.
    first
        The number of the first trial that the model may use.
    """

    covariance: Floats = field(default_factory=lambda: np.eye(1))
    curved: bool = False
    first: int = 0

    def _begin(self, dish: Dish) -> Memory:
        memory, (normal, unit, _, _) = super()._begin(dish), self._frame(dish)
        state = memory["normal"]
        state["mean"] = dish.members.genes[0][0, normal.loci] / unit
        if normal.adopt(state, self.covariance, unit) and self.curved:
            memory.update(informed=True, curvature=inverse_from(state["factor"].T))
            memory.update(weights=np.array(FIRST_WEIGHTS), radius=FIRST_RADIUS)
        first = min(self.first, len(cast(Population, dish.trials.whole())) - 1)
        memory.update(first=first, seen=dish.trials.count, pool=self._sample(dish, memory))
        return memory


def learned_shape(dish: Dish) -> Floats | None:
    """The inverse of the curvature that a dish's model has found, or else its covariance."""
    memory = dish.memory.get(KEY, {})
    if (curvature := memory.get("curvature")) is not None:
        factor, unit = np.zeros_like(curvature), memory["unit"]
        whole = memory["informed"] or len(unit) <= QUADRATIC_GENES
        if whole and factorise(curvature, factor):
            return np.asarray(inverse_from(factor.T) * np.outer(unit, unit))
    return learned_covariance(dish)
