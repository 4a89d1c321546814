"""From the user's arguments to a run that is ready to go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pilus.algorithms.default import Auto, default_stops
from pilus.algorithms.protocol import Algorithm
from pilus.algorithms.restarts import Restarts
from pilus.api import noise
from pilus.api.run import RunOptions, start, stops_of
from pilus.engine.protocols import Fitness, Space
from pilus.engine.runner import Runner
from pilus.engine.stops import Stops
from pilus.errors import InputError
from pilus.spaces.mixed import Mixed

_SIGNS = {"minimize": 1.0, "min": 1.0, "maximize": -1.0, "max": -1.0}


def as_space(space: Any) -> Space:
    """Check that the user gave a space, or a dict of them."""
    if isinstance(space, Mapping):
        return Mixed(space)
    if isinstance(space, type) or not all(hasattr(space, name) for name in ("sample", "decode")):
        raise InputError(
            f"space must be a space such as pilus.Real(-5, 5, size=10), not {space!r:.100}"
        )
    checked: Space = space
    return checked


def signs_of(direction: str | Sequence[str]) -> tuple[float, ...]:
    """1 to minimise and -1 to maximise, for each objective."""
    names = [direction] if isinstance(direction, str) else list(direction)
    if not names or any(name not in _SIGNS for name in names):
        raise InputError(f'direction must be "minimize" or "maximize", not {direction!r}')
    return tuple(_SIGNS[name] for name in names)


def prepare(
    space: Space,
    fitness: Fitness,
    direction: str | Sequence[str],
    algorithm: Algorithm | None,
    initial: Sequence[Any] | None,
    options: RunOptions,
    settings: dict[str, Any],
) -> tuple[Runner, Stops]:
    """Give the fitness its direction, and return the runner with the user's own stops."""
    fitness.signs = signs_of(direction)
    fitness.objectives = len(fitness.signs)
    algorithm = Auto() if algorithm is None else algorithm
    if isinstance(algorithm, type) or not isinstance(algorithm, Algorithm):
        raise InputError(f"algorithm must be an algorithm such as pilus.GA(), not {algorithm!r}")
    if getattr(algorithm, "pareto", False) and fitness.objectives == 1:
        fitness.objectives = None
    if fitness.objectives != 1 and options.get("target") is not None:
        raise InputError("target is for one objective; stop a front by a budget or a callback")
    genes = None if initial is None or not len(initial) else space.encode(initial)
    settings = settings | {
        "space": space,
        "direction": ["minimize" if sign > 0 else "maximize" for sign in fitness.signs],
        "algorithm": algorithm,
        "noisy": fitness.noisy,
        "constrained": fitness.constrained,
        "initial": genes,
    }
    plan = algorithm.plan(space, fitness, genes)
    settings["restarts"] = restarts = isinstance(plan, Restarts)
    stops = stops_of(options, default_stops(space, restarts))
    own = noise.less_reserve(stops) if fitness.noisy else stops
    return start(plan, settings, options, own), stops
