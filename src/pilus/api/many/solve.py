"""`minimize_many` and `maximize_many`."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from pilus.api import front
from pilus.api.fitness import UserFitness
from pilus.api.given import given_of
from pilus.api.many.dishes import PAUSED, OwnFitnesses, Problems
from pilus.api.many.options import ManyOptions
from pilus.api.many.result import ManyResult
from pilus.api.many.transduction import Transduce
from pilus.api.optimize import towards
from pilus.api.options import MinimizeOptions, RunOptions
from pilus.api.preparation import Prepared, prepared, space_for
from pilus.api.result import Result
from pilus.api.run import result_of_loop, run_to_result
from pilus.engine.dish import Dish
from pilus.engine.execution import Execution
from pilus.engine.protocols import Legacy, Memory, Search
from pilus.engine.runner import Runner
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Settings, Tag
from pilus.engine.storage.rescore import changed_scores
from pilus.errors import CheckpointError, FitnessError, InputError
from pilus.numerics.arrays import Floats
from pilus.options import front_door, values_of
from pilus.problems.problem import Problem

METHOD = Tag("many", 2)
SHARED = "space", "direction"


@dataclasses.dataclass(frozen=True, eq=False)
class _Together(Search):
    """The search whose dishes are the problems."""

    def inherit(self, legacy: Legacy) -> Memory:
        return {"inherited": cast(Problems, self.steps[0]).inherit(legacy)}


@front_door(ManyOptions)
def minimize_many(options: ManyOptions) -> ManyResult:
    """Minimise related problems together, so that each starts from what the others have found."""
    return _solve("minimize", options)


@front_door(ManyOptions)
def maximize_many(options: ManyOptions) -> ManyResult:
    """Maximise related problems together, so that each starts from what the others have found."""
    return _solve("maximize", options)


def _solve(direction: str, options: ManyOptions) -> ManyResult:
    names, fitnesses, args = _listed(options)
    targets = _for_each("target", options.target, names)
    alone = [options.of_one(*own) for own in zip(fitnesses, args, targets, strict=True)]
    given = [towards(direction, own) for own in alone]
    each = [_prepared(problem, own) for problem, own in zip(given, alone, strict=True)]
    for name, ready in zip(names, each, strict=True):
        if any(ready.settings.values[key] != each[0].settings.values[key] for key in SHARED):
            raise InputError(f"problem {name!r} has another space or direction than the first")
    problems = Problems(each, options.timeout, options.executor is None)
    places = _coordinates(options.coordinates, names)
    meeting = Transduce(problems, places, options.batch or 1, options.transfer)
    stand_in = OwnFitnesses(each[0].fitness.signs[0])
    search = _Together(
        each[0].space, stand_in, [problems], 1, len(each), [meeting], [problems.open]
    )
    more = {"problems": names, "coordinates": places, "transfer": options.transfer}
    guesses = [[ready.settings.values.get(key) for key in ("x0", "sigma")] for ready in each]
    if any(guess != guesses[0] for guess in guesses):
        more["guesses"] = guesses
    mine = Settings.of(more | {"batch": options.batch, "restarts": False}, ["restarts"], METHOD)
    settings = Settings(*(a | b for a, b in zip(each[0].settings, mine, strict=True)))
    whole = RunOptions(**values_of(options, Execution), callback=options.callback)
    runner = Runner(search, Stops(), whole, settings)
    if runner.loop.state.evaluations:
        _go_on(runner, problems, names)
    run = run_to_result(runner, whole)
    dishes = run.state.dishes
    errors = [dish.memory.get("error") for dish in dishes]
    results = [_result(problems, d, given[d.index], run.stop_reason) for d in dishes]
    if failed := [(name, error) for name, error in zip(names, errors, strict=True) if error]:
        message = f"{len(failed)} of {len(names)} problems failed; the first is {failed[0][0]!r}"
        if all(result.best is None for result in results):
            raise FitnessError(f"{message}: {failed[0][1]}")
        warnings.warn(f"{message}: {failed[0][1]}", RuntimeWarning, stacklevel=3)
    return ManyResult.of(
        run,
        best=[result.best for result in results],
        fitness=[result.fitness for result in results],
        violation=max(result.violation for result in results),
        evaluations=sum(result.evaluations for result in results),
        failures=sum(result.failures for result in results),
        stop_reason="completed" if run.stop_reason == "converged" else run.stop_reason,
        names=names,
        given=given_of(options),
        results=results,
        errors=errors,
    )


def _prepared(problem: Problem, options: MinimizeOptions) -> Prepared:
    options = options.with_guess_of(problem)
    space = space_for(problem.space, options)
    fitness = UserFitness(dataclasses.replace(problem, space=space), options.on_error == "worst")
    return prepared(space, fitness, options, {})


def _listed(options: ManyOptions) -> tuple[list[Any], list[Any], list[Any]]:
    """The problems' names, fitnesses and further arguments."""
    fitnesses, args = options.fitnesses, options.args
    single = callable(fitnesses) or isinstance(fitnesses, Problem)
    listed = args if single else fitnesses
    if hasattr(listed, "ngroups"):  # pandas' groupby
        listed = {name: (group,) for name, group in listed}
    elif hasattr(listed, "iloc") and not hasattr(listed, "columns") and listed.index.is_unique:
        listed = listed.to_dict()
    if not hasattr(listed, "__iter__") or isinstance(listed, str) or hasattr(listed, "columns"):
        raise InputError("give a list of fitnesses, or one fitness and a list of args")
    names = list(listed) if isinstance(listed, Mapping) else None
    items = list(listed.values() if isinstance(listed, Mapping) else listed)
    if not items:
        raise InputError("the list of problems is empty")
    names = names or [getattr(item, "name", None) for item in items if isinstance(item, Problem)]
    if len(set(names)) < len(items):
        names = list(range(len(items)))
    if single:
        return names, [fitnesses] * len(items), items
    return names, items, _for_each("args", args, names)


