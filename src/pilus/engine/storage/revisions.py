"""Going on with a run that another revision of its method began."""

from __future__ import annotations

import numpy as np

from pilus.engine.loop import Loop, Populate
from pilus.engine.population import Population
from pilus.engine.protocols import Heir, Legacy, Plan, Search
from pilus.engine.state import State
from pilus.engine.stops import Progress, Stops
from pilus.engine.storage.checkpoint import Stored


def outline(search: Search) -> list[str]:
    """The names of a search's steps and meetings, in order."""
    steps = *search.opening, *search.steps, *search.meetings
    return [getattr(step, "__name__", type(step).__name__) for step in steps]


def rearranged(stored: list[str] | None, search: Search) -> bool:
    """Whether steps were added, dropped or reordered. One that was only renamed is the same."""
    steps = outline(search)
    if stored is None:
        return False
    return len(stored) != len(steps) or any(
        old != new and old in steps for old, new in zip(stored, steps, strict=True)
    )


def carry_over(stored: Stored, plan: Plan, stops: Stops) -> Loop:
    """Start the plan again from a run's genomes, with its best, counters and history."""
    old = stored.state
    legacy = Legacy(stored.revisions, old.plan_memory, old.dishes, old.best(), _ranked(old))
    memory = plan.inherit(legacy) if isinstance(plan, Heir) else {}
    generation, key = old.progress.generation, (legacy.best.violation, legacy.best.score)
    state = State(
        old.seed, old.stream, search=old.search + 1, stages=old.stages, memory=memory,
        progress=Progress(generation, key, generation, key), history=old.history,
        evaluations=old.evaluations, closed_evaluations=old.closed_evaluations, seconds=old.seconds,
        earlier=legacy.best, earlier_failures=old.failures(), earlier_counts=old.counts(),
    )  # fmt: skip
    loop = Loop(plan, stops, old.seed, state)
    for dish, earlier in zip(state.dishes, old.dishes, strict=False):
        dish.trials = earlier.trials
    search, members = loop.search, legacy.members
    known = members if search.fitness.external and not search.fitness.noisy else None
    for dish in state.dishes if search.size else ():
        Populate(search)(dish)
        dish.step = 1
        if known and search.initial and isinstance(plan, Heir):  # no genome is paid for twice
            rows = np.arange(len(search.initial[0]))[dish.index :: search.dishes]
            rest = tuple(array[len(rows) :] for array in dish.members.genes)
            fresh = Population.unscored(rest, known.scores.shape[1])
            dish.members = Population.joined([known.take(rows), fresh])
    loop.reason = stops.reached(state.progress, search.fitness.signs[0])
    return loop


def _ranked(state: State) -> Population | None:
    best = state.best().members
    scored = [dish.members.take(np.flatnonzero(~dish.members.changed)) for dish in state.dishes]
    if not state.competes or not (scored := list(filter(len, scored))):
        return best
    members = Population.joined(scored)
    members = members.take(np.argsort(members.key(), kind="stable"))
    return Population.joined([best, members]) if best and best.scores.shape[1] == 1 else members
