"""A user's functions as a fitness that the engine can call."""

from __future__ import annotations

import contextlib
import inspect
import reprlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numba
import numpy as np

from pilus.engine.population import Genes, widened
from pilus.engine.protocols import Fitness, Space
from pilus.errors import AnswerError, FitnessError, InputError
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.streams import new_stream
from pilus.problems.problem import Compiled, Problem, signs_of
from pilus.spaces.mixed import as_space
from pilus.spaces.vectors import Rows, Vector

GENES_A_CALL = 2**22
_held: list[Any] = [None]


def genomes(space: Space, genes: Genes, rows: Ints) -> Any:
    """Copies of some genomes as the user sees them: a 2-D array where the space has one."""
    if isinstance(space, Rows):
        # Freed at once, a large batch would go back to the system and be faulted in every time.
        batch = _held[0] = space.matrix(genes, rows)
        return batch
    return [space.decode(genes, row) for row in rows.tolist()]


def as_values(returned: Any, count: int, constraint: bool = False) -> Floats:
    """Check the answers for `count` genomes, and shape them as (count, columns)."""
    name = "a constraint" if constraint else "the fitness"
    try:
        values = np.asarray(returned)
        if values.dtype == object and all(hasattr(x, "__float__") for x in values.flat):
            values = values.astype(np.float64)
    except (TypeError, ValueError):
        raise AnswerError(f"{name} must return the same count of numbers for each genome") from None
    if values.dtype.kind not in "fiub":
        odd = next((x for x in values.ravel().tolist() if not hasattr(x, "__float__")), returned)
        raise AnswerError(f"{name} must return a number, not {reprlib.repr(odd)}")
    if constraint and values.dtype.kind == "b":
        raise AnswerError(
            "a constraint must return a number that is <= 0 when it is met, not True or False; "
            "for a <= b, return a - b"
        )
    if values.ndim not in (1, 2) or len(values) != count or not values.size:
        raise AnswerError(
            f"{name} gave the shape {values.shape} for {count} genomes; it must give one number "
            "for each, or one row of objectives"
        )
    return np.array(values.reshape(count, -1), np.float64, order="C")


def with_violation(values: Floats, constraints: Sequence[Floats]) -> Floats:
    """Append the summed excess of constraints that are <= 0 when met."""
    return np.column_stack([values, sum(np.maximum(c, 0).sum(axis=1) for c in constraints)])


