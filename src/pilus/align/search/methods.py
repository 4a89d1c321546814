"""The searches over alignments, as steps for the engine."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.align.search.space import Alignments
from pilus.engine.dish import Dish
from pilus.engine.protocols import Search, Work
from pilus.numerics.arrays import Array, Floats
from pilus.numerics.streams import below, other_than, uniform, weighted
from pilus.operators.genetic.selection import Roulette, Select, Tournament
from pilus.operators.genetic.survival import Evaluate, Generational, SteadyState
from pilus.operators.transfer.transduction import Transduction

MUTATIONS = "realign_clade", "realign_halves", "realign_window", "place_gap", "move_gap"
CROSSOVERS = "cross_blocks", "cross_rows"
OPERATORS = MUTATIONS + CROSSOVERS
"""The methods of `Alignments` that the default search draws from."""

TOLERANCE = 2e-5
"""The share of the score, for each sequence, that a gain must reach to renew the patience."""

_FIRST_CREDIT = 4.0, 2.0, 1.0, 1.0, 0.2, 4.0, 0.2
_LEAST_RATE = 0.02
_FADING = 0.9


@dataclass(frozen=True)
class Vary:
    """Change each child by one operator, drawn at a rate that follows its recent success.

    A realignment is made `repeats` times, in different places, before the child is scored.
    """

    repeats: int

    def __call__(self, dish: Dish) -> Work:
        space, stream, child = cast(Alignments, dish.space), dish.stream, dish.phase
        members, brood, memory = dish.members, dish.brood, dish.memory
        if not child:
            memory.setdefault("credit", np.array(_FIRST_CREDIT))
            usable = len(OPERATORS if len(members) > 1 else MUTATIONS)
            memory["drawn"] = weighted(stream, rates(memory["credit"])[:usable], len(brood))
            memory["before"] = brood.scores[:, 0].copy()
        name = OPERATORS[memory["drawn"][child]]
        columns = brood.genes[0][child]
        if name in CROSSOVERS:
            mate = below(stream, len(members))
            if np.array_equal(members.genes[0][mate], columns):
                mate = other_than(stream, len(members), mate)
            columns = getattr(space, name)(stream, columns, members.genes[0][mate])
            memory["before"][child] = min(memory["before"][child], members.scores[mate, 0])
        else:
            for _ in range(1 if name in ("move_gap", "realign_halves") else self.repeats):
                columns = getattr(space, name)(stream, columns)
        brood.genes[0][child], brood.changed[child] = columns, True
        return Work(finished=child + 1 == len(brood))


@dataclass(frozen=True)
class Adapt:
    """Credit each operator with its children that beat their parents."""

    def __call__(self, dish: Dish) -> None:
        memory = dish.memory
        gained = dish.brood.scores[:, 0] < memory["before"] - 1e-6
        for drawn, success in zip(memory["drawn"], gained, strict=True):
            memory["credit"][drawn] = _FADING * memory["credit"][drawn] + success
            dish.count(f"{OPERATORS[drawn]} tried", 1)
            dish.count(f"{OPERATORS[drawn]} gained", success)


def rates(credit: Floats) -> Floats:
    """The operators' rates: in proportion to their credit, above a floor."""
    shares = (credit + 1e-9) / (credit + 1e-9).sum()
    return np.asarray(_LEAST_RATE + (1 - _LEAST_RATE * len(credit)) * shares)


@dataclass(frozen=True)
class ShuffleGaps:
    """The slides' variation: row crossover with another child, then a random gap move."""

    crossover_rate: float = 0.15

    def __call__(self, dish: Dish) -> Work:
        space, stream, child = cast(Alignments, dish.space), dish.stream, dish.phase
        children = dish.brood.genes[0]
        columns = children[child]
        if uniform(stream) < self.crossover_rate and len(children) > 1:
            mate = children[other_than(stream, len(children), child)]
            columns = space.cross_rows(stream, columns, mate)
        children[child], dish.brood.changed[child] = space.move_gap(stream, columns), True
        return Work(finished=child + 1 == len(children))


def tolerance(space: Alignments, start: Array) -> float:
    """The gain in score that renews the patience."""
    return float(TOLERANCE * len(space.family) * abs(space.objective.column_scores(start).sum()))


def memetic(
    space: Alignments, starts: Array, size: int, dishes: int, transfer: bool, tolerance: float
) -> Search:
    """Realignment and block crossover, with blocks passed between dishes."""
    repeats = int(np.clip(len(space.family) // 6, 1, 10))
    steps = Select(Tournament()), Vary(repeats), Evaluate(), Adapt(), SteadyState()
    phage = Transduction(donor="each-max", recipient="r-min", payload="segment", topology="ring")
    return Search(
        space, space.objective, steps, size, dishes, [phage] if transfer else [],
        initial=(starts[: size * dishes],), tolerance=tolerance,
    )  # fmt: skip


def slides(space: Alignments, starts: Array, size: int, dishes: int) -> Search:
    """The lecture slides' method: copies of the start, roulette, and no elitism."""
    steps = Select(Roulette()), ShuffleGaps(), Evaluate(), Generational()
    copies = starts[np.arange(size * dishes) % len(starts)]
    return Search(space, space.objective, steps, size, dishes, initial=(copies,))
