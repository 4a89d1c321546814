"""The standard bootstrap: a search of its own for each resampling of the sites."""

from __future__ import annotations

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory, Search, Step
from pilus.numerics.arrays import Array, Stream
from pilus.phylo.data.topology import Tree
from pilus.phylo.search.evolve import FINE, SIGNIFICANT, adopt, challenge, resampled, resident
from pilus.phylo.search.steps import Climb, Fit, Parsimony, Smooth, advance_alone, set_trial

STALL = 3
"""A replicate ends after so many challengers in a row without a gain."""


def replicate(stage: Search, start: Tree, stream: Stream, memory: Memory) -> list[Array] | None:
    """The task of one replicate, which gives its tree."""

    def begin(dish: Dish) -> None:
        set_trial(dish, start)
        dish.memory.update(weights=resampled(dish), failures=0, record=-1e300)

    steps = _CHALLENGE if "dish" in memory and memory["dish"].generation else [begin, *_OPENING]
    dish = advance_alone(stage, stream, steps, memory)
    if dish.step == len(steps):
        dish.begin_generation(_CHALLENGE)
    return list(resident(dish)) if dish.settled else None


def _review(dish: Dish) -> None:
    memory = dish.memory
    gained = memory["value"] > memory["record"] + SIGNIFICANT
    memory.update(failures=0 if gained else memory["failures"] + 1, record=memory["value"])
    dish.settled = memory["failures"] == STALL


_OPENING: list[Step] = [Parsimony(), Smooth(), Climb(), Fit(FINE), adopt, _review]
_CHALLENGE: list[Step] = [*challenge(transfer=True), _review]
