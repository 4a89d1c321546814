"""Measure what each single change does to the fitness and the constraints, and add the effects up.

Under a tight constraint no single change gains, and a walk must find the rare exchange by luck. The
sum of the effects names it at once, wherever the genes act nearly on their own, as in a knapsack.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory, Step, Work
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.streams import generator
from pilus.operators.additive.packing import best_values, prices
from pilus.operators.walk import CALLS, move_counts
from pilus.spaces.vectors import Vector

KEY = "additive"
MISSES = 3
"""The model is given up after so many wrong answers in a row that rested on no stale effect."""
LEAST_GAP = 4
"""The model is solved again after this many measurements, or half of those so far."""
EXACT = 1e-9


@dataclass(frozen=True, eq=False)
class Additive:
    """Follow an additive model for as long as that gains, if there are constraints.

    Its memory holds the "effects" (loci, values, 1 + constraints) of changing the "base" genome,
    NaN until measured. An effect is "stale" if it was measured elsewhere. Such effects are measured
    again, first those whose loci are nearest to changing.

    Attributes
    ----------
    then
        The step that goes on from the best genome.
    lesson
        The "effects" in a related problem, to begin with.
    """

    then: Step
    lesson: Memory | None = None

    def __call__(self, dish: Dish) -> Population | Work | Tasks | None:
        memory = dish.memory.get(KEY) or self._start(dish)
        if memory["done"]:
            return self.then(dish)
        if dish.phase:
            _learn(dish, memory)
        if memory["done"] or dish.phase * dish.fitness.batch >= CALLS:
            return None
        if (places := _next(dish, memory)) is None:
            memory["done"] = True
            return None
        dish.breed(np.zeros(len(places), np.int64)).changed.fill(True)
        dish.brood.genes[0][:] = places + cast(Vector, dish.space).low
        return dish.brood

    def _start(self, dish: Dish) -> Memory:
        memory = dish.memory[KEY] = {"done": True}
        counts, trials = move_counts(dish.space), dish.trials
        if (
            trials.constraints().shape[1] == 0
            or trials.count + 1.5 * (counts - 1).sum() > trials.room
        ):
            return memory
        dish.members = dish.members.take([int(dish.members.key().argmin())])
        if (outputs := _outputs(dish, dish.members)) is None:
            return memory
        effects = np.full((len(counts), counts.max(), outputs.shape[1]), np.nan)
        exists = np.arange(counts.max()) < counts[:, None]
        base = _places(dish, dish.members)[0]
        if self.lesson and self.lesson["effects"].shape == effects.shape:
            effects = self.lesson["effects"].copy()
        order = generator(dish.stream).random(exists.shape)
        memory.update(done=False, effects=effects, exists=exists, stale=exists.copy())
        memory.update(luck=order, order=-1 - order)
        memory.update(measured=0, due=0, misses=0, margin=np.zeros(outputs.shape[1] - 1))
        memory.update(aim=None, pinned=False, again=False, best=outputs[0])
        _move_base(memory, base, outputs[0])
        return memory


def learned_effects(dish: Dish) -> Memory | None:
    """A lesson for a related problem, unless the dish's additive model has failed."""
    memory = dish.memory.get(KEY, {})
    sound = "effects" in memory and memory["misses"] < MISSES
    return {"effects": dish.memory[KEY]["effects"]} if sound else None


