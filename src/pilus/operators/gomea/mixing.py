"""Viruses that learn: infection by sets of loci that go together (GOMEA's optimal mixing)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population, Scored
from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, distinct
from pilus.operators.gomea.linkage import linkage_sets
from pilus.operators.suits import Suited
from pilus.spaces.vectors import Bits, Integer, Vector, limits_at

SHIFTS_TRIED = 16
DONORS_TRIED = 64
CLIMBS = 4
TRIALS = 200


@dataclass(frozen=True)
class OptimalMixing(Suited):
    """Try one change after another in every member, each kept unless it harms.

    The first sweeps climb: each shifts every gene in turn. After that a sweep learns a tree of
    linked loci, and each of its sets is a virus that carries a random donor's genes. Without
    `learn` the tree is random. The dish settles when a sweep of viruses gains nothing.

    A generation ends after TRIALS trials, so that it costs about as much as a GA's.
    """

    learn: bool = True
    spaces = (Bits, Integer)

    def __call__(self, dish: Dish) -> Population | None:
        memory = dish.memory.get("mixing") or self._start(dish)
        members, brood, space = dish.members, dish.brood, cast(Vector, dish.space)
        if dish.phase:
            gains = _judge(members.arrays(), brood.arrays(), memory["tried"], memory["clean"])
            if not memory["climbing"]:
                dish.count("infections kept", gains)
        loci, spans, turn = memory["loci"], memory["spans"], memory["turn"]
        if turn == len(loci if memory["climbing"] else spans):
            self._next_sweep(dish, memory)
            return None
        if dish.phase * len(members) >= TRIALS:
            return None
        memory["turn"] += 1
        if memory["climbing"]:
            sweep = _Sweep(loci, turn, memory["sweeps"], memory["patience"])
            tried, clean = memory["tried"], memory["clean"]
            _shift(brood.genes[0], brood.changed, tried, clean, sweep, space.limits)
        else:
            infected = _infect(
                dish.stream, brood.genes[0], brood.changed, memory["tried"], memory["donors"],
                loci[spans[turn, 0] : spans[turn, 1]],
            )  # fmt: skip
            dish.count("infections", infected)
        return brood

    def _start(self, dish: Dish) -> Memory:
        space, size = cast(Vector, dish.space), len(dish.members)
        memory = dish.memory["mixing"] = {
            "climbing": True,
            "patience": int(np.clip((space.high - space.low).max(), 1, SHIFTS_TRIED)),
            "clean": np.ones(size, np.int64),  # each host's sweeps since its last gain
            "tried": np.zeros(size, np.bool_),
            "sweeps": 0,
            "turn": 0,
            "loci": distinct(dish.stream, space.size, space.size),
            "spans": None,
        }
        dish.breed(np.arange(size))
        return memory

    def _next_sweep(self, dish: Dish, memory: Memory) -> None:
        idle, patience = memory["clean"].min(), memory["patience"]
        if idle and not memory["climbing"]:
            dish.settled = True
            return
        memory.update(turn=0, sweeps=memory["sweeps"] + 1, clean=memory["clean"] + 1)
        memory["climbing"] &= bool(idle < patience and memory["sweeps"] < CLIMBS * patience)
        if not memory["climbing"]:
            memory["donors"] = donors = dish.members.genes[0].copy()
            memory.setdefault("climbed", donors)  # the most varied, for related problems
            memory["loci"], spans = linkage_sets(dish.stream, donors, self.learn)
            memory["spans"] = spans[distinct(dish.stream, len(spans), len(spans))]


class _Sweep(NamedTuple):
    """The order of the loci, the place in it, the sweeps so far, and a host's patience."""

    loci: Ints
    turn: int
    sweeps: int
    patience: int


@kernel
def _shift(
    trials: Array, changed: Flags, tried: Flags, clean: Ints, sweep: _Sweep, limits: Floats
) -> None:
    """Move one gene of each host that still climbs, around its range: by 1, -1, 2, -2 and so on."""
    loci, turn, sweeps, patience = sweep
    for row in range(len(trials)):
        locus = loci[(turn + row * len(loci) // len(trials)) % len(loci)]
        low, high, _ = limits_at(limits, locus)
        others = int(high - low)
        changed[row] = tried[row] = others > 0 and clean[row] <= patience
        if tried[row]:
            nth = sweeps % min(others, SHIFTS_TRIED)
            step = (nth // 2 + 1) * (1 - 2 * (nth % 2))
            trials[row, locus] = low + (trials[row, locus] - low + step) % (others + 1)


@kernel
def _infect(
    stream: Stream, trials: Array, changed: Flags, tried: Flags, donors: Array, loci: Ints
) -> int:
    """Copy the loci into each host from a donor that differs there, and count the hosts."""
    count, infected = len(donors), 0
    for row in range(len(trials)):
        trial, first, differs = trials[row], below(stream, count), False
        for donor in range(first, first + min(count, DONORS_TRIED)):
            genome = donors[donor - count if donor >= count else donor]
            for locus in loci:
                differs |= trial[locus] != genome[locus]
                trial[locus] = genome[locus]
            if differs:
                break
        changed[row] = tried[row] = differs
        infected += differs
    return infected


@kernel
def _judge(members: Scored, brood: Scored, tried: Flags, clean: Ints) -> int:
    """Make each host and its trial alike again, as the better of the two; count the gains."""
    (genes, scores, violation), (trials, trial_scores, trial_violation) = members, brood
    gains = 0
    for row in range(len(genes)):
        if not tried[row]:
            continue
        old, new = (violation[row], scores[row, 0]), (trial_violation[row], trial_scores[row, 0])
        if new < old:
            gains += 1
            clean[row] = 0
        winner, loser = (trials[row], genes[row]) if new <= old else (genes[row], trials[row])
        for locus in range(len(winner)):
            loser[locus] = winner[locus]
        key = new if new <= old else old
        violation[row], scores[row, 0] = trial_violation[row], trial_scores[row, 0] = key
    return gains
