"""A plan that restarts one or several methods in turn, so that no size needs tuning."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Legacy, Memory, Search, Space
from pilus.errors import InputError
from pilus.numerics.arrays import Floats
from pilus.operators.cache import RECALLED, TABLE, cached, new_table
from pilus.operators.surrogate.guided import converged, learned_covariance
from pilus.spaces.guess import from_place, window
from pilus.spaces.vectors import Rows, Vector

CACHE_ROOM = 8192
LEADER_SHARE = 3
MOST_GENES = 2**24
USUAL_MEMBERS = 64
MOST_MEMBERS = 2**14
FIRST_REACH, NOISY_REACH = 10, 1000
"""A first window's radius, in steps from the guess. A noisy search is seldom restarted."""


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
    constrained
        Whether there are constraints, declared or found.
    follows, covariance
        Whether the last search was a learner's, which this one carries on; and the covariance to
        start with.
    """

    space: Space
    fitness: Fitness
    number: int
    generations: int
    initial: Genes | None
    best: Archive
    constrained: bool = False
    follows: bool = False
    covariance: Floats | None = None

    def grown(self, size: int, factor: float = 2.0) -> int:
        """A first population size, grown by `factor` at each restart within what memory allows.

        It grows no faster than the count of generations, or a run that is stopped by generations
        would cost exponentially many evaluations.
        """
        most = min(USUAL_MEMBERS + self.generations // 2, MOST_GENES // self.space.size)
        most = max(size, min(most, MOST_MEMBERS))
        return self.in_batches(min(round(size * factor ** min(self.number, 100)), most))

    def in_batches(self, size: int) -> int:
        """A size, raised to whole batches."""
        return math.ceil(size / self.fitness.batch) * self.fitness.batch

    def members(self, size: int) -> int:
        """A population size with room for the user's genomes."""
        return size if self.initial is None else max(size, len(self.initial[0]))


class Method(Protocol):
    def restart(self, turn: Restart) -> Search:
        """A search that ends by itself."""


class Learner(Method, Protocol):
    def horizon(self, space: Space) -> int:
        """The evaluations after which it gets no further run."""


@dataclass(frozen=True, eq=False)
class Restarts:
    """The next search goes to the method that has used least of its share of the evaluations.

    The method that last improved on the best has LEADER_SHARE times its usual share. In a discrete
    space the first CACHE_ROOM genomes are scored once only, and if that is all, the plan ends.
    The `learners` run before all others, which then start from the best that they found.
    """

    space: Space
    fitness: Fitness
    initial: Genes | None
    methods: Sequence[Method]
    shares: Sequence[float] = (1.0,)
    learners: Sequence[Learner] = ()

    def __post_init__(self) -> None:
        if self.fitness.objectives != 1:
            raise InputError("several objectives need algorithm=pilus.NSGA2(), or no algorithm")

    def search(self, memory: Memory) -> Search | None:
        memory = memory or self._fresh()
        table = memory[TABLE]
        if table and table["held"] == table["total"]:
            return None
        best, learned = memory["best"], memory.get("learned", 0)
        initial = None if learned or any(memory["runs"]) else memory.get("initial", self.initial)
        turn = Restart(
            self.space, self.fitness, learned, memory["generations"], initial, best,
            self.fitness.constrained or memory.get("constrained", False),
        )  # fmt: skip
        if learner := self._learner(memory):
            search = learner.restart(turn._replace(space=self._about_guess(memory, learning=True)))
        else:
            index = self._next(memory)
            turn = turn._replace(space=self._about_guess(memory), number=memory["runs"][index])
            if learned and not any(memory["runs"]) and best.members and memory["unfinished"]:
                covariance, genes = memory["covariance"], best.members.genes
                turn = turn._replace(initial=genes, follows=True, covariance=covariance)
            elif self.fitness.noisy and isinstance(space := self.space, Vector) and space.guess:
                steps = space.guess.sigma[(space.low < space.high) & ~space.nominal]
                turn = turn._replace(covariance=np.diag(steps**2) if len(steps) < 2000 else None)
            search = self.methods[index].restart(turn)
        return search if not table or table["held"] == table["room"] else cached(search, table)

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        memory.update(memory or self._fresh())
        (dish,) = dishes
        index, best = self._next(memory), memory["best"]
        used = dish.evaluations + dish.counts.get(RECALLED, 0)
        if self._learner(memory):
            memory["learned"], memory["learning"] = memory["learned"] + 1, memory["learning"] + used
            leads = (dish.best.violation, dish.best.score) <= (best.violation, best.score)
            memory["covariance"] = learned_covariance(dish)
            memory["unfinished"] = leads and not converged(dish)
        else:
            memory["runs"][index] += 1
            memory["spent"][index] += used
        memory["generations"] += dish.generation
        memory["constrained"] = dish.constrained
        memory[TABLE] = dish.memory.get(TABLE)
        if (found := dish.best).members is not None:
            score = found.score + 1e-9 * abs(found.score)
            if (found.violation, score) < (best.violation, best.score):
                memory["leader"] = index
            best.offer(found.members)

    def inherit(self, legacy: Legacy) -> Memory:
        initial = legacy.genes(USUAL_MEMBERS) or self.initial
        return self._fresh() | {"initial": initial, "best": copy.copy(legacy.best)}

    def _learner(self, memory: Memory) -> Learner | None:
        due = (x for x in self.learners if memory["learning"] < x.horizon(self.space))
        return next(due, None)

    def _about_guess(self, memory: Memory, learning: bool = False) -> Space:
        """The space; or with a guess, a window about the best that doubles at each restart.

        A learner needs no bounds. It starts from the guess and the best in turn, with longer steps.
        """
        space, best = self.space, memory["best"].members
        if not isinstance(space, Vector) or space.guess is None:
            return space
        origin, sigma = space.guess
        centre = origin if best is None else best.genes[0][0]
        if learning:
            if not (runs := memory["learned"]):
                return space
            steps = np.minimum(sigma * 2.0 ** min(runs // 2 - runs % 2, 8), space.high - space.low)
            return from_place(space, origin if runs % 2 else centre, steps)
        reach = np.maximum(sigma, np.abs(centre - origin) / 4)
        reach *= NOISY_REACH if self.fitness.noisy else FIRST_REACH
        return window(space, centre, reach * 2.0 ** min(sum(memory["runs"]), 30))

    def _fresh(self) -> Memory:
        combinations = self.space.combinations if isinstance(self.space, Rows) else math.inf
        recalls = combinations < math.inf and not self.fitness.noisy
        return {
            "runs": [0] * len(self.methods),
            "spent": [0] * len(self.methods),
            "generations": 0,
            "leader": 0,
            "learned": 0,  # the learners' runs
            "learning": 0,  # and their evaluations
            "best": Archive(),
            TABLE: new_table(CACHE_ROOM, combinations) if recalls else None,
        }

    def _next(self, memory: Memory) -> int:
        used = [spent / share for spent, share in zip(memory["spent"], self.shares, strict=True)]
        used[memory["leader"]] /= LEADER_SHARE
        return used.index(min(used))
