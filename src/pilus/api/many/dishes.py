"""A dish for each problem, and the transduction between them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pilus.api.many.gifts import Donors, distances
from pilus.api.many.reception import Receiving
from pilus.api.preparation import Prepared
from pilus.engine import signals
from pilus.engine.dish import Dish
from pilus.engine.loop import Loop
from pilus.engine.population import Genes, join
from pilus.engine.protocols import Plan, Space, Transfer, Work
from pilus.engine.storage.describe import describe
from pilus.engine.workers.batches import Slicer
from pilus.errors import AnswerError, FitnessError
from pilus.numerics.arrays import Floats, Ints, Stream
from pilus.numerics.jit import clock
from pilus.spaces.vectors import Vector

STRETCH_SECONDS = 0.1
WAVE_SHARE = 0.3
"""A wave starts this many problems for each that has been started before."""
NEAR = 0.5
"""A gift has paid if it lay this near to the recipient's final best, as random genomes go."""
RECENT, MOST_TRIED = 8, 12
PAUSED = "paused"


@dataclass(frozen=True, eq=False)
class Problems:
    """The problems, each with its fitness, its stops and the plan that it would follow alone.

    As a step, it runs a dish's problem up to its next pause or its end. The dish's memory holds
    that problem's own "state", the "reason" why it ended and any "error", and its "gift".
    """

    space: Space
    each: Sequence[Prepared]
    timeout: float | None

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
            memory.update(reason=loop.reason, stops=self._stops(dish))
            dish.settled = True
            _publish(dish, loop)
            dish.cache.pop("loop")
        return Work(state.evaluations - before, finished=loop.reason is not None)

    def loop(self, dish: Dish) -> Loop:
        """The loop of a dish's problem."""
        if (loop := dish.cache.get("loop")) is None:

            def pause() -> None:
                dish.cache["loop"].reason = PAUSED

            def own(gift: Genes | None) -> Plan:
                if gift is None:
                    return ready.plan
                genes = gift if ready.initial is None else join([gift, ready.initial])
                return ready.algorithm.plan(self.space, ready.fitness, genes)

            ready, memory = self.each[dish.index], dish.memory
            plan = Receiving(self.space, ready.fitness, own, pause)
            seed = int(dish.stream[0] >> np.uint64(33))
            loop = dish.cache["loop"] = Loop(plan, ready.search_stops, seed, memory.get("state"))
            memory["state"] = loop.state
        return loop

    def open(self, dish: Dish) -> None:
        """The opening step: a problem has no best yet, and pauses for its first gifts."""
        dish.members.changed[:], dish.members.violation[:] = False, np.inf
        dish.memory.update(reason=PAUSED, tried={})

    def reopen(self, dish: Dish) -> None:
        """On resuming, let a problem go on if it failed, or if it ended under other stops."""
        stops = self._stops(dish)
        if dish.memory.pop("error", None) or dish.memory.get("stops", stops) != stops:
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
        if answer := within(self.timeout, partial(score, rows, evaluation_id), may_die=False):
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


@dataclass(frozen=True, eq=False)
class Transduce:
    """Start the next wave of problems, or let the paused ones go on, each with an offer of gifts.

    Attributes
    ----------
    coordinates
        Where each problem lies among the others, if the user knows.
    least
        The fewest problems that a wave starts.
    transfer
        False to make no offers, and solve each problem alone.
    """

    problems: Problems
    coordinates: Floats | None
    least: int
    transfer: bool
    every: int = 1

    def meet(self, dishes: Sequence[Dish], stream: Stream) -> Sequence[Transfer]:
        space = self.problems.space
        transfers = [moved for dish in dishes if (moved := _review(dish, stream))]
        waiting = [dish for dish in dishes if "state" not in dish.memory]
        wave = max(self.least, math.ceil(WAVE_SHARE * (len(dishes) - len(waiting))))
        givers = [dish for dish in dishes if "gift" in dish.memory and self.transfer]
        if isinstance(space, Vector) and space.continuous:  # a miss there lies in a poor optimum
            givers = [dish for dish in givers if dish.memory["reason"] == "target"] or givers
        donors = Donors(space, [dish.memory["gift"] for dish in givers], self.coordinates)
        paid = [dish.memory["paid"] for dish in dishes if "paid" in dish.memory][-RECENT:]
        # Where gifts have not paid, a recipient tries one, and keeps none.
        doubted = len(paid) >= 3 and np.mean(paid) < 0.25
        paused = [dish for dish in dishes if dish.memory["reason"] == PAUSED]
        for dish in waiting[: wave if self.transfer else None] or paused:
            offer = donors.offer(dish.index, dish.memory["tried"])
            offer |= {"most": 1 if doubted else MOST_TRIED, "trusted": not doubted}
            dish.memory["tried"] |= {gift["donor"]: gift["version"] for gift in offer["gifts"]}
            self.problems.loop(dish).state.dishes[0].memory["offer"] = offer
            dish.memory["offered"] = offer["gifts"] and join([g["genes"] for g in offer["gifts"]])
            dish.settled = False
        return transfers


def _review(dish: Dish, stream: Stream) -> Transfer | None:
    """Note whether a recipient's offer held a genome near to where it has got, and log its gift."""
    memory = dish.memory
    if not (offered := memory.pop("offered", None)) or dish.members.violation[0] == np.inf:
        return None
    if "paid" not in memory:
        count = len(offered[0])
        pool = join([dish.members.genes, offered, dish.space.sample(stream, 2 * count)])
        apart = distances(dish.space, pool)[0, 1:]
        chance = (apart[count : 2 * count].min() + apart[2 * count :].min()) / 2
        memory["paid"] = bool(apart[:count].min() < NEAR * chance)
    if not (log := memory["state"].plan_memory.get("gifts", []))[memory.get("logged", 0) :]:
        return None
    (donor, gain), memory["logged"] = log[-1], len(log)
    return Transfer(donor, 0, dish.index, 0, dish.members.scores.item(0) + gain)
