"""Handing out any number of genomes, and taking their scores back in any order."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pilus.engine.dish import UNLIMITED, Dish
from pilus.engine.loop import Loop
from pilus.engine.population import Genes, join
from pilus.engine.protocols import Proposing
from pilus.numerics.arrays import Floats, Ints

Nearest: TypeAlias = Callable[[Genes, Genes], int | None]
"""Which of some genomes a single one stands for, if any."""


def rows_of(genes: Genes, rows: Ints | list[int]) -> Genes:
    """Copy some rows of each gene array."""
    return tuple([array.take(rows, 0) for array in genes])


class Queue:
    """The rows that the loop waits for go out first. Beyond them, a step proposes more.

    That is the search's own step if it is `Proposing`, and otherwise `spare`. The genomes that are
    out are the first dish's `pending`, and count against the budget.
    """

    def __init__(self, loop: Loop, spare: Proposing, nearest: Nearest) -> None:
        self.loop, self._spare, self._nearest = loop, spare, nearest

    def take(self, count: int) -> list[Genes]:
        """Up to `count` genomes that are not yet out, one by one."""
        loop, state = self.loop, self.loop.state
        if (asked := loop.ask()) is None:
            return []
        dish, rows = asked
        budget = loop.stops.max_evaluations or UNLIMITED
        count = min(count, budget - state.evaluations - len(state.dishes[0].pending))
        out = join(state.dishes[0].pending)
        taken: list[Genes] = []
        for row in rows.tolist():
            genome = rows_of(dish.batch.genes, [row])
            if len(taken) < count and not equal_rows(genome, out):
                taken.append(genome)
        if (more := count - len(taken)) > 0:
            genes = self._proposer(dish).propose(
                dish, more, join([*state.dishes[0].pending, *taken])
            )
            taken += [rows_of(genes, [row]) for row in range(len(genes[0]))]
        state.dishes[0].pending += taken
        return taken

    def give(self, genome: Genes, values: Floats) -> None:
        """Store the values of one genome, which need not have been asked for."""
        loop, state = self.loop, self.loop.state
        place = (
            self._nearest(genome, join(state.dishes[0].pending))
            if state.dishes[0].pending
            else None
        )
        meant = genome if place is None else state.dishes[0].pending[place]
        asked = loop.ask()
        if asked and (found := equal_rows(meant, rows_of(asked[0].batch.genes, asked[1]))):
            dish, rows = asked[0], asked[1][found[:1]]
            for array, told in zip(dish.batch.genes, genome, strict=True):
                array[rows] = told
            loop.tell(dish, rows, values)
        else:
            loop.receive(genome, values)
        if place is not None:
            del state.dishes[0].pending[place]

    def _proposer(self, dish: Dish) -> Proposing:
        for wrapped in self.loop.search.steps:
            step = getattr(wrapped, "step", wrapped)
            if isinstance(step, Proposing) and not dish.settled:
                return step
        return self._spare


def equal_rows(genome: Genes, genes: Genes) -> list[int]:
    """The rows that equal a genome."""
    if not genes:
        return []
    same = np.ones(len(genes[0]), np.bool_)
    for one, many in zip(genome, genes, strict=True):
        if one.dtype == object:
            same &= [repr(item) == repr(one[0]) for item in many]
        else:
            same &= (many == one).reshape(len(many), -1).all(axis=1)
    return np.flatnonzero(same).tolist()
