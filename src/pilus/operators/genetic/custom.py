"""A user's own operators, from plain functions of one or two genomes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_rate
from pilus.numerics.arrays import Ints
from pilus.numerics.streams import generator


@dataclass(frozen=True)
class _Custom:
    function: Callable[..., Any]
    rate: float = 1.0

    def __post_init__(self) -> None:
        check_rate("rate", self.rate)
        if not callable(self.function):
            raise InputError(f"an operator needs a function, not {self.function!r}")

    def write(self, dish: Dish, rows: Ints, genomes: list[Any]) -> None:
        if not len(rows):
            return
        try:
            if any(genome is None for genome in genomes):
                raise InputError("it returned None")
            genes = dish.space.encode(genomes)
        except InputError as error:
            raise InputError(f"{self!r} must return a valid genome: {error}") from None
        for target, array in zip(dish.brood.genes, genes, strict=True):
            target[rows] = array
        dish.brood.changed[rows] = True


@stored_as("Mutation")
@dataclass(frozen=True)
class Mutation(_Custom):
    """A mutation by your own function, ``function(genome, rng)``, which returns the mutant.

    Each child is mutated with probability `rate`.

    Parameters
    ----------
    function
        It gets a copy of a genome and a NumPy generator.
    rate
        Each child's chance of a mutation.
    """

    def __call__(self, dish: Dish) -> None:
        rng, genes = generator(dish.stream), dish.brood.genes
        rows = np.flatnonzero(rng.random(len(dish.brood)) < self.rate)
        mutants = [self.function(dish.space.decode(genes, row), rng) for row in rows.tolist()]
        self.write(dish, rows, mutants)


@stored_as("Crossover")
@dataclass(frozen=True)
class Crossover(_Custom):
    """A crossover by your own function, ``function(one, other, rng)``, which returns one child.

    A pair is crossed with probability `rate`, and the function is then called once in each order.

    Parameters
    ----------
    function
        It gets copies of two genomes and a NumPy generator.
    rate
        The chance that a pair of children is crossed.
    """

    def __call__(self, dish: Dish) -> None:
        rng, genes, decode = generator(dish.stream), dish.brood.genes, dish.space.decode
        pairs = np.flatnonzero(rng.random(len(dish.brood) // 2) < self.rate)
        rows = np.concatenate([2 * pairs, 2 * pairs + 1])
        children = [self.function(decode(genes, row), decode(genes, row ^ 1), rng) for row in rows]
        self.write(dish, rows, children)
