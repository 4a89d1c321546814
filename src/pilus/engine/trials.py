"""The record of a dish's evaluations, in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pilus.engine.population import Population, beats_key, join
from pilus.errors import AnswerError
from pilus.numerics.arrays import Array, Floats, Ints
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
    loose
        The latest rows without constraints, which are no part yet: for each batch its scores,
        violation, numbers and genes.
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
    loose: list[list[Array]] = field(default_factory=list, metadata={"saved": False})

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
        kept = np.arange(first, self.count)
        if self.count > self.room:
            rows = rows.copy()
            if not (count := _sift(batch.scores, batch.violation, best_key, self.room, rows, kept)):
                return
            rows, kept = rows[:count], kept[:count]
        columns = [batch.scores.take(rows, 0), batch.violation.take(rows), kept]
        for array in batch.genes:
            columns.append(array.take(rows, 0))
        constraints, notes = None, None
        if type(values) is Answers:
            constraints, notes = values.constraints, values.notes
        if constraints is None:
            self.loose.append(columns)
        else:
            self._gather()
            self.parts.append(_part_of(columns, constraints[kept - first]))
        if notes:
            for number in kept.tolist():
                if note := notes.get(number - first):
                    self._keep(number, note)
        if len(self.parts) + len(self.loose) > self.merged + LOOSE_PARTS:
            self._merge(0 if self.count > self.room + self.room // 4 else self.merged)

    def whole(self) -> Population | None:
        """All that is kept, in order, as one part."""
        if self.loose or len(self.parts) > 1 or self.merged < len(self.parts):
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

    def _gather(self) -> None:
        if self.loose:
            columns = join(self.loose) if len(self.loose) > 1 else self.loose[0]
            self.parts.append(_part_of(columns, np.empty((len(columns[0]), 0))))
            self.loose = []

    def _merge(self, first: int) -> None:
        self._gather()
        parts = self.parts[first:]
        widest = max(part.genes[-1].shape[1] for part in parts)
        for part in parts:
            if lacking := widest - part.genes[-1].shape[1]:
                unknown = np.full((len(part), lacking), np.nan)
                part.genes = (*part.genes[:-1], np.hstack([part.genes[-1], unknown]))
        whole = Population.joined(parts) if len(parts) > 1 else parts[0]
        if not first and (old := len(whole) - self.room - self.room // 4) > 0:
            for number in whole.genes[-2][self.room : self.room + old].tolist():
                self.notes.pop(number, None)
            whole = whole.take(np.r_[: self.room, self.room + old : len(whole)])
        self.parts[first:] = [whole]
        self.merged = len(self.parts)


def _part_of(columns: Sequence[Array], constraints: Floats) -> Population:
    scores, violation, numbers, *genes = columns
    changed = np.zeros(len(numbers), np.bool_)
    return Population((*genes, numbers, constraints), scores, violation, changed)


@kernel(allocates=False)
def _sift(
    scores: Floats, violation: Floats, key: tuple[float, float], room: int,
    rows: Ints, numbers: Ints,
) -> int:  # fmt: skip
    """Move the rows that are to be kept, and their numbers, to the front; and count them."""
    count = 0
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        better = beats_key(violation[row], scores[row, 0], key) & (scores.shape[1] == 1)
        rows[count], numbers[count] = row, numbers[i]
        count += better | (numbers[i] < room)
    return count
