"""A user's functions as a fitness that the engine can call."""

from __future__ import annotations

import contextlib
import inspect
import os
import traceback
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from pilus.api.answers import Missing, as_values, gathered, split
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Space
from pilus.engine.trials import ERROR, SPARED
from pilus.errors import FitnessError, InputError
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.streams import new_stream
from pilus.problems.outcome import Cheap
from pilus.problems.problem import Compiled, Equality, Problem, signs_of
from pilus.spaces.mixed import as_space
from pilus.spaces.vectors import Rows, Vector

GENES_A_CALL = 2**22
Seeds = tuple[int, ...] | None
"""The first row's evaluation, from which a noisy fitness's generators are seeded."""
NOT_CALLED = Missing({SPARED: True})
_held: list[Any] = [None]


def genomes(space: Space, genes: Genes, rows: Ints) -> Any:
    """Copies of some genomes as the user sees them: a 2-D array where the space has one."""
    if isinstance(space, Rows):
        # Freed at once, a large batch would go back to the system and be faulted in every time.
        batch = _held[0] = space.matrix(genes, rows)
        return batch
    return [space.decode(genes, row) for row in rows.tolist()]


class _WithArgs(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, *given: Any) -> Any:
        return self.function(*given, *self.args)


class _BothSides(NamedTuple):
    """An equality as two smooth constraints, which a model can follow."""

    equality: Equality
    batched: bool

    def __call__(self, genome: Any) -> Any:
        value = np.asarray(self.equality.function(genome))
        both = np.stack([value, -value], axis=-1) - self.equality.tolerance
        return both.reshape(len(genome), -1) if self.batched else both.ravel()


