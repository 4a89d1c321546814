"""The search for laws as a step of a dish, and the meeting at which dishes pass laws on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Transfer, Work
from pilus.gp.laws.evolution import Colony
from pilus.gp.laws.litters import LITTER
from pilus.gp.laws.nodes import FREE, KIND, PARENT, SOURCE, STATE, VALUE, Node, tree_of
from pilus.gp.laws.parts import Parts
from pilus.gp.laws.problem import ABSOLUTE, MAX_NODES, RELATIVE, Law, Problem, Sample
from pilus.gp.laws.separation import separate
from pilus.numerics.arrays import Array, Floats, Stream
from pilus.numerics.streams import bits

LITTERS = 8
ROOM = 2 * MAX_NODES + 1
LAW_MARK = -1
"""The first symbol of a genome that holds a law."""
PATIENCE = 200
LONG_LAW = 70.0
"""Few laws of nature cost more to describe."""
_FIRST_TRY, _EFFORT, _SELDOM = 14, 240, 16
"""Laws get every generation at first, and until their effort is spent while they are promising;
otherwise one in so many, and later fewer still."""
_CLOSE = 0.03
"""A law is promising if it leads its rival. So it is if its error is below this share of the
target's spread, but after a while only in every fourth generation."""
_SHORT_LAW = 45.0


def packed(table: Floats, room: int) -> Array:
    """A law as a genome of float32 pairs, for the archive and the history."""
    genome = np.zeros((room, 2), np.float32)
    genome[0] = LAW_MARK, len(table)
    codes = table[:, KIND] + 16 * table[:, STATE] + 64 * table[:, SOURCE]
    genome[1 : len(table) + 1] = np.column_stack([codes, table[:, PARENT]])
    genome[len(table) + 1 : 2 * len(table) + 1] = np.column_stack(np.frexp(table[:, VALUE]))
    return genome


