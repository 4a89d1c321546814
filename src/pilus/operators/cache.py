"""Cached scores, so that no genome of a discrete space is evaluated twice."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Memory, Search, Step, Work, check_steps
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.spaces.vectors import Rows

RECALLED = "scores recalled"
TABLE = "ledger"
"""The key that a dish's table is stored under."""


def new_table(room: int, total: float, objectives: int = 1) -> Memory:
    """An empty table of 64-bit hashes and scores, for up to `room` of a space's `total` genomes."""
    room = int(total) + 1 if total <= room else room  # a whole space must not fill it
    return {
        "keys": np.zeros(2 * room, np.uint64),
        "values": np.zeros((2 * room, objectives + 1)),
        "room": room,
        "total": total,
        "held": 0,
        "slots": None,
    }


def cached(search: Search, table: Memory, patience: int = 20) -> Search:
    """The search with its scores taken from a copy of a table, where they can be."""
    check_steps(search.steps, search.space)
    steps = [Cached(step, patience) for step in search.steps]
    return replace(search, steps=steps, opening=[*search.opening, FitnessCache(table)])


@dataclass(frozen=True, eq=False)
class FitnessCache:
    """An opening step: give the dish a copy of a table, and have the members scored."""

    table: Memory

    def __call__(self, dish: Dish) -> Population | Work | Tasks | None:
        if not dish.phase:
            dish.memory[TABLE] = copy.deepcopy(self.table) | {"renewed": 0}
        return Cached(lambda dish: None if dish.phase else dish.members)(dish)


@dataclass(frozen=True)
class Cached:
    """A step whose batches are scored from the dish's table where they can be, while it fills.

    The dish settles once the table holds the whole space, or after `patience` generations
    that brought no new genome.
    """

    step: Step
    patience: int = 20

    def __call__(self, dish: Dish) -> Population | Work | Tasks | None:
        table = dish.memory[TABLE]
        if (slots := table["slots"]) is not None:
            batch = dish.brood if table["of brood"] else dish.members
            _settle(_fitted(table, batch), slots, batch.scores, batch.violation)
            table["slots"] = None
        if table["held"] < table["room"] and dish.trials.count > table.get("read", 0):
            _read_trials(dish, table)
        reply = self.step(dish)
        if isinstance(reply, Population) and table["held"] < table["room"]:
            table["slots"], entered, recalled = _look_up(
                table["keys"], table["room"] - table["held"],
                cast(Rows, dish.space).canonical(reply.genes[0]),
                reply.scores, reply.violation, reply.changed,
            )  # fmt: skip
            table["held"] += entered
            table["read"] = table.get("read", 0) + int(reply.changed.sum())
            table["of brood"] = reply is dish.brood
            table["renewed"] = dish.generation if entered else table["renewed"]
            dish.count(RECALLED, recalled)
        elif reply is None and table["held"] < table["room"]:
            idle = dish.generation - table["renewed"] >= self.patience
            dish.settled |= idle or table["held"] == table["total"]
        return reply


def _fitted(table: Memory, batch: Population) -> Floats:
    """The table's values, widened if the number of objectives has only now become known."""
    if table["values"].shape[1] <= batch.scores.shape[1]:
        table["values"] = table["values"][:, [0] * batch.scores.shape[1] + [-1]].copy()
    return cast(Floats, table["values"])


def _read_trials(dish: Dish, table: Memory) -> None:
    """Enter the trials that no cached step asked for: earlier ones, and those that were told."""
    table["read"], tried = dish.trials.count, dish.trials.scored()
    if tried is not None:
        tried = tried.take(np.arange(len(tried)))
        tried.changed[:] = True
        slots, entered, _ = _look_up(
            table["keys"], table["room"] - table["held"],
            cast(Rows, dish.space).canonical(tried.genes[0]),
            tried.scores, tried.violation, tried.changed,
        )  # fmt: skip
        _settle(_fitted(table, tried), slots, tried.scores, tried.violation)
        table["held"] += entered


@kernel
def _look_up(
    keys: Array, room: int, genes: Array, scores: Floats, violation: Floats, changed: Flags
) -> tuple[Ints, int, int]:
    """Enter the new genomes, and take the known ones out of the batch.

    A row's slot is 1 + its place in the table if it is new, and the negative of that if known.
    """
    slots = np.zeros(len(genes), np.int64)
    entered = recalled = 0
    for row in range(len(genes)):
        if not changed[row]:
            continue
        key = np.uint64(0x9E3779B97F4A7C15)
        for gene in genes[row]:
            key ^= np.uint64(np.int64((gene - np.int64(gene)) * 2.0**62))
            key = (key ^ np.uint64(np.int64(gene))) * np.uint64(0xBF58476D1CE4E5B9)
            key = (key ^ (key >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
            key ^= key >> np.uint64(32)
        key = max(key, np.uint64(1))
        place = np.int64(key % np.uint64(len(keys)))
        while keys[place] and keys[place] != key:
            place = (place + 1) % len(keys)
        if keys[place]:
            # Until `_settle` the row has no score, so no archive may take it.
            slots[row], changed[row], violation[row] = -1 - place, False, np.inf
            scores[row, 0] = np.inf
            recalled += 1
        elif entered < room:
            slots[row], keys[place] = 1 + place, key
            entered += 1
    return slots, entered, recalled


@kernel
def _settle(values: Floats, slots: Ints, scores: Floats, violation: Floats) -> None:
    """Store the new scores and fill in the known ones. A genome is new before it is known."""
    for row in range(len(slots)):
        entry = values[abs(slots[row]) - 1]
        if slots[row] > 0:
            for k in range(scores.shape[1]):
                entry[k] = scores[row, k]
            entry[-1] = violation[row]
        elif slots[row] < 0:
            for k in range(scores.shape[1]):
                scores[row, k] = entry[k]
            violation[row] = entry[-1]
