"""Running a plan to a result: the one door from every tool into the engine."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypedDict

from pilus.api.result import Result
from pilus.engine.describe import describe
from pilus.engine.dish import Dish
from pilus.engine.loop import Loop
from pilus.engine.protocols import Plan
from pilus.engine.runner import Runner, Setup
from pilus.engine.stops import Stops
from pilus.errors import FitnessError, InputError


class Status:
    """What a callback sees after each generation. It is a live view: copy what you keep."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self.generation: int = loop.state.course.generation
        self.evaluations: int = loop.state.evaluations
        self.dishes: list[Dish] = loop.state.dishes

    @property
    def best(self) -> Any:
        return _best(self._loop)[0]

    @property
    def fitness(self) -> Any:
        return _best(self._loop)[1]


class RunOptions(TypedDict, total=False):
    """The keywords that every search takes; see `Stops` and `Setup`."""

    max_evaluations: int | None
    max_generations: int | None
    max_time: float | None
    target: float | None
    patience: int | None
    seed: int | None
    workers: int
    executor: Executor | None
    checkpoint: str | os.PathLike[str] | None
    progress: bool | None
    timeout: float | None
    callback: Callable[[Status], Any] | None


def run_plan(
    plan: Plan, settings: dict[str, Any], options: RunOptions, usual: Stops | None = None
) -> Result:
    """Run a plan, or go on with it from its checkpoint.

    Parameters
    ----------
    settings
        All that decides the answer but the seed and the stops, inputs included. It goes through
        `describe` into the result and the checkpoint, which is refused if it differs.
    usual
        The stops for a user who sets no limit; none for a plan that ends by itself.
    """
    return run_to_result(start(plan, settings, options, stops_of(options, usual)), options)


def stops_of(options: RunOptions, usual: Stops | None) -> Stops:
    """The user's stops, or the usual ones if theirs might never fire."""
    for name in options.keys() - RunOptions.__optional_keys__:
        known = ", ".join(RunOptions.__annotations__)
        raise TypeError(f"unknown keyword {name!r}; every search takes {known}")
    stops = Stops(**_fields_in(Stops, options))
    if stops.bounded or usual is None:
        return stops
    chasing = stops.target is not None and usual.max_evaluations is not None
    patience = None if chasing else usual.patience
    return dataclasses.replace(usual, target=stops.target, patience=patience)


def start(plan: Plan, settings: dict[str, Any], options: RunOptions, stops: Stops) -> Runner:
    """Check everything, and set a run up."""
    if (callback := options.get("callback")) is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}")
    return Runner(plan, stops, Setup(**_fields_in(Setup, options)), describe(settings))


def run_to_result(runner: Runner, options: RunOptions) -> Result:
    """Run until a stop."""
    callback = options.get("callback")
    try:
        runner.run((lambda: callback(Status(runner.loop))) if callback else None)
    except FitnessError as error:
        if runner.loop.state.best().members is not None:
            runner.loop.reason = "error"
            error.result = result_of(runner)
        raise
    if runner.loop.reason == "interrupted":
        if not runner.loop.state.evaluations:
            raise KeyboardInterrupt
        warnings.warn("interrupted: the result is the best so far", RuntimeWarning, stacklevel=4)
    return result_of(runner)


def result_of(runner: Runner) -> Result:
    """The run as it stands."""
    loop = runner.loop
    state = loop.state
    if state.failures() == state.evaluations > 0:
        raise FitnessError(f"all {state.evaluations:,} evaluations gave NaN or failed")
    best, fitness, violation = _best(loop)
    return Result(
        best=best,
        fitness=fitness,
        violation=violation,
        evaluations=state.evaluations,
        generations=max(state.course.generation, 0),
        seconds=state.seconds,
        stop_reason=loop.reason or "running",
        seed=state.seed,
        failures=state.failures(),
        counts=state.counts(),
        settings=runner.settings | {"stops": describe(dataclasses.asdict(loop.stops))},
        state=state,
        search=loop.search,
    )


def _fields_in(kind: type, options: RunOptions) -> dict[str, Any]:
    names = {field.name for field in dataclasses.fields(kind)}
    return {name: value for name, value in options.items() if name in names}


def _best(loop: Loop) -> tuple[Any, Any, float]:
    """The best genome, its fitness and its violation; or the front and its values."""
    archive, search = loop.state.best(), loop.search
    if (members := archive.members) is None:
        return None, float("nan"), 0.0
    values = members.scores * search.fitness.signs + 0.0
    genomes = [search.space.decode(members.genes, row) for row in range(len(members))]
    if values.shape[1] > 1:
        return genomes, values, archive.violation
    return genomes[0], values.item(), archive.violation
