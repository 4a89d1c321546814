"""Selection and survival that keep up the pressure with many objectives."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.pareto import fronts
from pilus.numerics.spread import thinned_by_shift
from pilus.numerics.streams import generator
from pilus.operators.genetic.crowding import CrowdedSurvival
from pilus.operators.genetic.selection import Tournament


@dataclass(frozen=True)
class SelectFeasible:
    """Make the brood from random parents, but for preferring the less violating of two."""

    def __call__(self, dish: Dish) -> None:
        violation = dish.members.violation
        dish.breed(Tournament(2).choose(dish.stream, violation, len(violation)))


@dataclass(frozen=True)
class ShiftedSurvival(CrowdedSurvival):
    """The front that does not fit is thinned by `thinned_by_shift`.

    With constraints, a share of the places goes to the best by the objectives alone. Their children
    reach parts of the front that lie along a boundary, or behind an infeasible region.
    """

    lenient: float = 0.0

    def survivors(self, dish: Dish, pool: Population, size: int) -> Ints:
        spare = int(self.lenient * size) if pool.violation.any() else 0
        rows = super().survivors(dish, pool, size - spare)
        if not spare:
            return rows
        others = np.delete(np.arange(len(pool)), rows)
        rest = pool.take(others)
        usual = np.sort(rest.violation)[len(rest) // 2]
        rest.violation = np.where(rest.violation <= usual, 0.0, rest.violation)
        return np.concatenate([rows, others[super().survivors(dish, rest, spare)]])

    def thin(self, dish: Dish, scores: Floats, sure: Ints, tied: Ints, count: int) -> Ints:
        return tied[thinned_by_shift(scores[tied], count)]


@dataclass(frozen=True)
class NichedSurvival(CrowdedSurvival):
    """NSGA-III's: the front that does not fit fills the reference directions that have fewest."""

    def thin(self, dish: Dish, scores: Floats, sure: Ints, tied: Ints, count: int) -> Ints:
        chosen = np.clip(scores[np.concatenate([sure, tied])], -1e150, 1e150)
        shares = _normalised(dish, chosen)
        lines = directions(scores.shape[1], len(dish.members))
        along = np.einsum("ik,jk->ij", shares, lines)
        niche = along.argmax(axis=1)
        distance = ((shares * shares).sum(axis=1) - along.max(axis=1) ** 2)[len(sure) :]
        held, niche = np.bincount(niche[: len(sure)], minlength=len(lines)), niche[len(sure) :]
        # An empty niche takes its nearest first. All other choices are random.
        luck = generator(dish.stream).random((2, len(tied)))
        by_distance = np.lexsort((distance, niche))
        nearest = by_distance[np.diff(niche[by_distance], prepend=-1) > 0]
        luck[0, nearest[held[niche[nearest]] == 0]] = -1.0
        order = np.lexsort((luck[0], niche))
        turn = held[niche[order]] + np.arange(len(tied)) - niche[order].searchsorted(niche[order])
        return tied[order[np.lexsort((luck[1], turn))[:count]]]


@lru_cache(maxsize=8)
def directions(objectives: int, most: int) -> Floats:
    """Up to `most` even unit directions (Das and Dennis 1998), in two layers if they are few."""
    layers: list[Floats] = []
    left = most
    for shrink in 1.0, 0.5:
        parts = 0
        while objectives > 1 and math.comb(parts + objectives, objectives - 1) <= left:
            parts += 1
        parts = max(parts, not layers)
        if parts:
            picks = itertools.combinations_with_replacement(range(objectives), parts)
            layer = np.array([np.bincount(pick, minlength=objectives) for pick in picks]) / parts
            layers.append(shrink * layer + (1 - shrink) / objectives)
            left -= len(layer)
        if parts >= objectives:
            break
    lines = np.vstack(layers)
    return np.asarray(lines / np.linalg.norm(lines, axis=1, keepdims=True))


def _normalised(dish: Dish, scores: Floats) -> Floats:
    """Scores from the ideal point, over the intercepts of the plane through the extreme points."""
    objectives = scores.shape[1]
    earlier = dish.memory.get("niches") or {"ideal": scores[0], "extremes": scores[:0]}
    ideal, known = (
        np.minimum(earlier["ideal"], scores.min(axis=0)),
        np.vstack([earlier["extremes"], scores]),
    )
    offsets, shifted = known - ideal, scores - ideal
    worst = shifted[fronts(scores, np.zeros(len(scores))) == 0].max(axis=0)
    offsets = np.where(offsets < 1e-3 * np.median(shifted, axis=0), 0.0, offsets)
    ends = (offsets[:, None] * np.where(np.eye(objectives), 1.0, 1e6)).max(axis=2).argmin(axis=0)
    dish.memory["niches"] = {"ideal": ideal, "extremes": known[ends]}
    try:
        slopes = np.linalg.solve(known[ends] - ideal, np.ones(objectives))
    except np.linalg.LinAlgError:
        slopes = np.zeros(1)
    span = 1 / slopes if (slopes > 1e-150).all() else worst
    return np.asarray(shifted / np.where(span > 1e-12, span, 1.0))
