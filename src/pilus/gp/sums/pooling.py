"""One formula from the terms of all dishes, for tables that hold more than one dish's can say.

Dishes that search apart fit different noise. So their terms together predict better than any one
dish's, and better than their joint size would suggest.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.gp.sums.penalised import PenalisedError
from pilus.numerics.arrays import Array

POOLED_SIZE = 100
FULL = 0.8
"""A formula of this share of the size limit was probably held back by it."""
_ITERATIONS = 20


def leaders(dishes: Sequence[Dish], limit: int) -> list[Array]:
    """Each dish's best genome, if there are several and the size limit held one back."""
    fronts = [dish.memory["front"] for dish in dishes if "front" in dish.memory]
    sizes = [int(front.scores[:, 0].argmin()) for front in fronts]
    if len(fronts) < 2 or max(sizes) < FULL * limit:
        return []
    return [
        front.genes[0][size, : front.genes[1][size]]
        for front, size in zip(fronts, sizes, strict=True)
        if front.scores[size, 0] < np.inf
    ]


def pooled(fitness: PenalisedError, trees: Sequence[Array]) -> tuple[Array, float]:
    """The terms that earn their place beside the others, tuned together; and their score."""
    nodes = np.concatenate(trees)[None]
    batch = Population.unscored((nodes, np.array([nodes.shape[1]])))
    for iterations in 0, _ITERATIONS, _ITERATIONS:
        fitness.fit_and_prune(batch, np.array([[0, iterations, POOLED_SIZE]]), 0, 1)
    return nodes[0, : batch.genes[1][0]], batch.scores.item()
