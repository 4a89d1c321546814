"""A dish for each problem, in which that problem's own loop runs."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pilus.api.many.gifts import distances
from pilus.api.many.receiving import Receiving
from pilus.api.many.reception import winning_gift
from pilus.api.preparation import Prepared
from pilus.engine import signals
from pilus.engine.dish import Dish
from pilus.engine.loop import Loop
from pilus.engine.population import join
from pilus.engine.protocols import Fitness, Legacy, Memory, Work
from pilus.engine.storage.checkpoint import Stored
from pilus.engine.storage.describe import describe
from pilus.engine.storage.revisions import carry_over
from pilus.engine.workers.batches import Slicer
from pilus.errors import AnswerError, FitnessError
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import clock

STRETCH_SECONDS = 0.1
PAUSED = "paused"


class OwnFitnesses(Fitness):
    """Stands for the fitnesses of all problems, which only their own dishes call."""

    external = by_dish = True
    repeatable = compiled = False

    def __init__(self, sign: float) -> None:
        self.signs = (sign,)

    def lose(self, dish: Dish, cause: str) -> None:
        dish.memory.update(error=cause, reason="error", stops=None)
        dish.settled = True
        dish.cache.clear()


@dataclass(frozen=True, eq=False)
class Problems:
    """The problems, each with its fitness, its stops and the plan that it would follow alone.

    As a step, it runs a dish's problem up to its next pause or its end. The dish's memory holds
    that problem's own "state", the "reason" why it ended and any "error", and its "gift".

    Attributes
    ----------
    may_die
        Whether the dishes run in workers that may be ended when a call hangs.
    """

    each: Sequence[Prepared]
    timeout: float | None
    may_die: bool

    def __call__(self, dish: Dish) -> Work:
        if "state" not in dish.memory:  # it waits for its wave
            dish.settled = True
            return Work()
        loop, memory, began = self.loop(dish), dish.memory, clock()
        state, slicer = loop.state, dish.cache.setdefault("slices", Slicer())
        before, signalled, limit = state.evaluations, len(signals.received), loop.stops.max_time
        loop.reason = None
        try:
            while (asked := loop.ask()) is not None:
                own, rows = asked
                answer = self._score(slicer, own, rows, loop.evaluation_id(own))
                if len(signals.received) > signalled:  # it may have ended a program of the fitness
                    break
                loop.tell(own, *answer)
                if limit is not None and state.seconds + clock() - began >= limit:
                    loop.reason = "max_time"
                elif clock() - began > STRETCH_SECONDS:
                    break
        except (FitnessError, AnswerError) as error:
            if len(signals.received) == signalled:
                memory["error"], loop.reason = str(error), "error"
        state.seconds += clock() - began
        if loop.reason:
            stops = None if loop.reason == "error" else self._stops(dish)
            memory.update(reason=loop.reason, stops=stops)
            dish.settled = True
            _publish(dish, loop)
            dish.cache.pop("loop")
        return Work(state.evaluations - before, finished=loop.reason is not None)

    def loop(self, dish: Dish) -> Loop:
        """The loop of a dish's problem."""
        if (loop := dish.cache.get("loop")) is None:

            def pause() -> None:
                dish.cache["loop"].reason = PAUSED

            ready, memory = self.each[dish.index], dish.memory
            plan = Receiving(ready, pause)
            seed = int(dish.stream[0] >> np.uint64(33))
            loop = dish.cache["loop"] = Loop(plan, ready.search_stops, seed, memory.get("state"))
            memory["state"] = loop.state
        return loop

    def open(self, dish: Dish) -> None:
        """The opening step: a problem has no best yet, and pauses for its first gifts."""
        dish.members.changed[:], dish.members.violation[:] = False, np.inf
        dish.memory = {"reason": PAUSED, "tried": {}} | dish.memory
        if "state" in dish.memory:  # it was inherited
            _publish(dish, self.loop(dish))
            dish.settled = True

    def inherit(self, legacy: Legacy) -> list[Memory]:
        """Each dish's memory after a change of revision. A problem that has ended stays so."""
        memories: list[Memory] = []
        for dish, ready in zip(legacy.dishes, self.each, strict=True):
            memory: Memory = {}
            memories.append(memory)
            if "state" in (old := dish.memory) and old["state"].evaluations:
                stored = Stored(old["state"], legacy.revisions, None)
                loop = carry_over(stored, Receiving(ready, lambda: None), ready.search_stops)
                memory.update(state=loop.state, logged=old.get("logged", 0), reason=PAUSED)
                if dish.settled and old["reason"] not in (PAUSED, "error"):
                    memory.update(reason=old["reason"], stops=old["stops"])
        return memories

    def reopen(self, dish: Dish) -> None:
        """On resuming, let a problem go on if it failed, or if it ended under other stops."""
        stops = self._stops(dish)
        dish.memory.pop("error", None)
        if dish.memory.get("stops", stops) != stops:
            dish.settled = dish.memory["reason"] == PAUSED and dish.settled

    def _stops(self, dish: Dish) -> object:
        return describe(dataclasses.asdict(self.each[dish.index].search_stops))

    def _score(
        self, slicer: Slicer, dish: Dish, rows: Ints, evaluation_id: tuple[int, ...]
    ) -> tuple[Ints, Floats]:
        fitness = dish.fitness
        score = partial(slicer.score, fitness, dish.batch.genes)
        if self.timeout is None:
            return score(rows, evaluation_id)
        from pilus.engine.workers.deadline import within

        rows = rows if fitness.batched else rows[:1]
        fitness.prepare()
        if answer := within(self.timeout, partial(score, rows, evaluation_id), self.may_die):
            return answer
        if not fitness.rank_failures:
            raise FitnessError(f"the fitness took longer than the timeout of {self.timeout} s")
        return rows, np.full((len(rows), 1), np.nan)


def _publish(dish: Dish, loop: Loop) -> None:
    """Make a problem's best the dish's member, and its gift to others."""
    state, memory = loop.state, dish.memory
    if (best := state.best().members) is None:
        return
    best = best.take([len(best) // 2])
    dish.members = dataclasses.replace(best, scores=best.scores[:, :1].copy())
    plan, last = state.plan_memory, state.dishes[0]
    if loop.reason == "target" and (gift := winning_gift(last)):
        plan.setdefault("gifts", []).append(gift)
    if loop.reason != PAUSED and loop.search.size:  # what the unfinished search has learned
        plan = {key: value for key, value in plan.items() if key in ("best", "learned")}
        Receiving.learn(plan, last)
    if best.violation[0] == 0:
        old = memory.get("gift")
        version = state.evaluations
        if old and not distances(dish.space, join([old["genes"], best.genes]))[0, 1] > 1e-3:
            version = old["version"]
        memory["gift"] = {
            "donor": dish.index, "version": version,
            "genes": best.genes, "learned": plan.get("learned"),
        }  # fmt: skip
