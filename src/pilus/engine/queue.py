"""Handing out any number of genomes, and taking their scores back in any order."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import TypeAlias

import numpy as np

from pilus.engine.dish import UNLIMITED, Dish
from pilus.engine.loop import Loop
from pilus.engine.population import Genes, join, rows_of
from pilus.engine.protocols import Proposing
from pilus.numerics.arrays import Floats

Key: TypeAlias = tuple[str | bytes, ...]
Nearest: TypeAlias = Callable[[Genes, Genes], int | None]
"""Which of some genomes a single one stands for, if any."""


def _key(genes: Genes, row: int = 0) -> Key:
    """What is equal where two genomes are. Adding zero makes -0.0 the same as 0.0."""
    return tuple([repr(x[row]) if x.dtype == object else (x[row] + 0).tobytes() for x in genes])


class _Out:
    """The genomes that are out, with what finds one among many quickly."""

    def __init__(self, genomes: list[Genes]) -> None:
        self.genomes, self.keys = genomes, list(map(_key, genomes))
        self._joined: Genes | None = None

    def joined(self) -> Genes:
        self._joined = self._joined or join(self.genomes)
        return self._joined

    def add(self, genomes: list[Genes]) -> None:
        self.genomes += genomes
        self.keys += map(_key, genomes)
        self._joined = None

    def remove(self, place: int) -> None:
        del self.genomes[place], self.keys[place]
        if self._joined:
            self._joined = tuple([np.delete(array, place, 0) for array in self._joined])


class Queue:
    """The rows that the loop waits for go out first. Beyond them, a step proposes more.

    That is the search's own step if it is `Proposing`, and otherwise `spare`. The genomes that are
    out are the first dish's `pending`, and count against the budget.
    """

    def __init__(self, loop: Loop, spare: Proposing, nearest: Nearest) -> None:
        self.loop, self._spare, self._nearest = loop, spare, nearest
        self._out = _Out([])
        self._moment: tuple[object, ...] = ()
        self._keys: dict[int, Key] = {}
        self._rows: dict[Key, list[int]] = {}

    def take(self, count: int) -> list[Genes]:
        """Up to `count` genomes that are not yet out, one by one."""
        loop, state = self.loop, self.loop.state
        if (asked := loop.ask()) is None:
            return []
        (dish, rows), out = asked, self._pending()
        budget = loop.stops.max_evaluations or UNLIMITED
        count = min(count, budget - state.evaluations - len(out.genomes))
        self._index(dish)
        known = set(out.keys)
        fresh = (row for row in map(int, rows) if self._keys[row] not in known)
        taken = [rows_of(dish.batch.genes, [row]) for row in islice(fresh, max(count, 0))]
        if (more := count - len(taken)) > 0:
            genes = self._proposer(dish).propose(dish, more, join([*out.genomes, *taken]))
            taken += [rows_of(genes, [row]) for row in range(len(genes[0]))]
        out.add(taken)
        return taken

    def give(self, genome: Genes, values: Floats) -> None:
        """Store the values of one genome, which need not have been asked for."""
        loop, out, key = self.loop, self._pending(), _key(genome)
        try:
            place: int | None = out.keys.index(key)
        except ValueError:
            place = self._nearest(genome, out.joined()) if out.keys else None
        meant, found = key if place is None else out.keys[place], []
        if asked := loop.ask():
            dish, rows = asked
            self._index(dish)
            same = self._rows.get(meant, ())
            found = list(islice((r for r in same if dish.batch.changed[r] and r <= rows[-1]), 1))
        if found:
            for array, told in zip(dish.batch.genes, genome, strict=True):
                array[found] = told
            loop.tell(dish, np.array(found), values)
        else:
            loop.receive(genome, values)
        if place is not None:
            out.remove(place)

    def _pending(self) -> _Out:
        if self._out.genomes is not (pending := self.loop.state.dishes[0].pending):
            self._out = _Out(pending)
        return self._out

    def _index(self, dish: Dish) -> None:
        """Note the keys of the rows that wait, once for each batch."""
        moment = dish, dish.generation, dish.step, dish.phase
        if moment != self._moment:
            self._moment, self._keys, self._rows = moment, {}, {}
            for row in np.flatnonzero(dish.batch.changed).tolist():
                key = self._keys[row] = _key(dish.batch.genes, row)
                self._rows.setdefault(key, []).append(row)

    def _proposer(self, dish: Dish) -> Proposing:
        for wrapped in self.loop.search.steps:
            step = getattr(wrapped, "step", wrapped)
            if isinstance(step, Proposing) and not dish.settled:
                return step
        return self._spare
