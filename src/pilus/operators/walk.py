"""Annealing of bits, choices and subsets that sets its own temperature, and skips hopeless moves.

The moves are tried in turn. One whose recent changes were far too bad to accept loses most of its
turns. The temperature falls in cycles that double in length, so no budget need be known.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population, Scored
from pilus.engine.protocols import Memory, Space
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import distinct, exponential, generator
from pilus.spaces.subset import Subset
from pilus.spaces.vectors import Vector

CALLS = 32
"""A generation ends once it has made this many calls."""
MOST_MOVES = 2**20
HOT, COOLING = 0.6, 0.22
"""A cycle's first temperature, as a share of a small uphill change; and its last over its first."""
FIRST_CYCLE = 25
"""In calls, as a multiple of the hopeless moves' turns in a round."""
_PLACE, _CALLS, _END, _LENGTH, _HEAT, _LEAST_TURNS, _SWAPS = range(7)
_CHANGE, _PROMISE, _CREDIT = range(3)

_Walk: TypeAlias = tuple[Ints, Floats, Floats, Floats, Ints]
"""The moves in order, a table of what each locus's values did, the counts, each trial's move with
the change that it may make, and each locus's low bound and number of values.

A move is locus * values + how far the value shifts, or for a subset the item that comes in.
"""


def move_counts(space: Space) -> Ints:
    """The number of values that each locus can take."""
    if isinstance(space, Subset):
        return np.full(space.k, space.size)
    assert isinstance(space, Vector)
    return (space.high - space.low).astype(np.int64) + 1


@dataclass(frozen=True)
class Anneal:
    """Go downhill from the best member for one round of moves, and then anneal.

    Attributes
    ----------
    horizon
        The dish settles at this many calls.
    """

    horizon: int

    def __call__(self, dish: Dish) -> Population | None:
        walk = (dish.memory.get("anneal") or self._start(dish))["walk"]
        walker, brood = dish.members.arrays(), dish.brood.arrays()
        if dish.phase:
            _judge(walk, walker, brood)
        if dish.phase * dish.fitness.batch >= CALLS:
            moves, table, counts = walk[:3]
            dish.settled = bool(counts[_CALLS] >= self.horizon)
            if counts[_CALLS] >= counts[_END]:
                _reheat(table[..., _CHANGE], counts, len(moves))
            return None
        _propose(dish.stream, walk, walker, brood)
        dish.brood.changed.fill(True)
        return dish.brood

    def _start(self, dish: Dish) -> Memory:
        space, values = dish.space, move_counts(dish.space)
        dish.members = dish.members.take([int(dish.members.key().argmin())])
        dish.breed(np.zeros(dish.fitness.batch, np.int64))
        shifts, swaps = np.arange(values.max()), isinstance(space, Subset)
        moves = np.flatnonzero((shifts < values[:, None]) & (swaps | (shifts > 0)))
        table = np.full((len(values), len(shifts), 3), np.nan)
        table[..., _CREDIT] = generator(dish.stream).random(table.shape[:2])
        counts = np.zeros(_SWAPS + 1)
        counts[_END] = counts[_LENGTH] = len(moves)
        counts[_LEAST_TURNS], counts[_SWAPS] = 0.42 / math.sqrt(len(shifts)), swaps
        low = space.low if isinstance(space, Vector) else np.zeros(len(values))
        ranges = np.array([low, values], np.int64)
        moves = moves[distinct(dish.stream, len(moves), len(moves))]
        walk = moves, table, counts, np.zeros((dish.fitness.batch, 2)), ranges
        memory = dish.memory["anneal"] = {"walk": walk}
        return memory


def _reheat(changes: Floats, counts: Floats, moves: int) -> None:
    """Start a longer cycle. The more values a locus has, the fewer of its moves count as small."""
    rises = np.sort(changes[(changes > 0) & (changes < np.inf)])
    first = FIRST_CYCLE * counts[_LEAST_TURNS] * moves
    counts[_LENGTH] = 2 * counts[_LENGTH] if counts[_HEAT] else first
    counts[_END] = counts[_CALLS] + counts[_LENGTH]
    if len(rises):
        counts[_HEAT] = HOT * rises[int(len(rises) * 0.35 / math.sqrt(changes.shape[1]))]


@kernel(inline=True, allocates=False)
def _heat(counts: Floats) -> float:
    done = min(1.0 - (counts[_END] - counts[_CALLS]) / counts[_LENGTH], 1.0)
    return float(counts[_HEAT] * COOLING**done)


@kernel(allocates=False)
def _propose(stream: Stream, walk: _Walk, walker: Scored, brood: Scored) -> None:
    """Fill each trial with the next move whose turn it is."""
    moves, table, counts, tried, ranges = walk
    genome, values, swaps = walker[0][0], table.shape[1], counts[_SWAPS] > 0
    for row in range(len(tried)):
        while True:
            move = moves[int(counts[_PLACE])]
            counts[_PLACE] = (counts[_PLACE] + 1) % len(moves)
            locus, value = move // values, move % values
            entry = table[locus, value]
            turns = counts[_LEAST_TURNS] + 4.0 * entry[_PROMISE]
            entry[_CREDIT] += turns if turns < 1.0 else 1.0
            if entry[_CREDIT] >= 1.0:
                entry[_CREDIT] -= 1.0
                if not swaps or _place_of(genome, value, len(table)) < 0:
                    break
        trial, low = brood[0][row], ranges[0, locus]
        for at in range(len(genome)):
            trial[at] = genome[at]
        if swaps:
            trial[_place_of(genome, value, len(genome))], trial[locus] = genome[locus], value
        else:
            trial[locus] = low + (genome[locus] - low + value) % ranges[1, locus]
        tried[row, 0], tried[row, 1] = move, _heat(counts) * exponential(stream)


@kernel(inline=True, allocates=False)
def _place_of(genome: Array, item: int, within: int) -> int:
    for at in range(within):
        if genome[at] == item:
            return at
    return -1


@kernel(allocates=False)
def _judge(walk: _Walk, walker: Scored, brood: Scored) -> None:
    """Note each trial's change, and take the one that is furthest within its limit."""
    _, table, counts, tried, _ = walk
    (genes, scores, violation), (trials, trial_scores, trial_violation) = walker, brood
    values, taken, lead, heat = table.shape[1], -1, 0.0, _heat(counts)
    for row in range(len(tried)):
        entry = table[int(tried[row, 0]) // values, int(tried[row, 0]) % values]
        change = trial_scores[row, 0] - scores[0, 0]
        if trial_violation[row] != violation[0] or not abs(change) < np.inf:
            better = (trial_violation[row], trial_scores[row, 0]) <= (violation[0], scores[0, 0])
            change = -np.inf if better else np.inf
        entry[_CHANGE] = change
        if heat > 0.0:
            promise = math.exp(-max(change, 0.0) / (2.0 * heat))
            known = not np.isnan(entry[_PROMISE])
            entry[_PROMISE] = 0.5 * (promise + entry[_PROMISE]) if known else promise
        counts[_CALLS] += 1
        if tried[row, 1] - change >= lead:
            taken, lead = row, tried[row, 1] - change
    if taken >= 0:
        for at in range(genes.shape[1]):
            genes[0, at] = trials[taken, at]
        violation[0], scores[0, 0] = trial_violation[taken], trial_scores[taken, 0]
