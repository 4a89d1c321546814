"""Adaptive differential evolution: JADE (Zhang and Sanderson 2009), without its archive."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population, Scored
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, normal, other_than, uniform
from pilus.operators.suits import VECTORS, Suited
from pilus.spaces.vectors import NOMINAL, Vector, gene_at, limits_at

LEADERS = 0.15
LEARNING_RATE = 0.1
REDRAWN = 0.1
_LENGTH, _SHARE = range(2)


@dataclass(frozen=True)
class Differential(Suited):
    """Each member meets a trial that moved towards a leader and along a difference of two others.

    The step length and the share of genes that move are learned from the trials that win. For the
    first `lenient` generations a shrinking violation counts as none (Takahama and Sakai 2006), so
    that members can travel along a thin feasible region.
    """

    lenient: int = 0
    spaces = VECTORS

    def __call__(self, dish: Dish) -> Population | None:
        members, space = dish.members, cast(Vector, dish.space)
        memory = dish.memory.get("differential")
        if memory is None:
            usual = np.sort(members.violation).item(len(members) // 5)
            memory = dish.memory["differential"] = {
                "means": np.full(2, 0.5),
                "drawn": np.zeros((len(members), 2)),
                "forgiven": usual if usual < math.inf else 0.0,
            }
            dish.breed(np.arange(len(members)))
        brood = dish.brood
        forgiven = memory["forgiven"] * max(0.0, 1 - dish.generation / (self.lenient + 1)) ** 8
        if not dish.phase:
            missed = np.maximum(members.violation, forgiven) if forgiven else members.violation
            order = np.lexsort((members.scores[:, 0], missed))
            _trials(
                dish.stream, members.genes[0], order, brood.genes[0], memory["means"],
                memory["drawn"], space.limits,
            )  # fmt: skip
            brood.changed.fill(True)
            return brood
        if dish.fitness.noisy and dish.phase == 1:
            members.changed.fill(True)
            return members
        level = _survive(
            members.arrays(), brood.arrays(), forgiven, memory["means"], memory["drawn"]
        )
        dish.settled = level and forgiven == 0
        return None


@kernel
def _trials(
    stream: Stream, genes: Array, order: Ints, trials: Array, means: Floats, drawn: Floats,
    limits: Floats,
) -> None:  # fmt: skip
    count, size = genes.shape
    for row in range(count):
        length = 0.0
        while length <= 0.0:
            length = min(means[_LENGTH] + 0.1 * math.tan(math.pi * (uniform(stream) - 0.5)), 1.0)
        share = min(max(means[_SHARE] + 0.1 * normal(stream), 0.0), 1.0)
        drawn[row, _LENGTH], drawn[row, _SHARE] = length, share
        leader = genes[order[below(stream, max(2, int(LEADERS * count)))]]
        first = second = other_than(stream, count, row)
        while second in (first, row):
            second = below(stream, count)
        own, one, other, trial = genes[row], genes[first], genes[second], trials[row]
        forced = below(stream, size)
        for j in range(size):
            gene = old = float(own[j])
            if uniform(stream) < share or j == forced:
                low, high, whole = limits_at(limits, j)
                if not limits[j, NOMINAL]:
                    gene += length * (leader[j] - old) + length * (one[j] - other[j])
                    if not low <= gene <= high:
                        gene = 0.5 * old + 0.5 * (low if gene < low else high)
                    if whole:
                        gene = min(np.floor(gene + uniform(stream)), high)
                elif j == forced and uniform(stream) < REDRAWN:
                    gene = gene_at(uniform(stream), low, high, True)
                elif uniform(stream) < length:
                    gene = float(leader[j] if one[j] == other[j] else one[j])
            trial[j] = gene


@kernel
def _survive(members: Scored, brood: Scored, forgiven: float, means: Floats, drawn: Floats) -> bool:
    """Keep each trial that is no worse, adapt the means, and say whether the members are level."""
    (genes, scores, violation), (trials, trial_scores, trial_violation) = members, brood
    wins, lengths, squares, shares, level = 0, 0.0, 0.0, 0.0, True
    for row in range(len(genes)):
        old = max(violation[row], forgiven), scores[row, 0]
        new = max(trial_violation[row], forgiven), trial_scores[row, 0]
        if new < old:
            wins += 1
            lengths += drawn[row, _LENGTH]
            squares += drawn[row, _LENGTH] * drawn[row, _LENGTH]
            shares += drawn[row, _SHARE]
        if new <= old:
            genome, trial = genes[row], trials[row]
            for j in range(len(genome)):
                genome[j] = trial[j]
            scores[row, 0], violation[row] = trial_scores[row, 0], trial_violation[row]
        level &= abs(scores[row, 0] - scores[0, 0]) <= 1e-13 * abs(scores[0, 0])
        level &= violation[row] == violation[0]
    if wins:
        means[_LENGTH] += LEARNING_RATE * (squares / lengths - means[_LENGTH])
        means[_SHARE] += LEARNING_RATE * (shares / wins - means[_SHARE])
    return level