class UserFitness(Fitness):
    """A plain, vectorised, jitted or built-in function, with its constraints."""

    external = True

    def __init__(self, problem: Problem, rank_failures: bool = False) -> None:
        function, space, noisy = problem.fitness, as_space(problem.space), problem.noisy
        constraints: Any = problem.constraints or ()
        constraints = (constraints,) if callable(constraints) else tuple(constraints)
        self.cheap = tuple(_smooth(c.function, problem) for c in constraints if type(c) is Cheap)
        others = [_smooth(c, problem) for c in constraints if type(c) is not Cheap]
        self.constraints = (*self.cheap, *others)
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
        if noisy and not _takes(function, 2 + len(problem.args)):
            raise InputError(
                "with noisy=True the fitness is called as fitness(genome, rng); add that "
                "argument, and draw from it so that a seed repeats the run"
            )
        if problem.args:
            self.function = function = cast(Any, _WithArgs(function, tuple(problem.args)))
        self._built_in = function if isinstance(function, Compiled) and not constraints else None
        self.compiled = all(map(self._is_compiled, (function, *self.constraints)))

    def prepare(self) -> None:
        space = self.space
        for function in (self.function, *self.constraints):
            if isinstance(function, Compiled):
                function.score(space.sample(new_stream(0), 1)[0], np.arange(1))
            elif isinstance(space, Rows) and self._is_compiled(function):
                _batch_of(function, space.stored, space.shown)

    def screen(self, genes: Genes) -> Floats | None:
        if not self.cheap:
            return None
        rows = np.arange(len(genes[0]))
        missed = self._missed([self._call(c, genes, rows, None) for c in self.cheap], len(rows))
        return np.nan_to_num(missed, nan=1e300)

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        if self._built_in:
            return self._built_in.score(genes[0], rows)
        seeds = evaluation_id if self.noisy else None
        limits: list[Any]
        if not self.constraints:
            answers, limits = self._call(self.function, genes, rows, seeds), []
        elif self.batched or self._is_compiled(self.function):
            answers, limits = self._by_function(genes, rows, seeds)
        else:
            answers, limits = self._by_genome(genes, rows, seeds)
        return gathered(answers, limits, len(rows), self.objectives or 1, self.rank_failures)

    def _by_genome(self, genes: Genes, rows: Ints, seeds: Seeds) -> tuple[Any, list[Any]]:
        """Call all functions on one genome before the next, since they may share a simulation."""
        answers: list[Any] = []
        limits: list[list[Any]] = []
        cheap = len(self.cheap)
        copies = [genomes(self.space, genes, rows) for _ in range(len(self.constraints) + 1)]
        for i, (genome, *others) in enumerate(zip(*copies, strict=True)):
            row, calls = rows[i], list(zip(self.constraints, others, strict=True))
            found = [self._guarded(c, (own,), genes, row) for c, own in calls[:cheap]]
            if cheap and self._missed([[x] for x in found], 1)[0] != 0:
                answers.append(Missing({}) if Missing in map(type, found) else NOT_CALLED)
                found += [Missing({})] * (len(calls) - cheap)
            else:
                given = (genome, _generator(seeds, i)) if seeds else (genome,)
                answers.append(self._guarded(self.function, given, genes, row))
                found += [self._guarded(c, (own,), genes, row) for c, own in calls[cheap:]]
            limits.append(found)
        return answers, [list(column) for column in zip(*limits, strict=True)]

    def _by_function(self, genes: Genes, rows: Ints, seeds: Seeds) -> tuple[Any, list[Any]]:
        """Call each function on all genomes that meet the cheap constraints."""
        limits = [self._call(c, genes, rows, None) for c in self.cheap]
        missed = self._missed(limits, len(rows)) if limits else np.zeros(len(rows))

        def on_the_rest(function: Callable[..., Any], seeds: Seeds, otherwise: Missing) -> Any:
            if not missed.any():
                return self._call(function, genes, rows, seeds)
            met = rows[missed == 0]
            found = iter(self._each_of(function, genes, met, seeds) if len(met) else ())
            return [next(found) if x == 0 else otherwise if x > 0 else Missing({}) for x in missed]

        answers = on_the_rest(self.function, seeds, NOT_CALLED)
        costly = self.constraints[len(self.cheap) :]
        return answers, limits + [on_the_rest(c, None, Missing({})) for c in costly]

    @staticmethod
    def _missed(limits: list[Any], count: int) -> Floats:
        return np.asarray(gathered(np.zeros(count), limits, count, 1, False))[:, -1]

    def _is_compiled(self, function: Callable[..., Any]) -> bool:
        if isinstance(function, Compiled):
            return True
        direct = isinstance(self.space, Rows) and self.space.direct and not self.batched
        return direct and not self.noisy and numba.extending.is_jitted(function)

    def _call(self, function: Callable[..., Any], genes: Genes, rows: Ints, seeds: Seeds) -> Any:
        """A function's answers for some rows, still unchecked."""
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
        if len(rows) > most and seeds is None:
            parts = np.array_split(rows, -(-len(rows) // most))
            return [x for part in parts for x in self._each_of(function, genes, part, None)]
        return (self._call_once if self.batched else self._call_each)(function, genes, rows, seeds)

    def _each_of(self, function: Callable[..., Any], genes: Genes, rows: Ints, seeds: Seeds) -> Any:
        """As `_call`, but sure to hold an answer for each row."""
        answers = self._call(function, genes, rows, seeds)
        listed = isinstance(answers, list) and len(answers) == len(rows)
        return answers if listed else as_values(answers, len(rows), function is not self.function)

    def _call_once(
        self, function: Callable[..., Any], genes: Genes, rows: Ints, seeds: Seeds
    ) -> Any:
        batch = genomes(self.space, genes, rows)
        try:
            answer = function(batch, np.random.default_rng(seeds)) if seeds else function(batch)
        except Exception as error:
            if not self.rank_failures:
                raise _failure(error, genomes(self.space, genes, rows), "the batch") from error
            if len(rows) == 1:
                return [_missing(error)]
        else:
            return split(answer, len(rows))
        halves = np.array_split(rows, 2)
        return [x for half in halves for x in self._each_of(function, genes, half, seeds)]

    def _call_each(
        self, function: Callable[..., Any], genes: Genes, rows: Ints, seeds: Seeds
    ) -> Any:
        answers: list[Any] = []
        waiting = iter(genomes(self.space, genes, rows))
        while len(answers) < len(rows):
            try:
                if seeds is None:
                    for genome in waiting:
                        answers.append(function(genome))
                else:
                    for genome in waiting:
                        answers.append(function(genome, _generator(seeds, len(answers))))
            except Exception as error:
                answers.append(self._ranked_last(error, genes, rows[len(answers)]))
        return answers

    def _guarded(
        self, function: Callable[..., Any], given: tuple[Any, ...], genes: Genes, row: int
    ) -> Any:
        try:
            answer = function(*given)
        except Exception as error:
            return self._ranked_last(error, genes, row)
        if answer is None and self.rank_failures and function is not self.function:
            return Missing({ERROR: "a constraint returned None"})
        return answer.copy() if isinstance(answer, np.ndarray | list) else answer

    def _ranked_last(self, error: Exception, genes: Genes, row: int) -> Missing:
        if not self.rank_failures:
            raise _failure(error, self.space.decode(genes, int(row)), "the genome") from error
        return _missing(error)


def _smooth(constraint: Any, problem: Problem) -> Any:
    equal = isinstance(constraint, Equality)
    return _BothSides(constraint, problem.vectorized) if equal else constraint


def _generator(seeds: tuple[int, ...], later: int) -> np.random.Generator:
    return np.random.default_rng((*seeds[:-1], seeds[-1] + later))


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # it has no signature to read
        pass
    return True


def _missing(error: Exception) -> Missing:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{os.path.basename(frame.f_code.co_filename)}, line {line}"
    return Missing({ERROR: f"{type(error).__name__}: {error!s:.300} ({place})"})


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
