"""Ask and tell: the same loop, with the fitness calls left to the user."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pilus.api import front, noise
from pilus.api.answers import gathered
from pilus.api.fitness import genomes
from pilus.api.options import AskTellOptions
from pilus.api.preparation import prepare, queue_of, space_for
from pilus.api.result import Result
from pilus.api.run import result_of
from pilus.engine.dish import Dish
from pilus.engine.population import Genes, join, rows_of
from pilus.engine.protocols import Fitness
from pilus.engine.runner import checkpoint_file
from pilus.engine.trials import Answers
from pilus.errors import CheckpointError, InputError, check_count
from pilus.formats.atomic import sole_use
from pilus.formats.digest import file_digest
from pilus.numerics.arrays import Floats, Ints
from pilus.options import made_from
from pilus.problems.problem import signs_of

WAIT_SECONDS = 600
"""How long a call waits for its turn at a checkpoint that others share."""
_NO_MEANING = "workers", "executor", "timeout", "callback", "progress", "on_error", "asynchronous"


class Optimizer:
    """A search that hands out genomes to evaluate, and is then told their values.

    Use it where Pilus cannot call the fitness itself, as in a laboratory or a job queue. With the
    same seed, ``ask()`` and ``tell(values)`` in turn give the same result as `minimize`.
    ``ask(n)`` and ``tell(genomes, values)`` take any number of genomes in any order.

    With a checkpoint, every ``ask(n)`` and `tell` saves the run. Several processes may share one
    checkpoint: they take turns, and each sees what the others have told.

    Examples
    --------
    >>> optimizer = pilus.Optimizer(pilus.Real(-5, 5, size=2), max_evaluations=40, seed=1)
    >>> while not optimizer.done:
    ...     optimizer.tell([(x**2).sum() for x in optimizer.ask()])
    >>> optimizer.result().evaluations
    40
    """

    @made_from(AskTellOptions, _NO_MEANING)
    def __init__(self, options: AskTellOptions) -> None:
        """Begin a search, or go on with it from its checkpoint."""
        self._options, self._overtaken = options, False
        self._path = checkpoint_file(options.checkpoint)
        with sole_use(self._path, WAIT_SECONDS):
            self._open()
            self._seen = self._digest()

    def _open(self) -> None:
        options = self._options
        self._space, self._fitness = space_for(options.space, options), (fitness := Fitness())
        fitness.noisy, fitness.constrained = bool(options.noisy), options.constrained
        fitness.signs, fitness.external = signs_of(options.direction or "minimize"), True
        fitness.repeatable = fitness.compiled = False
        # The terminal is the user's, so there is no progress bar.
        quiet = dataclasses.replace(options, progress=False, checkpoint=self._path)
        self._runner, self._stops = prepare(self._space, fitness, quiet, {})
        self._reference = front.as_reference(options.reference, fitness.objectives)
        self._queue = queue_of(self._runner)
        self._dish: Dish | None = None
        self._waiting: tuple[Genes, Ints] | None = None
        self._confirmation: noise.Confirmation | None = None
        self._final: Result | None = None
        self._go_on()

    def _digest(self) -> str | None:
        return file_digest(self._path) if self._path and self._path.exists() else None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the checkpoint, having first read whatever another optimizer has saved to it."""
        with sole_use(self._path, WAIT_SECONDS):
            if self._confirmation is None and self._digest() not in (None, self._seen):
                self._open()
                self._overtaken = True
            try:
                yield
            finally:
                self._seen = self._digest()

    @property
    def done(self) -> bool:
        """Whether a stop has fired."""
        with self._turn():
            return self._waiting is None

    @property
    def pending(self) -> Any:
        """The genomes that `ask(n)` has handed out and that have not been told."""
        with self._turn():
            return self._shown(self._runner.loop.state.dishes[0].pending)

    def ask(self, n: int | None = None) -> Any:
        """The genomes to score next; none once `done`.

        Parameters
        ----------
        n
            How many new ones to hand out; there are fewer if the budget or the space runs out.
            Without it, they are those that the search waits for, and the same until `tell`.
        """
        if n is not None:
            check_count("n", n)
        with self._turn():
            if self._waiting is None:
                return []
            if n is None or self._confirmation is not None:
                (genes, rows), self._overtaken = self._waiting, False
                return genomes(self._space, genes, rows)
            taken = self._queue.take(n)
            self._runner.finish()
            return self._shown(taken)

    def tell(
        self, *told: Any, genomes: Any = None, values: Any = None, constraints: Any = None
    ) -> None:
        """Give values, as ``tell(genomes, values)``, or as ``tell(values)`` for those of `ask()`.

        Parameters
        ----------
        genomes
            A list of genomes of the space, asked for or not.
        values
            For each genome a number, a row of objectives or an `Outcome`. None is a failure.
        constraints
            With ``constrained=True``, a row for each genome. It follows the values.
        """
        given = [*told, *(x for x in (genomes, values, constraints) if x is not None)]
        constrained = self._fitness.constrained
        if len(given) - constrained not in (1, 2) or (
            not constrained and constraints is not None
        ) or (constrained and genomes is not None and len(given) < 3):  # fmt: skip
            raise InputError(
                "call tell(values) or tell(genomes, values); tell takes constraints after them if, "
                "and only if, constrained=True"
            )
        limits = [given.pop()] if constrained else []
        with self._turn():
            try:
                if len(given) == 2:
                    self._tell_any(given[0], given[1], limits)
                else:
                    self._tell_waiting(given[0], limits)
            finally:
                self._go_on()
                self._runner.finish()
            if self._path and len(given) == 2 and len(given[0]) and self._digest() == self._seen:
                self._open()  # so that telling them again does not count them twice
                raise CheckpointError(f"nothing was told, since {self._path} cannot be written")

    def result(self) -> Result:
        """The result so far."""
        with self._turn():
            return front.with_reference(self._final or self._so_far(), self._reference)

    def _so_far(self) -> Result:
        return result_of(self._runner, self._options)

    def _shown(self, each: list[Genes]) -> Any:
        return genomes(self._space, join(each), np.arange(len(each))) if each else []

    def _values(self, values: Any, limits: list[Any], count: int) -> Floats:
        return gathered(values, limits, count, self._fitness.objectives or 1, none_fails=True)

    def _tell_waiting(self, values: Any, limits: list[Any]) -> None:
        if self._waiting is None:
            raise InputError("the search is done, so there is nothing to tell")
        if self._overtaken:
            raise InputError(
                "another optimizer has used the checkpoint since ask(), so name the genomes: "
                "tell(genomes, values)"
            )
        if self._runner.loop.state.dishes[0].pending and self._dish:
            raise InputError("after ask(n), name the genomes: tell(genomes, values)")
        told = self._values(values, limits, len(self._waiting[1]))
        if self._dish is None:
            self._confirm(told)
        else:
            self._runner.loop.tell(self._dish, self._waiting[1], told)

    def _tell_any(self, given: Any, values: Any, limits: list[Any]) -> None:
        if not len(given) and not len(values):
            return
        try:
            genes = self._space.encode(_listed(given, self._space))
        except InputError as error:
            raise InputError(f"nothing was told, since {error}") from None
        count = len(genes[0])
        single = not hasattr(values, "__len__")
        told = self._values([values] if single else values, limits, count)
        if self._confirmation is not None and self._waiting is not None:
            if count != len(self._waiting[1]):
                raise InputError("the search is measuring its winner; tell all of ask() at once")
            self._confirm(told)
            return
        for row in range(count):
            self._queue.give(rows_of(genes, [row]), Answers.row_of(told, row))

    def _go_on(self) -> None:
        if self._confirmation is not None:
            return
        if asked := self._runner.loop.ask():
            self._dish, rows = asked
            self._waiting = self._dish.batch.genes, rows
            return
        self._dish = self._waiting = None
        self._runner.finish()
        if self._fitness.noisy:
            self._confirmation = front.confirm(self._so_far(), self._stops)
            self._waiting = next(self._confirmation)[:2]

    def _confirm(self, values: Floats) -> None:
        assert self._confirmation is not None
        try:
            self._waiting = self._confirmation.send(values)[:2]
        except StopIteration as done:
            self._waiting, self._final = None, done.value


def _listed(given: Any, space: Any) -> Any:
    """Genomes in a form that a space encodes; a DataFrame has one in each row."""
    if not hasattr(given, "to_dict") or not hasattr(given, "columns"):
        return given
    return given.to_dict("records") if hasattr(space, "parts") else given.to_numpy()