def _next(dish: Dish, memory: Memory) -> Ints | None:
    """The genomes to score: a base with room, the model's best, or some single changes."""
    effects, stale = memory["effects"], memory["stale"]
    memory["aim"] = None
    if dish.fitness.constrained and not memory["pinned"]:
        # A genome that misses a cheap constraint gets no value, so measure where there is room.
        limits = effects[..., 1:]
        if not np.isnan(limits[memory["exists"] & stale]).any():
            sizes = np.nanmax(np.abs(limits), axis=(0, 1))
            memory["pinned"] = None
            loads = limits @ (1 / np.where(sizes > 0, sizes, 1.0))
            return np.asarray(np.nanargmin(loads, axis=1)[None])
    if memory["measured"] >= memory["due"] or not stale.any():
        memory["due"] = memory["measured"] + max(LEAST_GAP, memory["measured"] // 2)
        if (places := _solved(dish, memory)) is not None:
            return places[None]
    if not stale.any() and memory["again"]:
        memory.update(again=False, stale=memory["exists"].copy())
        _move_base(memory, memory["base"], memory["outputs"])
    if not (stale := memory["stale"]).any():
        return None
    ranked = np.argsort(np.where(stale, memory["order"], np.inf), axis=None, kind="stable")
    loci, values = np.unravel_index(ranked[: min(dish.fitness.batch, stale.sum())], stale.shape)
    places = np.tile(memory["base"], (len(loci), 1))
    places[np.arange(len(loci)), loci] = values
    return np.asarray(places)


def _solved(dish: Dish, memory: Memory) -> Ints | None:
    """The model's best genome, if it should beat the best so far. It reorders the measurements."""
    start, outputs = _places(dish, dish.members)[0], memory["best"]
    if np.isnan(outputs).any():
        start, outputs = memory["base"], memory["outputs"]
    effects, room = _relative(memory["effects"], start), -outputs[1:] - memory["margin"]
    if np.isnan(outputs).any() or (price := prices(effects, room)) is None:
        return None
    costs, every = effects @ np.append(1.0, price), np.arange(len(start))
    margins = np.abs(costs - costs[every, memory["base"], None])
    memory["order"] = np.where(np.isnan(margins), -1 - memory["luck"], margins)
    if (places := best_values(effects, room, price)) is None:
        return None
    change = effects[every, places].sum(axis=0)
    if dish.members.violation[0] == 0 and change[0] >= -EXACT * abs(outputs[0]):
        return None
    moved = places != start
    doubted = memory["stale"][every, places] | memory["stale"][every, start]
    memory["order"][moved] = np.minimum(memory["order"][moved], 0.0)
    memory["aim"] = {"outputs": outputs + change, "doubted": bool(doubted[moved].any())}
    return places


def _learn(dish: Dish, memory: Memory) -> None:
    """Take in the brood's scores."""
    brood, aim = dish.brood, memory["aim"]
    places, leader = _places(dish, brood), int(brood.key().argmin())
    gained = brood.take([leader]).beats(dish.members, np.zeros(1, np.int64))[0]
    if gained:
        dish.members = brood.take([leader])
    if (outputs := _outputs(dish, brood)) is None:
        memory["done"] = True
        return
    if aim:
        errors = outputs[0] - aim["outputs"]
        exact = (np.abs(errors) <= EXACT * np.nanmax(np.abs(memory["effects"]), axis=(0, 1))).all()
        if gained:
            memory.update(misses=0, margin=0 * memory["margin"])
            memory["again"] |= bool(not exact and not aim["doubted"])
        elif not aim["doubted"]:
            memory["margin"] = np.where(outputs[0, 1:] > 0, 2 * memory["margin"] + errors[1:], 0.0)
            memory["misses"] += 1
            memory["done"] = memory["misses"] >= MISSES
    elif memory["pinned"] is not None:
        rows, loci = np.nonzero(places != memory["base"])
        memory["effects"][loci, places[rows, loci]] = outputs[rows] - memory["outputs"]
        memory["stale"][loci, places[rows, loci]] = False
        memory["measured"] += len(rows)
    if gained:
        memory["best"] = outputs[leader]
    if memory["pinned"] is None:
        _move_base(memory, places[0], outputs[0])
        memory["stale"] |= memory["exists"] & np.isnan(memory["effects"][..., 0])
        memory["pinned"] = True
    elif gained and not memory["pinned"]:
        _move_base(memory, places[leader], outputs[leader])


def _move_base(memory: Memory, base: Ints, outputs: Floats) -> None:
    every, stale = np.arange(len(base)), memory["stale"]
    stale |= memory["exists"] & stale[every, base, None]
    stale[every, base] = False
    memory.update(base=base, outputs=outputs, effects=_relative(memory["effects"], base))


def _relative(effects: Floats, base: Ints) -> Floats:
    every = np.arange(len(base))
    effects = effects - effects[every, base, None]
    effects[every, base] = 0.0
    return effects


def _places(dish: Dish, genomes: Population) -> Ints:
    return np.asarray(genomes.genes[0] - cast(Vector, dish.space).low, np.int64)


def _outputs(dish: Dish, genomes: Population) -> Floats | None:
    """Each genome's score and constraints, NaN where unknown; None if a trial has not been kept."""
    whole, rows = cast(Population, dish.trials.whole()), []
    for genome, score in zip(genomes.genes[0], genomes.scores[:, 0], strict=True):
        alike = np.flatnonzero(whole.scores[:, 0] == score)
        rows += alike[(whole.genes[0][alike] == genome).all(axis=1)][-1:].tolist()
    if len(rows) < len(genomes):
        return None
    outputs = np.column_stack([whole.scores[rows, 0], whole.genes[-1][rows]])
    return np.where(np.isfinite(outputs), outputs, np.nan)
