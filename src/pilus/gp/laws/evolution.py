"""A dish's population of laws, which lives in its memory, and one generation of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from pilus.engine.protocols import Memory
from pilus.gp.laws.litters import LITTER, Litter, bear
from pilus.gp.laws.moves import Breeder, release
from pilus.gp.laws.nodes import KIND, PARENT, Node, tree_of
from pilus.gp.laws.problem import Law, Problem, Sample
from pilus.gp.laws.shapes import shapes_of

SIZE = 120
_PRICES = np.array([2.0, 4, 8, 12, 20, 40])
"""Nats of description that a law may spend to lower its error by a factor of e. Parents are ranked
at one of these, drawn at random, so small rough laws breed beside large close ones."""
_PER_SHAPE = 3
_ROUND, _CLOSE_LOOK = 10, 6
"""The generations of the shortest round; and those that a round spends on many rows."""
_FIRST_CAP, _CAP_GROWTH = 28.0, 2.5
"""A law may cost this much in a new round, and so much more in each generation. Without a cap,
ever longer approximations crowd out the short law that is exact."""


class Colony:
    """A view of the laws in a dish's memory.

    The search goes in rounds, each from nothing. The memory holds the `round`, its `age` and its
    `members`, with the litters that each has had (`uses`); the age at which they moved from few
    rows to many (`close`); the `front` of cost against error on many rows, over all rounds; and
    the `effort` in all and since the best of those improved (`idle`), in generations, of which one
    on many rows counts twice.
    """

    def __init__(self, problem: Problem, memory: Memory) -> None:
        self.problem, self.memory = problem, memory
        for key in "members", "uses", "front":
            memory.setdefault(key, [])
        for key in "round", "age", "close", "idle", "effort":
            memory.setdefault(key, 0)

    @property
    def sample(self) -> Sample:
        return self.problem.many if self.memory["close"] else self.problem.few

    @property
    def members(self) -> list[Law]:
        return [Law(*law) for law in self.memory["members"]]

    @property
    def front(self) -> list[Law]:
        return [Law(*law) for law in self.memory["front"]]

    @property
    def best(self) -> Law | None:
        return min(self.front, key=self.problem.many.score, default=None)

    @np.errstate(all="ignore")
    def found(self, starts: Sequence[Node], random: Random) -> None:
        """Begin with a constant, a product of powers of all inputs, and the user's own laws."""
        self.memory.update(members=[], uses=[], age=0, close=0, round=self.memory["round"] + 1)
        sample, grammar, laws = self.sample, self.problem.grammar, []
        for noise in range(len(sample.rows)):
            seed = grammar.seed(float(np.median(sample.observed.y)) or 1.0)
            for tree in seed, *starts:
                laws.append(sample.fit(release(tree.copy(), grammar.positive, False), noise))
            breeder = Breeder(sample.unfitted(seed, noise), sample, random)
            laws.append(sample.fit(breeder.power_law(), noise))
        self._admit([law for law in laws if law])

    @np.errstate(all="ignore")
    def breed(self, litters: int, random: Random, gifts: Sequence[Node] = ()) -> int:
        """One generation. Each gift is tried as it is, and in a litter; the number that helped."""
        sample, grammar = self.sample, self.problem.grammar
        members = self.members or [sample.unfitted(grammar.seed(sample.usual), 0)]
        errors, costs = np.array([law[2:] for law in members]).T
        uses = np.array(self.memory["uses"] or [0], float)
        shapes = shapes_of(grammar.functions)
        shaping = self.memory["age"] % 3 == 1 and not self.memory["close"]
        waiting, planned = random.sample(shapes, len(shapes)) * 2 if shaping else [], []
        for gift in *[None] * litters, *gifts:
            own, waiting = [] if gift else waiting[:LITTER], waiting[LITTER:]
            price = random.choice(_PRICES[: 3 if own else None].tolist())
            merit = errors * min(price * (16 if self.memory["close"] else 1), sample.count) + costs
            ranks = merit.argsort(kind="stable").argsort()
            chosen = int(((ranks + 2) * (uses + 1)).argmin())
            uses[chosen] += 1
            mate = gift or tree_of(random.choice(members).table)
            planned.append(Litter(members[chosen], mate, bool(gift), own, random.getrandbits(64)))
        born, record = bear(planned, sample), min(map(sample.score, members))
        helped = sum(any(sample.score(law) < record - 1 for law in own) for own in born[litters:])
        children = [law for own in born for law in own]
        self.memory["uses"] = uses.tolist()[: len(self.members)]
        for key in "idle", "effort":
            self.memory[key] += 2 if self.memory["close"] else 1
        self.memory["age"] += 1
        cap = _FIRST_CAP + 2 * min(len(grammar.columns), 10) + _CAP_GROWTH * self.memory["age"]
        if (best := self.best) and sample.is_exact(best):
            cap = min(cap, best.cost + 5)
        elif self.memory["round"] % 2:  # a great gain lifts the cap
            cap = max(cap, costs[(errors * 10 + costs).argmin()] + 12)
        self._admit([law for law in children if law.cost <= cap or sample.is_exact(law)])
        self._move_on(random)
        return helped

    def adopt(self, trees: Sequence[Node]) -> None:
        """Fit laws from elsewhere, and let them in whatever they cost."""
        sample = self.sample
        fits = (sample.fit(tree, noise) for tree in trees for noise in range(len(sample.rows)))
        self._admit([law for law in fits if law])

    def _move_on(self, random: Random) -> None:
        """Look closer once only noise is left; begin a new round once this one is spent."""
        age, close, sample = self.memory["age"], self.memory["close"], self.sample
        number = self.memory["round"]
        if age >= (close + _CLOSE_LOOK if close else _ROUND * min(number & -number, 4) + 4):
            self.found([], random)
        elif not close and age >= 4 and sample is not self.problem.many and self.members:
            leader = min(self.members, key=sample.score)
            if not sample.is_exact(leader) and sample.looks_like_noise(leader):
                self._look_closer()

    def _look_closer(self) -> None:
        """Go on with many rows, since few can no longer tell the best laws apart."""
        members = sorted(self.members, key=self.sample.score)[:12] + self.front[-2:]
        self.memory.update(close=self.memory["age"], members=[], uses=[])
        self._admit([law for law in map(self._judged, members) if law])

    def _judged(self, law: Law) -> Law | None:
        """The law fitted again on many rows."""
        tree = release(tree_of(law.table), self.problem.grammar.positive, False)
        return self.problem.many.fit(tree, law.noise, iterations=15)

    def _admit(self, children: list[Law]) -> None:
        old = self.members
        pool, uses = old + children, self.memory["uses"] + [0.0] * len(children)
        if not pool:
            return
        errors, costs = np.array([law[2:] for law in pool]).T
        merits = errors * np.append(_PRICES, self.sample.count)[:, None] + costs
        ranks = merits.argsort(axis=1, kind="stable").argsort(axis=1).min(axis=0)
        kept, alike, shapes = list[int](), dict[Any, int](), dict[bytes, int]()
        for place in ranks.argsort(kind="stable").tolist():
            law = pool[place]
            # Laws of one error are one law, and many of one shape would crowd out the others.
            twin = alike.get(key := round(law.error * 2000))
            if twin is not None and costs[twin] <= law.cost + 1e-9:
                uses[twin] = max(uses[twin], uses[place])
                continue
            shape = law.table[:, [KIND, PARENT]].tobytes()
            shapes[shape] = shapes.get(shape, 0) + 1
            if shapes[shape] <= _PER_SHAPE and len(kept) < SIZE:
                alike[key] = place
                kept.append(place)
        self.memory["members"] = [list(pool[place]) for place in kept]
        self.memory["uses"] = [uses[place] for place in kept]
        leaders = {*merits[[2, -1]].argmin(axis=1).tolist()} if old else set(kept)
        for place in sorted(leaders):
            if place >= len(old) and not uses[place]:
                same = self.sample is self.problem.many
                self.offer(pool[place] if same else self._judged(pool[place]))

    def offer(self, law: Law | None) -> None:
        """Keep a law, fitted on many rows, if no other is both as short and as close."""
        if law is None:
            return
        front, score = self.front, self.problem.many.score
        if any(old.cost <= law.cost and old.error <= law.error + 1e-9 for old in front):
            return
        if score(law) < min(map(score, front), default=math.inf) - 1:
            self.memory["idle"] = 0
        front = [old for old in front if old.cost < law.cost or old.error < law.error]
        self.memory["front"] = [list(each) for each in (*front, law)]
