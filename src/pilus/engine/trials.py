"""The record of a dish's evaluations, in bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pilus.engine.population import Population
from pilus.errors import AnswerError
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import kernel

NUMBERS_KEPT = 2**20
USUAL_ROWS, MOST_ROWS = 2000, 50_000
"""Long genomes get USUAL_ROWS, if those take no more than 8 times NUMBERS_KEPT.

A compiled fitness keeps a quarter of NUMBERS_KEPT: writing a row takes far longer than scoring it.
"""
NOTE_CHARACTERS = 2**25
LOOSE_PARTS = 256
ERROR, SPARED = "error", "spared"
"""Keys of a note: why the call failed, and that a cheap constraint made it needless."""

Note = dict[str, Any]


class Answers(np.ndarray[Any, Any]):
    """The values of `Fitness.score`, with what else the calls gave.

    Attributes
    ----------
    constraints
        (rows, constraints), each <= 0 when met and NaN where unknown; None if there are none.
    notes
        The extras and the error of some rows, by row.
    """

    constraints: Floats | None = None
    notes: dict[int, Note] | None = None

    @classmethod
    def of(
        cls, values: Floats, constraints: Floats | None, notes: dict[int, Note] | None
    ) -> Answers:
        answers = values.view(cls)
        answers.constraints, answers.notes = constraints, notes
        return answers

    @classmethod
    def row_of(cls, values: Floats, row: int) -> Answers:
        """One row of some values, with what belongs to it."""
        constraints, notes = getattr(values, "constraints", None), getattr(values, "notes", None)
        own = None if constraints is None else constraints[row : row + 1]
        note = {0: notes[row]} if notes and row in notes else None
        return cls.of(np.asarray(values)[row : row + 1], own, note)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Answers.of, (np.asarray(self), self.constraints, self.notes)


def excess(constraints: Floats) -> Floats:
    """Each row's violation. An unknown constraint makes it NaN, unless another is missed."""
    known = np.fmax(constraints, 0.0).sum(axis=1)
    return np.asarray(np.where(known > 0, known, np.maximum(constraints, 0.0).sum(axis=1)))


@dataclass(slots=True, eq=False)
class Trials:
    """The first `room` evaluations, and then the latest of those that beat their search's best.

    Attributes
    ----------
    parts
        Populations whose genes are followed by two more arrays: each evaluation's number, and
        its constraints. The first `merged` are large.
    count
        The evaluations so far, kept or not.
    width
        The number of constraints; -1 until a call has succeeded.
    notes, characters
        Extras and errors by the evaluation's number, and about how long they are as text.
    dishes
        How many share the run's room.
    """

    parts: list[Population] = field(default_factory=list)
    merged: int = 0
    count: int = 0
    room: int = 0
    width: int = -1
    notes: dict[int, Note] = field(default_factory=dict)
    characters: int = 0
    first_error: str | None = None
    dishes: int = 1

    def check(self, values: Floats) -> None:
        """Refuse answers whose constraints are not as many as before."""
        constraints = getattr(values, "constraints", None)
        width = 0 if constraints is None else constraints.shape[1]
        if width != self.width and np.isfinite(values[:, 0]).any():
            if self.width >= 0:
                raise AnswerError(
                    f"evaluation {self.count + 1:,} gave {width} constraints, and those before "
                    f"it gave {self.width}; always give the same number"
                )
            self.width = width

    def record(
        self, batch: Population, rows: Ints, values: Floats, best_key: tuple[float, float],
        compiled: bool = False,
    ) -> None:  # fmt: skip
        """Note some rows that have just been scored."""
        first, self.count = self.count, self.count + len(rows)
        if not self.room:
            numbers = 4 + sum(math.prod(array.shape[1:]) for array in batch.genes)
            fitting = NUMBERS_KEPT / numbers / self.dishes
            most = USUAL_ROWS if batch.genes[0].dtype == object else MOST_ROWS
            fitting, stretch = (fitting / 4, 1) if compiled else (fitting, 8)
            self.room = int(
                max(min(fitting, most / self.dishes), min(stretch * fitting, USUAL_ROWS, most), 4)
            )
        if first >= self.room and not _any_better(batch.scores, batch.violation, rows, best_key):
            return
        numbers_kept = np.arange(first, self.count)
        constraints = getattr(values, "constraints", None)
        if constraints is None:
            constraints = np.empty((len(rows), 0))
        if self.count > self.room:
            kept = numbers_kept < self.room
            if batch.scores.shape[1] == 1:
                missed, scores = batch.violation[rows], batch.scores[rows, 0]
                kept |= (missed < best_key[0]) | ((missed == best_key[0]) & (scores < best_key[1]))
            rows, numbers_kept, constraints = rows[kept], numbers_kept[kept], constraints[kept]
            if not len(rows):
                return
        part = batch.take(rows)
        part.genes += (numbers_kept, constraints)
        self.parts.append(part)
        if notes := getattr(values, "notes", None):
            for number in numbers_kept.tolist():
                if note := notes.get(number - first):
                    self._keep(number, note)
        if len(self.parts) > self.merged + LOOSE_PARTS:
            self._merge(0 if self.count > self.room else self.merged)

    def whole(self) -> Population | None:
        """All that is kept, in order, as one part."""
        if len(self.parts) > 1 or self.merged < len(self.parts):
            self._merge(0)
        return self.parts[0] if self.parts else None

    def scored(self) -> Population | None:
        """A view of the kept genomes and their scores."""
        if (whole := self.whole()) is None:
            return None
        return Population(whole.genes[:-2], whole.scores, whole.violation, whole.changed)

    def constraints(self) -> Floats:
        """Those of the kept genomes."""
        whole = self.whole()
        return np.empty((0, 0)) if whole is None else whole.genes[-1]

    def _keep(self, number: int, note: Note) -> None:
        if self.characters > NOTE_CHARACTERS:  # from here on, lists and arrays are left out
            note = {name: x for name, x in note.items() if not isinstance(x, list | dict)}
        self.notes[number], self.first_error = note, self.first_error or note.get(ERROR)
        self.characters += len(str(note))

    def _merge(self, first: int) -> None:
        parts = self.parts[first:]
        widest = max(part.genes[-1].shape[1] for part in parts)
        for part in parts:
            if lacking := widest - part.genes[-1].shape[1]:
                unknown = np.full((len(part), lacking), np.nan)
                part.genes = (*part.genes[:-1], np.hstack([part.genes[-1], unknown]))
        whole = Population.joined(parts)
        if not first and (old := len(whole) - self.room - self.room // 4) > 0:
            for number in whole.genes[-2][self.room : self.room + old].tolist():
                self.notes.pop(number, None)
            whole = whole.take(np.r_[: self.room, self.room + old : len(whole)])
        self.parts[first:] = [whole]
        self.merged = len(self.parts)


@kernel(allocates=False)
def _any_better(scores: Floats, violation: Floats, rows: Ints, key: tuple[float, float]) -> bool:
    found = False
    for row in rows:
        found |= (violation[row] < key[0]) | (
            (violation[row] == key[0]) & (scores[row, 0] < key[1])
        )
    return found and scores.shape[1] == 1
