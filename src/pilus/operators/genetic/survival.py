"""Scoring the brood, and deciding who lives on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.errors import check_count
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import kernel


@dataclass(frozen=True)
class Evaluate:
    """Have the changed offspring scored; all of them if the fitness is noisy."""

    def __call__(self, dish: Dish) -> Population | None:
        if dish.phase:
            return None
        if dish.fitness.noisy:
            dish.brood.changed[:] = True
        return dish.brood


@dataclass(frozen=True)
class Generational:
    """The brood replaces the members, but for the `elites` best, who oust its worst."""

    elites: int = 0

    def __post_init__(self) -> None:
        check_count("elitism", self.elites, 0)

    def __call__(self, dish: Dish) -> Population | None:
        if dish.phase:
            return None
        old, new = dish.members, dish.brood
        dish.members, dish.brood = new, old
        if not self.elites:
            return None
        rows: Ints | int
        if self.elites == 1 and new.scores.shape[1] == 1:
            rows, best = _oust_worst(new.scores, new.violation, old.scores, old.violation)
            for number, array in enumerate(old.genes):
                new.genes[number][rows] = array[best]
        else:
            count = min(self.elites, len(old), len(new))
            rows = lowest(-new.key(), count)
            new.put(rows, old, lowest(old.key(), count))
        if not dish.fitness.noisy:
            return None
        new.changed[rows] = True
        return new


@dataclass(frozen=True)
class SteadyState:
    """Members and brood compete for the members' places; a child wins a tie.

    A child that only repeats a parent's score and genes is left out, so that copies of the
    best do not take the dish over.
    """

    def __call__(self, dish: Dish) -> Population | None:
        if dish.phase:
            return None
        members, brood = dish.members, dish.brood
        children = _novel(brood, members)
        pool = Population.joined([brood.without_genes().take(children), members.without_genes()])
        kept = np.zeros(len(pool), np.bool_)
        kept[np.argsort(pool.key(), kind="stable")[: len(members)]] = True
        stay = kept[len(children) :]
        members.put(np.flatnonzero(~stay), brood, children[kept[: len(children)]])
        if not dish.fitness.noisy:
            return None
        members.changed[stay] = True
        return members


def lowest(key: Floats, count: int) -> Ints:
    """The indices of the `count` lowest keys, lowest first; the earlier wins a tie."""
    rows = np.flatnonzero(key <= np.partition(key, count - 1)[count - 1])
    return rows[np.argsort(key[rows], kind="stable")[:count]]


def _novel(brood: Population, members: Population) -> Ints:
    """The children that differ from the first member with their score, if there is one."""
    order = np.argsort(members.scores[:, 0], kind="stable")
    places = members.scores[order, 0].searchsorted(brood.scores[:, 0])
    twins = order[np.minimum(places, len(order) - 1)]
    same = (members.scores[twins] == brood.scores).all(axis=1)
    for ours, theirs in zip(brood.genes, members.genes, strict=True):
        if same.any() and ours.dtype != object:
            equal = ours[same] == theirs[twins[same]]
            same[same] = equal.reshape(len(equal), -1).all(axis=1)
        else:
            same[:] = False
    return np.flatnonzero(~same)


@kernel(allocates=False)
def _oust_worst(
    scores: Floats, violation: Floats, old_scores: Floats, old_violation: Floats
) -> tuple[int, int]:
    """Give the worst child the best member's score, and return both rows."""
    worst = _extreme(scores, violation, -1.0)
    best = _extreme(old_scores, old_violation, 1.0)
    scores[worst, 0], violation[worst] = old_scores[best, 0], old_violation[best]
    return worst, best


@kernel(inline=True, allocates=False)
def _extreme(scores: Floats, violation: Floats, sign: float) -> int:
    found, least = 0, (np.inf, np.inf)
    for row in range(len(violation)):
        key = sign * violation[row], sign * scores[row, 0]
        if key[0] < least[0] or (key[0] == least[0] and key[1] < least[1]):
            found, least = row, key
    return found
