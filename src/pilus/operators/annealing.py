"""Local improvement of an ordering that can also go uphill: late acceptance (Burke, Bykov 2017)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population, Scored
from pilus.engine.protocols import Memory, Step
from pilus.numerics.arrays import Array, Floats, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, other_than, uniform
from pilus.operators.genetic.mutation import Inversion, Swap
from pilus.operators.suits import Suited
from pilus.spaces.permutation import Permutation

BATCHES = 16
FORGETTING = 0.01
LEAST_SHARE = 0.1
LONGEST_RUN = 3
_VIOLATION, _SCORE = range(2)
_GAINS, _TRIES = range(2)


def _shift_runs(dish: Dish) -> None:
    """Move a run of up to LONGEST_RUN items of each child to another place."""
    _shift(dish.stream, dish.brood.genes[0])
    dish.brood.changed.fill(True)


MOVES: tuple[Step, ...] = Inversion(rate=1.0), Swap(rate=1.0), _shift_runs


@dataclass(frozen=True)
class LateAcceptance(Suited):
    """Walk the best member through its neighbours, `trials` at a time.

    It takes the best trial if that is a gain, or else the first that is no worse than the walk was
    `delay` batches ago. Each batch makes one kind of move, drawn by its recent gains. The dish
    settles after `patience` batches in which no trial gained.
    """

    trials: int
    delay: int
    patience: int
    spaces = (Permutation,)

    def __call__(self, dish: Dish) -> Population | None:
        memory = dish.memory.get("late acceptance") or self._start(dish)
        walker, brood = dish.members, dish.brood
        if dish.phase:
            memory["move"], gained = _walk(
                dish.stream, walker.arrays(), brood.arrays(), memory["past"],
                (dish.generation * BATCHES + dish.phase) % self.delay, memory["yields"],
                memory["move"],
            )  # fmt: skip
            memory["idle"] = 0 if gained else memory["idle"] + 1
        dish.settled = memory["idle"] >= self.patience
        if dish.settled or dish.phase == BATCHES:
            return None
        MOVES[memory["move"]](dish)
        return brood

    def _start(self, dish: Dish) -> Memory:
        dish.members = walker = dish.members.take([int(dish.members.key().argmin())])
        dish.breed(np.zeros(self.trials, np.int64))
        memory = dish.memory["late acceptance"] = {
            "past": np.tile([walker.violation.item(), walker.scores.item()], (self.delay, 1)),
            "yields": np.ones((len(MOVES), 2)),
            "move": 0,
            "idle": 0,
        }
        return memory


@kernel
def _shift(stream: Stream, genes: Array) -> None:
    count, size = genes.shape
    held = np.empty(LONGEST_RUN, genes.dtype)
    for row in range(count if size > 1 else 0):
        length = 1 if uniform(stream) < 0.5 else 1 + below(stream, min(LONGEST_RUN, size - 1))
        start = below(stream, size - length + 1)
        end, genome = other_than(stream, size - length + 1, start), genes[row]
        for k in range(length):
            held[k] = genome[start + k]
        for locus in range(start, end):
            genome[locus] = genome[locus + length]
        for locus in range(start - 1, end - 1, -1):
            genome[locus + length] = genome[locus]
        for k in range(length):
            genome[end + k] = held[k]


@kernel
def _walk(
    stream: Stream, members: Scored, brood: Scored,
    past: Floats, slot: int, yields: Floats, move: int,
) -> tuple[int, bool]:  # fmt: skip
    """Take a step, make the trials copies of the walker again, and draw the next kind of move.

    A row of `yields` holds a move's recent gains and batches.
    """
    (genes, scores, violation), (trials, trial_scores, trial_violation) = members, brood
    now = violation[0], scores[0, 0]
    then, best, taken = (past[slot, _VIOLATION], past[slot, _SCORE]), now, -1
    for row in range(len(trials)):
        key = trial_violation[row], trial_scores[row, 0]
        if key < best:
            best, taken = key, row
        elif taken < 0 and (key <= now or key <= then):
            taken = row
    walker = genes[0]
    if taken >= 0:
        violation[0], scores[0, 0] = trial_violation[taken], trial_scores[taken, 0]
        for locus in range(len(walker)):
            walker[locus] = trials[taken, locus]
    if (violation[0], scores[0, 0]) < then:
        past[slot, _VIOLATION], past[slot, _SCORE] = violation[0], scores[0, 0]
    for row in range(len(trials)):
        trial = trials[row]
        trial_violation[row], trial_scores[row, 0] = violation[0], scores[0, 0]
        for locus in range(len(walker)):
            trial[locus] = walker[locus]
    # A gain by rounding alone, as when a tour is summed from another start, is none.
    gained = best[0] < now[0] or best[1] + 1e-12 * abs(best[1]) < now[1]
    yields[move, _GAINS] += gained - FORGETTING * yields[move, _GAINS]
    yields[move, _TRIES] += 1.0 - FORGETTING * yields[move, _TRIES]
    point, total = uniform(stream), 1e-300
    for kind in range(len(yields)):
        total += yields[kind, _GAINS] / yields[kind, _TRIES]
    for kind in range(len(yields)):
        share = yields[kind, _GAINS] / yields[kind, _TRIES] / total
        point -= LEAST_SHARE + (1.0 - LEAST_SHARE * len(yields)) * share
        if point < 0.0:
            return kind, gained
    return below(stream, len(yields)), gained
