"""Running a plan to a result: the one door from every tool into the engine."""

from __future__ import annotations

import dataclasses
import warnings
from typing import Any

import numpy as np

from pilus.api.given import given_of
from pilus.api.options import RunOptions
from pilus.api.result import Result
from pilus.engine.dish import Dish
from pilus.engine.loop import Loop
from pilus.engine.protocols import Plan
from pilus.engine.runner import Closing, Runner, Timing, all_failed
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Settings, Tag, describe, is_default
from pilus.errors import AnswerError, FitnessError
from pilus.options import own_fields


class Status:
    """What a callback sees after each generation. It is a live view: copy what you keep.

    Attributes
    ----------
    loop
        The engine's loop, which the status reads.
    generation, evaluations
        The run's counts so far.
    best, fitness
        The best genome so far and its value; for several objectives, the front.
    dishes
        The living populations.
    """

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self.generation: int = loop.state.progress.generation
        self.evaluations: int = loop.state.evaluations
        self.dishes: list[Dish] = loop.state.dishes

    @property
    def best(self) -> Any:
        """The best genome so far."""
        return _best(self._loop)[0]

    @property
    def fitness(self) -> Any:
        """The value of the best genome so far."""
        return _best(self._loop)[1]


def settings_of(options: RunOptions, method: Tag, **values: Any) -> Settings:
    """A tool's settings: its options' own fields, with `values` for its inputs and in place of
    any field that it has resolved."""
    fields = [field for field in own_fields(options) if field.metadata.get("stored", True)]
    given = {field.name: getattr(options, field.name) for field in fields}
    defaults = [field.name for field in fields if is_default(options, field)]
    return Settings.of(given | values, defaults, method)


def run_plan(
    plan: Plan,
    settings: Settings,
    options: RunOptions,
    usual: Stops | None = None,
    timing: Timing | None = None,
    closing: Closing | None = None,
) -> Result:
    """Run a plan, or go on with it from its checkpoint.

    Parameters
    ----------
    settings
        They go into the result and the checkpoint, which is refused if they differ.
    usual
        The stops for a user who sets no limit; none for a plan that ends by itself.
    timing
        What `max_time` must cover before and after the loop.
    closing
        Lists the tasks that follow the stop.
    """
    runner = Runner(plan, options.stops(usual), options, settings, timing)
    return run_to_result(runner, options, closing)


def run_to_result(runner: Runner, options: RunOptions, closing: Closing | None = None) -> Result:
    """Run until a stop."""
    callback = options.callback
    try:
        runner.run((lambda: callback(Status(runner.loop))) if callback else None, closing)
    except (FitnessError, AnswerError) as error:
        state = runner.loop.state
        if state.best().members is not None and state.failures() < state.evaluations:
            runner.loop.reason = "error"
            error.result = result_of(runner, options)
        raise
    if runner.loop.reason == "interrupted":
        if not runner.loop.has_answer:
            raise KeyboardInterrupt
        warnings.warn("interrupted: the result is the best so far", RuntimeWarning, stacklevel=4)
    return result_of(runner, options)


def result_of(runner: Runner, options: RunOptions) -> Result:
    """The run as it stands."""
    state = runner.loop.state
    if state.failures() == state.evaluations > 0:
        raise all_failed(state)
    return dataclasses.replace(
        result_of_loop(runner.loop, runner.settings), given=given_of(options)
    )


def result_of_loop(loop: Loop, settings: Settings) -> Result:
    """A loop as it stands, even if it has found nothing."""
    state = loop.state
    best, fitness, violation = _best(loop)
    return Result(
        best=best,
        fitness=fitness,
        violation=violation,
        evaluations=state.evaluations,
        generations=max(state.progress.generation, 0),
        seconds=state.seconds,
        stop_reason=loop.reason or "running",
        seed=state.seed,
        failures=state.failures(),
        counts=state.counts(),
        settings=settings.values | {"stops": describe(dataclasses.asdict(loop.stops))},
        state=state,
        search=loop.search,
    )


def _best(loop: Loop) -> tuple[Any, Any, float]:
    """The best genome, its fitness and its violation; or the front and its values."""
    archive, search, dish = loop.state.best(), loop.search, loop.state.dishes[0]
    if (members := archive.members) is None:
        if search.fitness.external or not len(dish.members):
            return None, float("nan"), 0.0
        # A stop came before the first score, so a tool's answer is its first member.
        value = search.fitness.score(dish.members.genes, np.arange(1), loop.evaluation_id(dish))
        return search.space.decode(dish.members.genes, 0), value.item(0), 0.0
    values = members.scores * search.fitness.signs + 0.0
    genomes = [search.space.decode(members.genes, row) for row in range(len(members))]
    if values.shape[1] > 1:
        return genomes, values, archive.violation
    return genomes[0], values.item(), archive.violation
