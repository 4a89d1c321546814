"""From the user's arguments to a run that is ready to go."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pilus.algorithms.default import Auto, default_stops
from pilus.algorithms.protocol import Algorithm, Pareto
from pilus.algorithms.restarts import Restarts
from pilus.api import noise
from pilus.api.options import SearchOptions
from pilus.engine.population import Genes, join
from pilus.engine.protocols import Fitness, Plan, Space
from pilus.engine.queue import Queue
from pilus.engine.runner import Runner
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Settings
from pilus.errors import InputError
from pilus.operators.neighbours import Neighbours, nearest
from pilus.spaces.guess import is_open, with_guess
from pilus.spaces.mixed import as_space
from pilus.spaces.vectors import Real, Vector


def space_for(given: Any, options: SearchOptions) -> Space:
    """The user's space, with the guess in it. For the default, a lone initial genome is a guess."""
    x0, initial = options.x0, options.initial
    if given is None and x0 is not None:
        given = unbounded_space(x0)
    space = as_space(given)
    origin = None if x0 is None else _encoded_guess(space, x0)
    default = options.algorithm is None or isinstance(options.algorithm, Auto)
    if origin is None and initial is not None and len(initial) == 1 and default:
        origin = space.encode(initial)
    if not isinstance(space, Vector):
        if options.sigma is not None:
            raise InputError(f"sigma is for numbers, not for {space!r:.100}")
        return space
    if origin is None and options.sigma is None and not is_open(space):
        return space
    return with_guess(space, None if origin is None else origin[0][0], options.sigma)


def unbounded_space(x0: Any) -> Any:
    """The space of a guess that came without one: reals of its shape, with no bounds."""
    if isinstance(x0, Mapping):
        return {name: _unbounded(value) for name, value in x0.items()}
    return _unbounded(x0)


def queue_of(runner: Runner) -> Queue:
    """What hands out a run's genomes in any number."""
    return Queue(runner.loop, Neighbours(), partial(nearest, runner.loop.search.space))


def _unbounded(value: Any) -> Real:
    try:
        numbers = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim > 1 or not numbers.size:
        raise InputError(f"without a space, x0 must be a list of numbers, not {value!r:.100}")
    return Real(-np.inf, np.inf, numbers.size if numbers.ndim else None)


def _encoded_guess(space: Space, x0: Any) -> Genes:
    try:
        genes = space.encode([x0])
    except InputError as error:
        raise InputError(f"x0 does not fit the space: {error}") from None
    if len(genes[0]) != 1:
        raise InputError(f"x0 must be one genome of {space!r:.200}")
    return genes


class Prepared(NamedTuple):
    """A problem that is ready for a loop.

    Attributes
    ----------
    initial
        The user's guess and initial genomes.
    stops, search_stops
        The user's stops, and those that leave room to confirm a noisy winner.
    """

    space: Space
    fitness: Fitness
    algorithm: Algorithm
    initial: Genes | None
    plan: Plan
    stops: Stops
    search_stops: Stops
    settings: Settings


def prepare(
    space: Space, fitness: Fitness, options: SearchOptions, named: dict[str, Any]
) -> tuple[Runner, Stops]:
    """The runner, and the user's own stops. `named` is further settings."""
    ready = prepared(space, fitness, options, named)
    return Runner(ready.plan, ready.search_stops, options, ready.settings), ready.stops


def prepared(
    space: Space, fitness: Fitness, options: SearchOptions, named: dict[str, Any]
) -> Prepared:
    """Check a problem against its options, and plan its search."""
    fitness.objectives, fitness.recorded = len(fitness.signs), True
    fitness.batch = options.batch or 1
    algorithm, initial = Auto() if options.algorithm is None else options.algorithm, options.initial
    if isinstance(algorithm, type) or not isinstance(algorithm, Algorithm):
        raise InputError(f"algorithm must be an algorithm such as pilus.GA(), not {algorithm!r}")
    if isinstance(algorithm, Pareto) and algorithm.pareto and fitness.objectives == 1:
        fitness.objectives = None
    if fitness.objectives != 1 and options.target is not None:
        raise InputError("target is for one objective; stop a front by a budget or a callback")
    genes = None if initial is None or not len(initial) else space.encode(initial)
    values = named | {
        "space": space,
        "direction": ["minimize" if sign > 0 else "maximize" for sign in fitness.signs],
        "algorithm": algorithm,
        "noisy": fitness.noisy,
        "constrained": fitness.constrained,
        "initial": genes,
    }
    if options.x0 is not None:
        values["x0"] = guess = _encoded_guess(space, options.x0)
        genes = guess if genes is None else join([guess, genes])
    chosen = {"sigma": options.sigma, "batch": options.batch}
    values |= {name: value for name, value in chosen.items() if value is not None}
    plan = algorithm.plan(space, fitness, genes)
    values["restarts"] = restarts = isinstance(plan, Restarts)
    if is_open(space) and not restarts:
        raise InputError(
            "the bounds must be finite for several objectives and for a genetic algorithm; only "
            "the default for one objective, CMAES and DE take open ones"
        )
    defaults = [name for name in ("noisy", "constrained", "initial") if not values[name]]
    stops = options.stops(default_stops(space, restarts))
    own = noise.less_reserve(stops) if fitness.noisy else stops
    settings = Settings.of(values, [*defaults, "restarts"])
    return Prepared(space, fitness, algorithm, genes, plan, stops, own, settings)
