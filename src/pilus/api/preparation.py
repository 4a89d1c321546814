"""From the user's arguments to a run that is ready to go."""

from __future__ import annotations

from typing import Any

from pilus.algorithms.default import Auto, default_stops
from pilus.algorithms.protocol import Algorithm, Pareto
from pilus.algorithms.restarts import Restarts
from pilus.api import noise
from pilus.api.options import SearchOptions
from pilus.engine.protocols import Fitness, Space
from pilus.engine.runner import Runner
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Settings
from pilus.errors import InputError


def prepare(
    space: Space, fitness: Fitness, options: SearchOptions, named: dict[str, Any]
) -> tuple[Runner, Stops]:
    """The runner, and the user's own stops. `named` is further settings."""
    fitness.objectives = len(fitness.signs)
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
    plan = algorithm.plan(space, fitness, genes)
    values["restarts"] = restarts = isinstance(plan, Restarts)
    defaults = [name for name in ("noisy", "constrained", "initial") if not values[name]]
    stops = options.stops(default_stops(space, restarts))
    own = noise.less_reserve(stops) if fitness.noisy else stops
    return Runner(plan, own, options, Settings.of(values, [*defaults, "restarts"])), stops
