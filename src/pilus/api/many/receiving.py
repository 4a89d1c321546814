"""A problem's own plan, with pauses in which it tries the gifts of other problems."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pilus.api.many.lessons import from_gift, lesson_of, pupil
from pilus.api.many.reception import Reception
from pilus.api.preparation import Prepared
from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.population import join
from pilus.engine.protocols import Heir, Legacy, Memory, Plan, Search
from pilus.operators.cache import TABLE


@dataclass(frozen=True, eq=False)
class Receiving:
    """The plan of one problem. It pauses at first, and then each time that its evaluations double.

    Its memory holds the "own" plan's, the evaluations "used" and when the next pause is "due", the
    gift that was "kept" at the last pause, a log of such "gifts", and what the best search so far
    has "learned".

    Attributes
    ----------
    ready
        The problem, with the plan that it would follow alone.
    pause
        Stops the problem's loop until gifts have been put in its dish's memory, under "offer".
    """

    ready: Prepared
    pause: Callable[[], None]

    def search(self, memory: Memory) -> Search | None:
        own, ready = self._own(memory), self.ready
        if (search := own.search(memory.get("own", {}))) is None:
            return None
        best = memory.get("best") or Archive()
        if memory.get("used", 0) >= memory.get("due", 0):
            guess = ready.initial if pupil(own) and not best.members else None
            alone = memory.get("own", {})
            busy = bool(alone.get("unfinished")) and not any(alone["runs"])
            reception = Reception(self.pause, best, guess, busy)
            return Search(ready.space, ready.fitness, (), 0, opening=[reception])
        if (kept := memory.get("kept")) and pupil(own):
            return from_gift(own, kept, memory["used"])
        return search

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        (dish, *_), best = dishes, memory.setdefault("best", Archive())
        kept, own = memory.pop("kept", None), self._own(memory)
        self.learn(memory, dish)
        memory["used"] = memory.get("used", 0) + sum(each.evaluations for each in dishes)
        for found in filter(None, (each.best.members for each in dishes)):
            best.offer(found)
        if "offer" in dish.memory:
            memory.update(due=2 * memory["used"] + 1, kept=dish.memory.get("kept"))
            if kept := memory["kept"]:
                memory.setdefault("gifts", []).append([kept["donor"], kept["gain"]])
                if "own" not in memory and not pupil(own):
                    memory["initial"] = kept["genes"]
            return
        table = memory.setdefault("own", {}).get(TABLE)
        own.absorb(memory["own"], dishes, reason)
        if memory["own"].get("learning"):  # a model's horizon counts the gifts that were tried too
            memory["own"]["learning"] = max(memory["own"]["learning"], memory["used"])
        if kept and pupil(own):
            memory["own"][TABLE] = table  # the search from a gift kept no scores in it

    def inherit(self, legacy: Legacy) -> Memory:
        memory = {"best": copy.copy(legacy.best), "gifts": legacy.memory.get("gifts", [])}
        if isinstance(own := self.ready.plan, Heir) and legacy.members:
            memory["own"] = own.inherit(legacy)
        return memory

    @staticmethod
    def learn(memory: Memory, dish: Dish) -> None:
        """Note what a search has learned, if it has found the best so far."""
        best = memory.get("best") or Archive()
        leads = (dish.best.violation, dish.best.score) <= (best.violation, best.score)
        if leads and (lesson := lesson_of(dish)):
            memory["learned"] = lesson

    def _own(self, memory: Memory) -> Plan:
        """The plan that the problem would follow alone, with any gift among its first genomes."""
        ready = self.ready
        if (gift := memory.get("initial")) is None:
            return ready.plan
        genes = gift if ready.initial is None else join([gift, ready.initial])
        return ready.algorithm.plan(ready.space, ready.fitness, genes)
