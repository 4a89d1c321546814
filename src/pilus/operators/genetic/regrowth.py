"""A mutation for any space, from nothing but its random genomes and its pieces."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.storage.describe import stored_as
from pilus.errors import check_rate
from pilus.numerics.streams import generator


@stored_as("Regrow")
@dataclass(frozen=True)
class Regrow:
    """With probability `rate`, a child takes a piece of a random genome, most often a short one.

    Parameters
    ----------
    rate
        Each child's chance of a mutation.
    """

    rate: float = 0.5

    def __post_init__(self) -> None:
        check_rate("the mutation rate", self.rate)

    def __call__(self, dish: Dish) -> None:
        space, brood, rng = dish.space, dish.brood, generator(dish.stream)
        rows = np.flatnonzero(rng.random(len(brood)) < self.rate)
        each = np.arange(len(rows))
        lengths = (space.size ** (rng.random(len(rows)) ** 2)).astype(np.int64)
        pieces = space.cut(dish.stream, space.sample(dish.stream, len(rows)), each, lengths, -1)
        brood.changed[rows] |= space.splice(dish.stream, pieces, each, brood.genes, rows)