def _for_each(option: str, given: Any, names: list[Any]) -> list[Any]:
    """An option's value for each problem, from a list, from a dict by name, or from one value."""
    if hasattr(given, "iloc"):  # a pandas table whose index holds the names is read by them
        named = given.index.is_unique and set(given.index) >= set(names)
        given = (given.loc[names] if named else given).to_numpy()
    if isinstance(given, Mapping):
        if missing := [name for name in names if name not in given]:
            raise InputError(f"{option} has nothing for problem {missing[0]!r}")
        return [given[name] for name in names]
    values = list(given) if hasattr(given, "__len__") else [given] * len(names)
    if len(values) != len(names):
        raise InputError(f"{option} has {len(values)} entries for {len(names)} problems")
    return values


def _coordinates(given: Any, names: list[Any]) -> Floats | None:
    """The problems' places, with each column in units of its own spread."""
    if given is None:
        return None
    rows = _for_each("coordinates", given, names)
    try:
        places = np.array(rows, np.float64).reshape(len(names), -1)
    except (TypeError, ValueError):
        places = np.full((1, 1), np.nan)
    if not np.isfinite(places).all():
        raise InputError("coordinates must be a finite number, or a row of them, for each problem")
    spread = places.std(axis=0)
    return np.asarray(places / np.where(spread > 0, spread, 1.0))


def _go_on(runner: Runner, problems: Problems, names: list[Any]) -> None:
    """Check that a checkpoint is of these fitnesses, and reopen the problems that may go on."""
    state = runner.loop.state
    for dish, memory in zip(state.dishes, state.memory.pop("inherited", []), strict=False):
        dish.memory = memory
    for dish, name, ready in zip(state.dishes, names, problems.each, strict=True):
        best = dish.memory["state"].best().members if "state" in dish.memory else None
        if best is not None and best.scores[0, 0] < np.inf and not ready.fitness.noisy:
            values = ready.fitness.score(best.genes, np.arange(1), (state.seed, 0, 0, 0))
            if difference := changed_scores(ready.fitness, best.take([0]), values):
                raise CheckpointError(
                    f"{runner.path} is from another fitness or other data for problem {name!r}: "
                    f"{difference}. Restore them or use another checkpoint"
                )
        problems.reopen(dish)
    state.ending = ""


def _result(problems: Problems, dish: Dish, problem: Problem, ending: str) -> Result:
    ready, loop = problems.each[dish.index], problems.loop(dish)
    reason = dish.memory.get("reason", PAUSED)
    loop.reason = ending if reason == PAUSED else reason
    result = result_of_loop(loop, ready.settings)
    result.settings["restarts"] = True
    if result.best is not None and ready.fitness.noisy and reason not in (PAUSED, "error"):
        result = front.confirmed(result, ready.stops, ready.fitness.score)
    reference = front.as_reference(problem.reference, ready.fitness.objectives)
    return front.with_reference(result, reference)
