"""Everything that can change a run's result: this is the checkpoint."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field

import numpy as np

from pilus.engine.archive import Archive
from pilus.engine.dish import Dish
from pilus.engine.history import COLUMNS, History, summarise
from pilus.engine.protocols import Memory, Transfer
from pilus.engine.stops import Progress
from pilus.engine.tasks import TaskState
from pilus.numerics.arrays import Floats, Stream

BETWEEN_GENERATIONS = -1


@dataclass(slots=True, eq=False)
class State:
    """A run at some moment.

    Attributes
    ----------
    stream
        The meetings' random stream.
    search, memory
        The number of the search under way, and the plan's memory that called for it.
    stages
        How many stages have ended. They are not numbered as searches.
    ending, final_memory
        Why the plan's last search ended, and the memory then; "" and None until it has.
    turn
        The dish whose turn it is, or BETWEEN_GENERATIONS.
    met, transfers
        Whether this generation's meetings have been held, and what they moved.
    progress, search_progress
        The progress of the run, and of the search.
    evaluations
        Of the whole run.
    idle
        Generations in a row without an evaluation.
    earlier, earlier_failures, earlier_counts
        What the searches before this one found and counted.
    closing
        How far the tasks are that follow the run's stop.
    """

    seed: int
    stream: Stream
    dishes: list[Dish] = field(default_factory=list)
    search: int = 0
    memory: Memory = field(default_factory=dict)
    competes: bool = True
    ending: str = ""
    final_memory: Memory | None = None
    turn: int = 0
    met: bool = False
    transfers: list[Transfer] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress)
    search_progress: Progress = field(default_factory=Progress)
    evaluations: int = 0
    closed_evaluations: int = 0
    front_gains: int = 0
    idle: int = 0
    seconds: float = 0.0
    earlier: Archive = field(default_factory=Archive)
    earlier_failures: int = 0
    earlier_counts: dict[str, int] = field(default_factory=dict)
    history: History = field(default_factory=History)
    stages: int = 0
    closing: TaskState | None = None

    @property
    def plan_memory(self) -> Memory:
        """The plan's memory, with every search that has ended in it."""
        return self.memory if self.final_memory is None else self.final_memory

    def best(self) -> Archive:
        """The best of the whole run, counting a batch that is only partly scored."""
        best = copy.copy(self.earlier)
        for dish in self.dishes if self.competes else ():
            if dish.best.members is not None:
                best.offer(dish.best.members)
            if dish.waiting and dish.evaluations:
                best.offer(dish.batch)
        return best.cleaned([self.earlier, *(dish.best for dish in self.dishes)])

    def first_error(self) -> str | None:
        """Why the first failed call failed, if that is known."""
        return next(filter(None, (dish.trials.first_error for dish in self.dishes)), None)

    def failures(self) -> int:
        """How many evaluations gave NaN or failed."""
        return self.earlier_failures + sum(dish.failures for dish in self.dishes)

    def counts(self) -> dict[str, int]:
        """The steps' tallies over all dishes and searches."""
        counts = dict(self.earlier_counts)
        for dish in self.dishes:
            for name, amount in dish.counts.items():
                counts[name] = counts.get(name, 0) + amount
        return counts

    def history_rows(self) -> Floats:
        """The history, always ending with the run as it stands."""
        rows = self.history.generations.rows()
        partial = self.evaluations > self.closed_evaluations
        generation = self.progress.generation + partial
        if len(rows) and rows[-1, 0] == generation:
            return rows
        last = []
        for dish in self.dishes:
            if dish.evaluations:
                seen = copy.copy(dish)
                seen.best = copy.copy(dish.best)
                seen.best.offer(dish.batch)
                last.append(
                    (generation, self.search, dish.index, self.evaluations, *summarise(seen))
                )
        return np.concatenate([rows, np.reshape(last, (-1, len(COLUMNS)))])
