"""minimize, maximize and optimize."""

from __future__ import annotations

import dataclasses

from pilus.api import front
from pilus.api.fitness import UserFitness
from pilus.api.options import MinimizeOptions, OptimizeOptions, SearchOptions
from pilus.api.preparation import prepare, queue_of, space_for
from pilus.api.result import Result
from pilus.api.run import run_to_result
from pilus.errors import AnswerError, FitnessError, InputError
from pilus.options import front_door
from pilus.problems.problem import Compiled, Problem, signs_of


@front_door(MinimizeOptions)
def minimize(options: MinimizeOptions) -> Result:
    """Search a space for the genome with the lowest fitness.

    Returns
    -------
    Result
        The best genome, its fitness, and a record of the search.

    Examples
    --------
    >>> def distance(x):
    ...     return (x[0] - 1) ** 2 + (x[1] + 2) ** 2
    >>> result = pilus.minimize(distance, pilus.Real(-5, 5, size=2), max_evaluations=60, seed=1)
    >>> result.best.round(2).tolist()
    [1.0, -2.0]
    """
    return _solve(towards("minimize", options), options)


@front_door(MinimizeOptions)
def maximize(options: MinimizeOptions) -> Result:
    """Search a space for the genome with the highest fitness, as `minimize` does for the lowest."""
    return _solve(towards("maximize", options), options)


@front_door(OptimizeOptions)
def optimize(options: OptimizeOptions) -> Result:
    """Minimise or maximise a `Problem`, whichever its own direction says.

    Examples
    --------
    >>> result = pilus.optimize(pilus.problems.rosenbrock(2), target=0.01, seed=1)
    >>> result.stop_reason
    'target'
    """
    return _solve(options.problem, options)


def _solve(problem: Problem, options: SearchOptions) -> Result:
    options = options.with_guess_of(problem)
    problem = dataclasses.replace(problem, space=space_for(problem.space, options))
    fitness = UserFitness(problem, rank_failures=options.on_error == "worst")
    named: dict[str, object] = {"problem": problem.name} if problem.name else {}
    if isinstance(problem.fitness, Compiled):
        named["fitness"] = problem.fitness
    runner, stops = prepare(fitness.space, fitness, options, named)
    reference = front.as_reference(problem.reference, fitness.objectives)
    if options.asynchronous:
        runner.queue = queue_of(runner)
    try:
        result = run_to_result(runner, options)
    except (FitnessError, AnswerError) as error:
        error.result = error.result and front.with_reference(error.result, reference)
        raise
    if not fitness.noisy or result.stop_reason == "interrupted":
        return front.with_reference(result, reference)
    return front.with_reference(front.confirmed(result, stops, runner.score), reference)


def towards(direction: str, options: MinimizeOptions) -> Problem:
    """The problem that the options describe, in the direction of the call."""
    fitness = options.fitness
    problem = fitness if isinstance(fitness, Problem) else Problem(fitness, options.space)
    own = options.direction or problem.direction or direction
    if set(signs_of(own)) == {-signs_of(direction)[0]}:
        other = "maximize" if direction == "minimize" else "minimize"
        raise InputError(f"{problem.name or 'this problem'} is to {other}; call pilus.{other}")
    names = "space", "vectorized", "noisy", "constraints", "reference"
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if (args := options.args) is not None:
        given["args"] = args if isinstance(args, tuple) else (args,)
    return dataclasses.replace(problem, direction=own, **given)
