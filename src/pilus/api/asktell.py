"""Ask and tell: the same loop, with the fitness calls left to the user."""

from __future__ import annotations

import dataclasses
from typing import Any

from numpy.typing import ArrayLike

from pilus.api import front, noise
from pilus.api.fitness import as_values, genomes, with_violation
from pilus.api.options import AskTellOptions
from pilus.api.preparation import prepare
from pilus.api.result import Result
from pilus.api.run import result_of
from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness
from pilus.errors import InputError
from pilus.numerics.arrays import Floats, Ints
from pilus.options import made_from
from pilus.problems.problem import signs_of
from pilus.spaces.mixed import as_space


class Optimizer:
    """A search that hands out genomes and is told their fitness.

    With the same seed it gives the same result as `minimize`.

    Examples
    --------
    >>> optimizer = Optimizer(space, max_evaluations=1000)
    >>> while not optimizer.done:
    ...     optimizer.tell([fitness(genome) for genome in optimizer.ask()])
    >>> optimizer.result()
    """

    @made_from(
        AskTellOptions, ("workers", "executor", "timeout", "callback", "progress", "on_error")
    )
    def __init__(self, options: AskTellOptions) -> None:
        """Begin a search, or go on with it from its checkpoint."""
        self._space, self._fitness = as_space(options.space), (fitness := Fitness())
        fitness.noisy, fitness.constrained = bool(options.noisy), options.constrained
        fitness.signs, fitness.external = signs_of(options.direction or "minimize"), True
        fitness.repeatable = fitness.compiled = False
        quiet = dataclasses.replace(options, progress=False)  # the terminal is the user's
        self._runner, self._stops = prepare(self._space, fitness, quiet, {})
        self._reference = front.as_reference(options.reference, fitness.objectives)
        self._dish: Dish | None = None
        self._waiting: tuple[Genes, Ints] | None = None
        self._confirmation: noise.Confirmation | None = None
        self._final: Result | None = None
        self._go_on()

    @property
    def done(self) -> bool:
        """Whether a stop has fired."""
        return self._waiting is None

    def ask(self) -> Any:
        """The genomes to score next: the same ones until `tell`, and none once `done`."""
        return [] if self._waiting is None else genomes(self._space, *self._waiting)

    def tell(self, values: ArrayLike, constraints: ArrayLike | None = None) -> None:
        """Give the fitness of each genome of `ask`, in order."""
        if self._waiting is None:
            raise InputError("the search is done, so there is nothing to tell")
        if (constraints is not None) != self._fitness.constrained:
            raise InputError("tell takes constraints if, and only if, constrained=True")
        rows = self._waiting[1]
        told = as_values(values, len(rows))
        if constraints is not None:
            told = with_violation(told, [as_values(constraints, len(rows), constraint=True)])
        if self._dish is None:
            self._confirm(told)
        else:
            self._runner.loop.tell(self._dish, rows, told)
            self._go_on()

    def result(self) -> Result:
        """The result so far."""
        return front.with_reference(self._final or result_of(self._runner), self._reference)

    def _go_on(self) -> None:
        if asked := self._runner.loop.ask():
            self._dish, rows = asked
            self._waiting = self._dish.batch.genes, rows
            return
        self._dish = self._waiting = None
        self._runner.finish()
        if self._fitness.noisy:
            self._confirmation = front.confirm(result_of(self._runner), self._stops)
            self._waiting = next(self._confirmation)[:2]

    def _confirm(self, values: Floats) -> None:
        assert self._confirmation is not None
        try:
            self._waiting = self._confirmation.send(values)[:2]
        except StopIteration as done:
            self._waiting, self._final = None, done.value