class UserFitness(Fitness):
    """A plain, vectorised, jitted or built-in function, with its constraints."""

    external = True

    def __init__(self, problem: Problem, rank_failures: bool = False) -> None:
        function, space, noisy = problem.fitness, as_space(problem.space), problem.noisy
        constraints: Any = problem.constraints or ()
        self.constraints = (constraints,) if callable(constraints) else tuple(constraints)
        self.function, self.space, self.rank_failures = function, space, rank_failures
        self.signs = signs_of(problem.direction or "minimize")
        self.batched, self.noisy = problem.vectorized, noisy
        self.constrained = bool(self.constraints)
        for given in (function, *self.constraints):
            if not callable(given):
                raise InputError(f"a fitness or constraint must be a function, not {given!r}")
            if isinstance(given, Compiled) and not (
                isinstance(space, Vector) and space.direct and space.size == given.size
            ):
                raise InputError(f"{given.name} takes {given.size} numbers, unlike {space!r}")
        if noisy and not _takes_two(function):
            raise InputError(
                "with noisy=True the fitness is called as fitness(genome, rng); add that "
                "argument, and draw from it so that a seed repeats the run"
            )
        self._built_in = function if isinstance(function, Compiled) and not constraints else None
        self.compiled = all(map(self._is_compiled, (function, *self.constraints)))

    def prepare(self) -> None:
        space = self.space
        for function in (self.function, *self.constraints):
            if isinstance(function, Compiled):
                function.score(space.sample(new_stream(0), 1)[0], np.arange(1))
            elif isinstance(space, Rows) and self._is_compiled(function):
                _batch_of(function, space.stored, space.shown)

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        if self._built_in:
            return self._built_in.score(genes[0], rows)
        values = self._call(self.function, genes, rows, evaluation_id if self.noisy else None)
        if not self.constraints:
            return values
        return with_violation(values, [self._call(c, genes, rows, None) for c in self.constraints])

    def _is_compiled(self, function: Callable[..., Any]) -> bool:
        if isinstance(function, Compiled):
            return True
        direct = isinstance(self.space, Rows) and self.space.direct and not self.batched
        return direct and not self.noisy and numba.extending.is_jitted(function)

    def _call(
        self,
        function: Callable[..., Any],
        genes: Genes,
        rows: Ints,
        evaluation_id: tuple[int, ...] | None,
    ) -> Floats:
        if isinstance(function, Compiled):
            return function.score(genes[0], rows)
        space = self.space
        if (
            (self.compiled or self._is_compiled(function))
            and isinstance(space, Rows)
            and (batch := _batch_of(function, space.stored, space.shown))
        ):
            # On a failure, the calls from Python below find the genome.
            with contextlib.suppress(Exception):
                return batch(genes[0], rows)
        most = max(1, GENES_A_CALL // space.size)
        if len(rows) > most and evaluation_id is None:
            parts = np.array_split(rows, -(-len(rows) // most))
            return np.concatenate([self._call(function, genes, part, None) for part in parts])
        call = self._call_once if self.batched else self._call_each
        return as_values(
            call(function, genes, rows, evaluation_id), len(rows), function is not self.function
        )

    def _call_once(
        self,
        function: Callable[..., Any],
        genes: Genes,
        rows: Ints,
        evaluation_id: tuple[int, ...] | None,
    ) -> Any:
        batch = genomes(self.space, genes, rows)
        try:
            return (
                function(batch, np.random.default_rng(evaluation_id))
                if evaluation_id
                else function(batch)
            )
        except Exception as error:
            if not self.rank_failures:
                raise _failure(error, genomes(self.space, genes, rows), "the batch") from error
        if len(rows) == 1:
            return np.full((1, self._width(function)), np.nan)
        halves = (
            self._call(function, genes, half, evaluation_id) for half in np.array_split(rows, 2)
        )
        return widened(list(halves), self._width(function))

    def _call_each(
        self,
        function: Callable[..., Any],
        genes: Genes,
        rows: Ints,
        evaluation_id: tuple[int, ...] | None,
    ) -> Any:
        answers: list[Any] = []
        waiting, failed = iter(genomes(self.space, genes, rows)), False
        while len(answers) < len(rows):
            try:
                if evaluation_id is None:
                    for genome in waiting:
                        answers.append(function(genome))
                else:
                    for genome in waiting:
                        rng = np.random.default_rng(
                            (*evaluation_id[:-1], evaluation_id[-1] + len(answers))
                        )
                        answers.append(function(genome, rng))
            except Exception as error:
                if not self.rank_failures:
                    genome = self.space.decode(genes, int(rows[len(answers)]))
                    raise _failure(error, genome, "the genome") from error
                answers.append(np.nan)
                failed = True
        if not failed:
            return answers
        each = [as_values([np.ravel(x)], 1, function is not self.function) for x in answers]
        return widened(each, self._width(function))

    def _width(self, function: Callable[..., Any]) -> int:
        return (self.objectives or 1) if function is self.function else 1


def _takes_two(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # it has no signature to read
        pass
    return True


def _failure(error: Exception, genome: Any, what: str) -> FitnessError:
    message = f"the fitness raised {type(error).__name__}: {error}\non {what} {genome!r:.2000}"
    return FitnessError(message, genome)


@lru_cache(maxsize=32)
def _batch_of(function: Any, stored: type, shown: type) -> Callable[[Array, Ints], Floats] | None:
    """Compile a loop over a jitted function; None if that does not return one number."""

    def batch(genes: Array, rows: Ints) -> Floats:
        values: Floats = np.empty((len(rows), 1))
        genome: Array = np.empty(genes.shape[1], shown)
        for i in range(len(rows)):
            row = genes[rows[i]]
            for locus in range(len(genome)):
                genome[locus] = row[locus]
            values[i, 0] = function(genome)
        return values

    examples: Genes = np.empty((2, 2), stored), np.empty(2, np.int64)
    try:
        compiled: Any = numba.njit(tuple(map(numba.typeof, examples)), nogil=True)(batch)
    except numba.core.errors.NumbaError:
        return None
    if any(known.return_type == numba.boolean for known in function.nopython_signatures):
        return None
    return compiled  # type: ignore[no-any-return]
