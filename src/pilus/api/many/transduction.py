"""The meeting that starts problems in waves, and offers each the gifts of the others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pilus.api.many.dishes import PAUSED, Problems
from pilus.api.many.gifts import Donors, all_real, distances, usual_part
from pilus.engine.dish import Dish
from pilus.engine.population import join
from pilus.engine.protocols import Transfer
from pilus.numerics.arrays import Floats, Stream

WAVE_SHARE = 0.3
"""A wave starts this many problems for each that is ripe."""
RIPE = 0.3
"""A problem is ripe once it has ended, or has used this share of its evaluations."""
NEAR, NEAR_LABELS = 0.5, 0.8
"""A gift has paid if it lay this near to the recipient's final best, as random genomes go."""
RECENT, MOST_TRIED = 8, 12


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
        space = dishes[0].space
        transfers = [moved for dish in dishes if (moved := _review(dish, stream))]
        givers = [dish for dish in dishes if "gift" in dish.memory and self.transfer]
        if all_real(space):  # a miss there lies in a poor optimum
            givers = [dish for dish in givers if dish.memory["reason"] == "target"] or givers
        donors = Donors(space, [dish.memory["gift"] for dish in givers], self.coordinates)
        paid = [dish.memory["paid"] for dish in dishes if "paid" in dish.memory][-RECENT:]
        # Where gifts have not paid, a recipient tries one, and keeps none.
        doubted = len(paid) >= 3 and np.mean(paid) < 0.25
        for dish in self._due(dishes):
            offer = donors.offer(dish.index, dish.memory["tried"])
            offer |= {"most": 1 if doubted else MOST_TRIED, "trusted": not doubted}
            dish.memory["tried"] |= {gift["donor"]: gift["version"] for gift in offer["gifts"]}
            self.problems.loop(dish).state.dishes[0].memory["offer"] = offer
            if offer["gifts"] and "offered" not in dish.memory:
                dish.memory["offered"] = join([gift["genes"] for gift in offer["gifts"]])
            dish.memory["due"] = True
            dish.settled = False
        return transfers

    def _due(self, dishes: Sequence[Dish]) -> list[Dish]:
        """The problems to run next.

        A problem that has started goes on until it is ripe, so that it has something to give. The
        rest of its evaluations waits until all have started, for a later gift may save them.
        """
        waiting = [dish for dish in dishes if "state" not in dish.memory]
        paused = [d for d in dishes if "state" in d.memory and d.memory["reason"] == PAUSED]
        if not (waiting and self.transfer):
            return waiting or paused
        budget = self.problems.each[0].stops.max_evaluations or 0
        young = [dish for dish in paused if dish.memory["state"].evaluations < RIPE * budget]
        ripe = len(dishes) - len(waiting) - len(young)
        wave = max(self.least, math.ceil(WAVE_SHARE * ripe))
        return waiting[:wave] + young


def _review(dish: Dish, stream: Stream) -> Transfer | None:
    """Note whether a recipient's first offer lay near to where it has got, and log its gift."""
    memory = dish.memory
    if not memory.pop("due", False) or dish.members.violation[0] == np.inf:
        return None
    if offered := memory.get("offered"):
        count = len(offered[0])
        sample = usual_part(dish.space).sample(stream, 2 * count)
        apart = distances(dish.space, join([dish.members.genes, offered, sample]))[0, 1:]
        chance = (apart[count : 2 * count].min() + apart[2 * count :].min()) / 2
        near = NEAR if all_real(dish.space) else NEAR_LABELS
        memory["paid"] = bool(apart[:count].min() < near * chance)
    if memory["reason"] != PAUSED:
        memory["offered"] = None
    if not (log := memory["state"].plan_memory.get("gifts", []))[memory.get("logged", 0) :]:
        return None
    (donor, gain), memory["logged"] = log[-1], len(log)
    return Transfer(donor, 0, dish.index, 0, dish.members.scores.item(0) + gain)