def unpacked(genome: Array) -> Node:
    count = int(genome[0, 1])
    (codes, parents), numbers = genome[1 : count + 1].T, genome[count + 1 : 2 * count + 1]
    values = np.ldexp(numbers[:, 0].astype(float), numbers[:, 1].astype(int))
    values = np.array([float(f"{value:.6g}") for value in values])
    return tree_of(np.column_stack([codes % 16, parents, values, codes // 16 % 4, codes // 64]))


class Rival(Protocol):
    """Another method that works in the same dishes."""

    def length(self, dish: Dish, sample: Sample) -> float:
        """The description length of its best formula, to compare with a law's."""

    def short_law(self, dish: Dish, sample: Sample) -> Node | None:
        """That formula as a law, unless it is long."""


@dataclass(frozen=True, eq=False)
class Laws:
    """The problems of a search, which are dealt out to its dishes in turn.

    Attributes
    ----------
    starts
        The user's own laws.
    rival
        None where laws are the only method.
    every, passes
        The generations between meetings, and whether dishes of different problems pass laws then.
    groups
        The problems, with those that are too many to have a dish.
    """

    problems: Sequence[Problem]
    starts: Sequence[Node]
    rival: Rival | None
    every: int = 2
    passes: bool = True
    groups: Sequence[Problem] = ()

    def colony(self, dish: Dish) -> Colony:
        problem = self.problems[dish.index % len(self.problems)]
        return Colony(problem, dish.memory.setdefault("laws", {}))

    def __call__(self, dish: Dish) -> Work:
        """The step: one generation of the dish's laws."""
        colony, gifts = self.colony(dish), dish.memory.get("gifts", [])
        evaluations = LITTER * (LITTERS + len(gifts)) if dish.generation else LITTER
        seldom = _SELDOM if dish.generation < _EFFORT / 2 else 4 * _SELDOM
        if dish.generation % seldom and not self._promising(dish):
            return Work()
        if evaluations > dish.allowance:
            return Work(finished=False, starved=True)
        apart = self._worth_separating(dish) and not gifts
        if apart and not _tested(dish, colony.problem):
            return Work(finished=False)
        random = Random(int(bits(dish.stream)))
        if apart and not dish.cache["form"]:
            colony.memory["separated"] = True
        if not dish.generation:
            colony.found(self.starts, random)
        elif apart and dish.cache["form"]:
            Parts(colony, dish.cache["form"]).breed(LITTERS, random)
        else:
            helped = colony.breed(LITTERS, random, [tree_of(table) for table in gifts])
            if dish.memory.pop("gifts", None):
                dish.count("gifts tried", len(gifts))
                dish.count("gifts kept", helped)
        if dish.generation and not dish.generation % _SELDOM:
            self._borrow(dish)
        self._publish(dish)
        return Work(evaluations)

    @np.errstate(all="ignore")
    def _borrow(self, dish: Dish) -> None:
        """Take over the rival's best formula if it is ahead. Its numbers may snap."""
        colony = self.colony(dish)
        if not self.rival or (colony.best and self._leads(dish, colony.best)):
            return
        if tree := self.rival.short_law(dish, colony.problem.many):
            colony.offer(colony.problem.many.fit(tree, ABSOLUTE))
            colony.adopt([tree])

    def _worth_separating(self, dish: Dish) -> bool:
        """Whether this generation goes to the law's parts. Most of a problem's first dish's do,
        if the first try has left more than a short law and noise."""
        colony = self.colony(dish)
        due = dish.generation >= _FIRST_TRY and dish.generation % 4 != 3
        if not due or dish.index >= len(self.problems) or colony.memory.get("separated"):
            return False
        best, many = colony.best, colony.problem.many
        if best is None or many.is_exact(best):
            return False
        return best.cost > _SHORT_LAW or not many.looks_like_noise(best)

    def _publish(self, dish: Dish) -> None:
        """Offer the best law to the archive. Its fitness is its error, raised for its cost."""
        colony, genes = self.colony(dish), dish.members.genes
        shown = Population.unscored((genes[0][:1].copy(), genes[1][:1].copy()))
        shown.changed[:], shown.scores[:] = False, np.inf
        if best := colony.best:
            many = colony.problem.many
            shown.genes[0][0] = packed(best.table, genes[0].shape[1])
            shown.genes[1][0] = 2 * len(best.table) + 1
            shown.scores[0] = math.exp(min(many.score(best) / many.count - many.shift, 700))
            dish.best.offer(shown)
        if self.rival is None:
            dish.members = shown

    def _leads(self, dish: Dish, law: Law) -> bool:
        problem = self.colony(dish).problem
        if self.rival is None:
            return True
        many = problem.many  # the rival is scored on more rows than these
        return many.score(law) - many.count * problem.bad_luck(law) < self.rival.length(dish, many)

    def _promising(self, dish: Dish) -> bool:
        colony = self.colony(dish)
        if self.rival is None or dish.generation <= _FIRST_TRY or not (best := colony.best):
            return True
        if self._worth_separating(dish):
            return True
        close = best.error < math.log(_CLOSE * colony.problem.many.spread + 1e-300)
        # A rough law may lead by its relative noise alone, which sums do not try.
        effort = _EFFORT / 4 if best.noise == RELATIVE and not close else _EFFORT
        if (spent := colony.memory["effort"]) > effort:
            return False
        if colony.problem.many.is_rough(best) and colony.memory["idle"] >= 2 * _FIRST_TRY:
            return False
        its_turn = spent <= _EFFORT / 6 or dish.generation % 4 == 0
        return (close and its_turn) or self._leads(dish, best)

    def meet(self, dishes: Sequence[Dish], stream: Stream) -> Sequence[Transfer]:
        """Settle the problems that are solved, and pass the laws that fit to the other problems."""
        count = len(self.problems)
        for place in range(count):
            team = [dish for dish in dishes[place::count] if self.colony(dish).front]
            if not team:
                continue
            score = self.problems[place].many.score
            bests = [self.colony(dish).best for dish in team]
            best, leader = min(
                ((law, dish) for law, dish in zip(bests, team, strict=True) if law),
                key=lambda pair: score(pair[0]),
            )
            if not leader.settled and self._solved(leader, best, team):
                for dish in dishes[place::count]:
                    dish.settled = True
            many = self.problems[place].many
            # A mere approximation would only lead the others astray.
            if count > 1 and self.passes and (many.is_exact(best) or many.looks_like_noise(best)):
                for dish in dishes:
                    if dish.index % count != place and not dish.settled:
                        dish.memory["gifts"] = [*dish.memory.get("gifts", [])[-2:], best.table]
        return ()

    def _solved(self, dish: Dish, best: Law, team: Sequence[Dish]) -> bool:
        """Whether only rounding or noise is left, and a shorter law has had its chance."""
        colony = self.colony(dish)
        many, idle = colony.problem.many, colony.memory["idle"] * len(team)
        if many.is_exact(best):
            return bool(idle >= min(1.5 * (best.cost - 25), 100) or len(best.table) == 1)
        if len(self.problems) > 1:  # the loop's patience would watch only one of them
            if dish.best.score < 0.9999 * dish.memory.get("record", math.inf):
                dish.memory.update(record=dish.best.score, recorded=dish.generation)
            if dish.generation - dish.memory.get("recorded", 0) >= PATIENCE:
                return True
        if self.rival and best.noise == RELATIVE and best.cost > LONG_LAW:
            return False  # a curve fit, which the rival may yet beat
        if self.rival and many.is_rough(best):  # so much noise may hide what the rival can find
            return dish.generation >= 2 * PATIENCE and many.looks_like_noise(best)
        fitted = (best.table[:, STATE] == FREE).sum()
        waited = idle >= min(best.cost + 10 + 30 * max(fitted - 1, 0), PATIENCE)
        return waited and all(self._leads(d, best) for d in team) and many.looks_like_noise(best)


@np.errstate(all="ignore")
def _tested(dish: Dish, problem: Problem) -> bool:
    """Do a stretch of the tests of symmetry and separability, and say whether they are done."""
    if "form" not in dish.cache:
        tests = separate(problem.many.observed, problem.grammar)
        try:
            next(dish.cache.setdefault("tests", tests))
        except StopIteration as end:
            dish.cache["form"] = end.value
    return "form" in dish.cache
