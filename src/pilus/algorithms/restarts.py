"""A plan that restarts one or several methods in turn, so that no size needs tuning."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Checked, Fitness, Legacy, Memory, Search, Space
from pilus.errors import InputError
from pilus.operators.cache import RECALLED, TABLE, Cached, FitnessCache, new_table
from pilus.spaces.vectors import Rows

CACHE_ROOM = 8192
LEADER_SHARE = 3
MOST_GENES = 2**24
USUAL_MEMBERS = 64
MOST_MEMBERS = 2**14


class Restart(NamedTuple):
    """What a method is told when its turn comes.

    Attributes
    ----------
    number, generations
        How many times it has run before, and the generations of all searches so far.
    initial
        The user's genomes, for the very first search.
    best
        The best of the searches so far.
    """

    space: Space
    fitness: Fitness
    number: int
    generations: int
    initial: Genes | None
    best: Archive

    def grown(self, size: int, factor: float = 2.0) -> int:
        """A first population size, grown by `factor` at each restart within what memory allows.

        It grows no faster than the count of generations, or a run that is stopped by generations
        would cost exponentially many evaluations.
        """
        most = min(USUAL_MEMBERS + self.generations // 2, MOST_GENES // self.space.size)
        most = max(size, min(most, MOST_MEMBERS))
        return min(round(size * factor ** min(self.number, 100)), most)

    def members(self, size: int) -> int:
        """A population size with room for the user's genomes."""
        return size if self.initial is None else max(size, len(self.initial[0]))


class Method(Protocol):
    def restart(self, turn: Restart) -> Search:
        """A search that ends by itself."""


@dataclass(frozen=True, eq=False)
class Restarts:
    """The next search goes to the method that has used least of its share of the evaluations.

    The method that last improved on the best has LEADER_SHARE times its usual share. In a discrete
    space the first CACHE_ROOM genomes are scored once only, and if that is all, the plan ends.
    """

    space: Space
    fitness: Fitness
    initial: Genes | None
    methods: Sequence[Method]
    shares: Sequence[float] = (1.0,)

    def __post_init__(self) -> None:
        if self.fitness.objectives != 1:
            raise InputError("several objectives need algorithm=pilus.NSGA2(), or no algorithm")

    def search(self, memory: Memory) -> Search | None:
        memory = memory or self._fresh()
        table = memory[TABLE]
        if table and table["held"] == table["total"]:
            return None
        index = self._next(memory)
        initial = None if any(memory["runs"]) else memory.get("initial", self.initial)
        number, generations = memory["runs"][index], memory["generations"]
        turn = Restart(self.space, self.fitness, number, generations, initial, memory["best"])
        search = self.methods[index].restart(turn)
        if not table or table["held"] == table["room"]:
            return search
        for step in search.steps:
            if isinstance(step, Checked):
                step.check(self.space)
        steps = [Cached(step) for step in search.steps]
        return dataclasses.replace(search, steps=steps, opening=[FitnessCache(table)])

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        memory.update(memory or self._fresh())
        (dish,) = dishes
        index, best = self._next(memory), memory["best"]
        memory["runs"][index] += 1
        memory["generations"] += dish.generation
        memory["spent"][index] += dish.evaluations + dish.counts.get(RECALLED, 0)
        memory[TABLE] = dish.memory.get(TABLE)
        if (found := dish.best).members is not None:
            score = found.score + 1e-9 * abs(found.score)
            if (found.violation, score) < (best.violation, best.score):
                memory["leader"] = index
            best.offer(found.members)

    def inherit(self, legacy: Legacy) -> Memory:
        initial = legacy.genes(USUAL_MEMBERS) or self.initial
        return self._fresh() | {"initial": initial, "best": copy.copy(legacy.best)}

    def _fresh(self) -> Memory:
        combinations = self.space.combinations if isinstance(self.space, Rows) else math.inf
        recalls = combinations < math.inf and not self.fitness.noisy
        return {
            "runs": [0] * len(self.methods),
            "spent": [0] * len(self.methods),
            "generations": 0,
            "leader": 0,
            "best": Archive(),
            TABLE: new_table(CACHE_ROOM, combinations) if recalls else None,
        }

    def _next(self, memory: Memory) -> int:
        used = [spent / share for spent, share in zip(memory["spent"], self.shares, strict=True)]
        used[memory["leader"]] /= LEADER_SHARE
        return used.index(min(used))
