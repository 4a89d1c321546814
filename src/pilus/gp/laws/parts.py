"""The search for the parts into which the tests of `separation` break a law."""

from __future__ import annotations

from random import Random

import numpy as np

from pilus.engine.protocols import Memory
from pilus.gp.laws.evolution import Colony
from pilus.gp.laws.moves import release
from pilus.gp.laws.nodes import tree_of
from pilus.gp.laws.separation import Form
from pilus.gp.laws.tidying import tidy

_IDLE, _EFFORT = 8, 100
"""A part is done once it has left only noise for so many generations, or has had so many."""


class Parts:
    """A colony for each part, within the memory of the colony of the whole law."""

    def __init__(self, whole: Colony, form: Form) -> None:
        self.whole, self.form = whole, form
        self.memories: list[Memory] = whole.memory.setdefault("parts", [{} for _ in form.parts])
        pairs = zip(form.parts, self.memories, strict=False)
        self.colonies = [Colony(part.problem, memory) for part, memory in pairs]

    def breed(self, litters: int, random: Random) -> None:
        """A generation of the part that has had the fewest. A better part makes a new whole."""
        colony = min(self.colonies, key=lambda c: ("done" in c.memory, c.memory["effort"]))
        memory, many = colony.memory, colony.problem.many
        if not memory["round"]:
            colony.found([], random)
        colony.breed(litters, random)
        best = colony.best
        noise = best and memory["idle"] >= _IDLE and many.looks_like_noise(best)
        if noise or memory["effort"] >= _EFFORT or (best and many.is_exact(best)):
            memory["done"] = True
        if not memory["idle"] or "done" in memory:
            self._join(random)
        self.whole.memory["separated"] = all("done" in each.memory for each in self.colonies)

    @np.errstate(all="ignore")
    def _join(self, random: Random) -> None:
        """Put the parts together: their best laws, and shorter ones that may be the true ones."""
        fronts = [sorted(c.front, key=c.problem.many.score) for c in self.colonies]
        positive, trees = self.whole.problem.grammar.positive, []
        for turn in range(5 if all(fronts) else 0):
            laws = (random.choice(front[:4]) if turn > 1 else front[0] for front in fronts)
            try:
                tree = tidy(self.form.joined(tree_of(law.table) for law in laws), positive)
            except (ArithmeticError, ValueError):
                continue
            trees.append(release(tree, positive, turn % 2 == 1))
        self.whole.adopt(trees)
