"""minimize, maximize and optimize."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from pilus.algorithms.protocol import Algorithm
from pilus.api import front
from pilus.api.fitness import UserFitness
from pilus.api.result import Result
from pilus.api.run import RunOptions, run_to_result
from pilus.api.task import as_space, prepare, signs_of
from pilus.errors import FitnessError, InputError, check_option
from pilus.problems.problem import Compiled, Problem


class Options(RunOptions, total=False):
    """The keywords of `minimize` and `maximize`."""

    algorithm: Algorithm | None
    vectorized: bool
    noisy: bool
    constraints: Sequence[Callable[..., Any]]
    initial: Sequence[Any] | None
    on_error: str
    direction: Sequence[str]
    reference: Sequence[float]


def minimize(
    fitness: Callable[..., Any] | Problem, space: Any = None, **options: Unpack[Options]
) -> Result:
    """Search a space for the genome with the lowest fitness.

    Parameters
    ----------
    fitness
        A function of one genome, plain or ``@njit``; or a `Problem`, which brings its space.
        It gets a copy, which it may change. NaN ranks last.
    space
        Such as ``Real(-5, 5, size=10)``; or a dict of spaces, whose genomes are dicts.
    algorithm
        Such as ``GA(size=200)``; by default, what measures best on the space.
    vectorized
        Whether the fitness and constraints take a 2-D array of genomes, one a row.
    noisy
        Whether the fitness is stochastic. It is then called as ``fitness(genome, rng)``, no score
        is reused, and the winner is reported as the mean of fresh evaluations.
    constraints
        Functions of a genome that are <= 0 when met; see also `Equality`.
    direction, reference
        For several objectives: "minimize" or "maximize" for each, and the point from which the
        front's hypervolume is measured.
    initial
        Genomes for the first population.
    on_error
        "raise" saves the state and raises `FitnessError`; "worst" ranks the genome last.
    max_evaluations, max_generations, max_time, target, patience
        The stops; the first that is reached ends the run.
    seed
        One seed gives one answer. Without it one is drawn, and kept in the result.
    workers, executor, timeout
        Threads or processes; any `concurrent.futures.Executor`; the seconds a call may take.
    checkpoint
        A file to save to as the run goes, and to go on from if it is there.
    callback
        Called with a `Status` after each generation; returning True stops the run.
    progress
        Whether to show a bar; by default, on a terminal.
    """
    return _towards("minimize", fitness, space, options)


def maximize(
    fitness: Callable[..., Any] | Problem, space: Any = None, **options: Unpack[Options]
) -> Result:
    """Search a space for the genome with the highest fitness. See `minimize`."""
    return _towards("maximize", fitness, space, options)


def optimize(
    problem: Problem,
    *,
    algorithm: Algorithm | None = None,
    initial: Sequence[Any] | None = None,
    on_error: str = "raise",
    **options: Unpack[RunOptions],
) -> Result:
    """Solve a problem in its own direction. The keywords are those of `minimize`."""
    check_option("on_error", on_error, ("raise", "worst"))
    space = as_space(problem.space)
    constraints = problem.constraints or ()
    fitness = UserFitness(
        problem.fitness,
        space,
        vectorized=problem.vectorized,
        noisy=problem.noisy,
        constraints=[constraints] if callable(constraints) else constraints,
        rank_failures=on_error == "worst",
    )
    settings: dict[str, Any] = {"problem": problem.name} if problem.name else {}
    if isinstance(problem.fitness, Compiled):
        settings["fitness"] = problem.fitness
    direction = problem.direction or "minimize"
    runner, stops = prepare(space, fitness, direction, algorithm, initial, options, settings)
    reference = front.as_reference(problem.reference, fitness.objectives)
    try:
        result = run_to_result(runner, options)
    except FitnessError as error:
        error.result = error.result and front.with_reference(error.result, reference)
        raise
    if not fitness.noisy or result.stop_reason == "interrupted":
        return front.with_reference(result, reference)
    confirmation = front.confirm(result, stops)
    try:
        request = next(confirmation)
        while True:
            request = confirmation.send(runner.score(*request))
    except StopIteration as done:
        return front.with_reference(done.value, reference)


def _towards(
    direction: str, fitness: Callable[..., Any] | Problem, space: Any, options: Options
) -> Result:
    rest: dict[str, Any] = dict(options)
    problem = fitness if isinstance(fitness, Problem) else Problem(fitness, space)
    own = rest.pop("direction", None) or problem.direction or direction
    if set(signs_of(own)) == {-signs_of(direction)[0]}:
        other = "maximize" if direction == "minimize" else "minimize"
        raise InputError(f"{problem.name or 'this problem'} is to {other}; call pilus.{other}")
    names = "vectorized", "noisy", "constraints", "reference"
    given = {name: rest.pop(name) for name in names if name in rest}
    space = problem.space if space is None else space
    return optimize(dataclasses.replace(problem, space=space, direction=own, **given), **rest)
