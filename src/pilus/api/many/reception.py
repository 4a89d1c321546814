"""The step in which a problem tries the gifts that it is offered."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.api.many.gifts import all_discrete, all_real, distances
from pilus.api.many.pieces import try_piece
from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population, join
from pilus.engine.protocols import Memory, Work

MISSES = 2
"""A recipient stops trying the neighbours of its best gift after so many that were no better."""
SAME = 0.01
"""A gift this near to the recipient's own best leads to the same optimum."""
TREND, GUESS = -1, -2
"""What stands for these among the places of the gifts that were tried."""


@dataclass(frozen=True, eq=False)
class Reception:
    """The step that waits for an offer, tries some of its gifts, and keeps the best if it pays.

    Among whole numbers and choices it then tries pieces of the other gifts in the kept one.
    It leaves "kept" in the dish's memory, and under "tried" the gifts that were scored.

    Attributes
    ----------
    guess
        The problem's own first genomes. If one beats the gifts, it is kept with a donor's lesson.
    busy
        Whether its own search is still gaining, so that only a better genome may interrupt it.
    """

    pause: Callable[[], None]
    best: Archive
    guess: Genes | None
    busy: bool

    def __call__(self, dish: Dish) -> Population | Work | None:
        memory = dish.memory
        if "offer" not in memory:
            self.pause()
            return Work(finished=False)
        if not (offer := memory["offer"])["gifts"]:
            return None
        if "kept" in memory:
            return self._piece(dish, offer)
        if "tried" in memory:
            memory["scored"].append(dish.brood.take(np.arange(len(dish.brood))))
        else:
            memory.update(tried=[], scored=[], trials=dish.trials.count, misses=0)
        if (genes := self._next(dish, offer)) is None:
            self._choose(dish, offer)
            return self._piece(dish, offer) if "kept" in memory else None
        dish.brood = Population.unscored(genes, dish.fitness.objectives or 1)
        return dish.brood

    def _piece(self, dish: Dish, offer: Memory) -> Population | None:
        space, kept = dish.space, dish.memory["kept"]
        lesson = kept["learned"] or {}
        if not all_discrete(space) or "effects" in lesson:
            return None
        donors = [gift["genes"][0] for gift in offer["gifts"]]
        return try_piece(dish, np.vstack([*donors, lesson.get("pool", donors[0])]), kept)

    def _next(self, dish: Dish, offer: Memory) -> Genes | None:
        memory, gifts = dish.memory, offer["gifts"]
        tried = memory["tried"]
        if not tried:
            tried += offer["first"][: offer["most"]]
            genes = [gifts[place]["genes"] for place in tried]
            if offer["trend"] is not None:
                tried.append(TREND)
                genes.append(offer["trend"])
            if self.guess and offer["trusted"]:
                tried += [GUESS] * len(self.guess[0])
                genes.append(self.guess)
            return join(genes)
        leader = int(Population.joined(memory["scored"]).key().argmin())
        if len(memory["scored"]) > 1:
            memory["misses"] = 0 if leader == len(tried) - 1 else memory["misses"] + 1
        untried = [place for place in range(len(gifts)) if place not in tried]
        if tried[leader] < 0 or not untried or len(tried) >= offer["most"]:
            return None
        if memory["misses"] >= MISSES:
            return None
        tried.append(min(untried, key=offer["apart"][tried[leader]].__getitem__))
        return cast(Genes, gifts[tried[-1]]["genes"])

    def _choose(self, dish: Dish, offer: Memory) -> None:
        memory, space = dish.memory, dish.space
        scored = Population.joined(memory["scored"])
        order = np.argsort(scored.key(), kind="stable")
        ranked = [memory["tried"][row] for row in order]
        leader, place = scored.take(order[:1]), next(place for place in ranked if place >= 0)
        gift, own = offer["gifts"][place], self.best.members
        if not leader.violation[0] < np.inf or not offer["trusted"]:
            return
        rival = own.take([0]) if own else scored.take(order[len(order) // 2 :][:1])
        if own and not leader.beats(rival, np.zeros(1, np.int64))[0]:
            near = distances(space, join([leader.genes, rival.genes]))[0, 1] < SAME
            if near or self.busy or not all_real(space):
                return
        donors = join([each["genes"] for each in offer["gifts"]])[0]
        apart = np.where(offer["apart"][place] > 0, offer["apart"][place], np.inf)
        memory["kept"] = gift | {
            "genes": leader.genes,
            "scored": leader,
            "gain": float(rival.scores[0, 0] - leader.scores[0, 0]),
            "trials": memory["trials"],
            "neighbour": donors[apart.argmin()] if apart.min() < np.inf else None,
        }
        if ranked[0] < 0:
            memory["kept"]["neighbour"] = 0.7 * leader.genes[0][0] + 0.3 * gift["genes"][0][0]


def winning_gift(dish: Dish) -> list[float] | None:
    """The donor and the gain, if a dish has reached its target while it was trying gifts."""
    memory, best = dish.memory, dish.best.members
    if "tried" not in memory or best is None:
        return None
    if kept := memory.get("kept"):
        return [kept["donor"], kept["gain"] + kept["scored"].scores.item(0) - dish.best.score]
    scored = Population.joined([*memory["scored"], dish.brood])
    order = np.argsort(scored.key(), kind="stable")
    if (place := memory["tried"][order[0]]) == GUESS:
        return None
    gain = scored.scores.item(order[len(order) // 2]) - dish.best.score
    return [memory["offer"]["gifts"][max(place, 0)]["donor"], gain]
