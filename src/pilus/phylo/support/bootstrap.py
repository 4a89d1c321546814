"""The standard bootstrap: a search of its own for each resampling of the sites."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory, Search, Step
from pilus.numerics.arrays import Array, Stream
from pilus.phylo.data.patterns import Patterns
from pilus.phylo.data.taxa import Branch
from pilus.phylo.data.topology import Tree
from pilus.phylo.search.evolve import FINE, SIGNIFICANT, adopt, challenge, resampled, resident
from pilus.phylo.search.steps import Climb, Fit, Parsimony, Smooth, set_trial
from pilus.phylo.support.alrt import inner_branches

STALL = 3
"""A replicate ends after so many challengers in a row without a gain."""
LEAST_CHANGES = 0.1
"""A replicate's branch with fewer expected substitutions than this counts as collapsed."""


def replicate(stage: Search, start: Tree, stream: Stream, memory: Memory) -> list[Array] | None:
    """The task of one replicate. It works in a dish with no members, and gives its tree."""
    none = Population.unscored(stage.space.sample(stream, 0))
    dish: Dish = memory.get("dish") or Dish(0, stream.copy(), none, none)
    dish.bind(stage)
    if not dish.memory:
        set_trial(dish, start)
        dish.memory.update(weights=resampled(dish), failures=0, record=-1e300)
    steps = _CHALLENGE if dish.generation else _OPENING
    dish.advance(steps)
    if dish.step == len(steps):
        dish.begin_generation(_CHALLENGE)
    memory["dish"] = dataclasses.replace(dish)
    return list(resident(dish)) if dish.settled else None


def _review(dish: Dish) -> None:
    memory = dish.memory
    gained = memory["value"] > memory["record"] + SIGNIFICANT
    memory.update(failures=0 if gained else memory["failures"] + 1, record=memory["value"])
    dish.settled = memory["failures"] == STALL


_OPENING: list[Step] = [Parsimony(), Smooth(), Climb(), Fit(FINE), adopt, _review]
_CHALLENGE: list[Step] = [*challenge(transfer=True), _review]


def bootstrap_shares(
    patterns: Patterns, links: Array, replicates: Sequence[Tree]
) -> dict[Branch, float]:
    """How often the replicates have each split. A branch of no length is no evidence for one."""
    counts: Counter[int] = Counter()
    variable = patterns.weights[patterns.shared == 0].sum()
    for other, lengths, _ in replicates:
        # Under +ASC the lengths refer to more sites than the alignment has.
        shortest = LEAST_CHANGES / max(patterns.sites, 2 * variable / lengths.sum())
        counts.update(
            name
            for (a, b), name in inner_branches(other)
            if lengths[a, other[a].tolist().index(b)] > shortest
        )
    return {branch: 100 * counts[name] / len(replicates) for branch, name in inner_branches(links)}
