"""The record of a dish's evaluations, in bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pilus.engine.population import Genes, Population, beats_key
from pilus.errors import AnswerError
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import kernel

NUMBERS_KEPT = 2**20
USUAL_ROWS, MOST_ROWS = 2000, 50_000
"""Long genomes get USUAL_ROWS, if those take no more than 8 times NUMBERS_KEPT.

A compiled fitness keeps a quarter of NUMBERS_KEPT: writing a row takes far longer than scoring it.
"""
NOTE_CHARACTERS = 2**25
LOOSE_PARTS, FRESH_ROWS = 256, 1024
ERROR, SPARED = "error", "spared"
"""Keys of a note: why the call failed, and that a cheap constraint made it needless."""

Note = dict[str, Any]
_NUMBER, _VIOLATION, _SCORES = range(3)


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
class _Fresh:
    """Room for the next trials, so that a small batch costs one copy and no new arrays.

    Attributes
    ----------
    rows, table
        Each trial's row in its batch; and its number, violation and scores.
    """

    genes: Genes
    rows: Ints
    table: Floats
    used: int = 0

    @classmethod
    def like(cls, batch: Population, size: int) -> _Fresh:
        genes = tuple(np.empty((size, *array.shape[1:]), array.dtype) for array in batch.genes)
        table = np.empty((size, _SCORES + batch.scores.shape[1]))
        return cls(genes, np.empty(size, np.int64), table)

    def fits(self, genes: Genes) -> bool:
        for number, array in enumerate(genes):
            if array.strides != self.genes[number].strides:
                return False
        return True

    def part(self, constraints: Floats | None) -> Population:
        table = self.table[: self.used]
        limits = np.full((self.used, 0 if constraints is None else constraints.shape[1]), np.nan)
        if constraints is not None:
            limits[-len(constraints) :] = constraints
        sparse = 2 * self.used < len(self.rows)  # a view would then hold on to much unused room
        genes = [x[: self.used].copy() if sparse else x[: self.used] for x in self.genes]
        return Population(
            (*genes, table[:, _NUMBER].astype(np.int64), limits), table[:, _SCORES:].copy(),
            table[:, _VIOLATION].copy(), np.zeros(self.used, np.bool_),
        )  # fmt: skip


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
    fresh, unmerged
        The latest rows, which are no part yet; and the rows in the parts that are not large.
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
    fresh: _Fresh | None = field(default=None, metadata={"saved": False})
    unmerged: int = field(default=0, metadata={"saved": False})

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
        if len(rows) > FRESH_ROWS and type(values) is not Answers:
            self.count = first
            for start in range(0, len(rows), FRESH_ROWS):
                self.record(batch, rows[start : start + FRESH_ROWS], values, best_key)
            return
        fresh, genes = self.fresh, batch.genes
        if fresh is None or fresh.used + len(rows) > len(fresh.rows) or not fresh.fits(genes):
            self._gather()
            size = max(len(rows), min(2 * FRESH_ROWS, self.room))
            fresh = self.fresh = _Fresh.like(batch, size)
        begin = fresh.used
        fresh.used = end = _keep_rows(
            batch.scores, batch.violation, rows, best_key, (first, self.room, begin),
            fresh.rows, fresh.table,
        )  # fmt: skip
        rows = fresh.rows[begin:end]
        for number, array in enumerate(genes):
            array.take(rows, 0, fresh.genes[number][begin:end], "clip")
        if type(values) is Answers and end > begin:
            places = fresh.table[begin:end, _NUMBER].astype(np.int64) - first
            for place in places.tolist() if values.notes else ():
                if values.notes and (note := values.notes.get(place)):
                    self._keep(first + place, note)
            if values.constraints is not None:
                self._gather(values.constraints[places])

    def whole(self) -> Population | None:
        """All that is kept, in order, as one part."""
        self._gather()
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

    def _gather(self, constraints: Floats | None = None) -> None:
        """Make a part of the fresh rows, whose last ones may have constraints."""
        fresh, self.fresh = self.fresh, None
        if fresh is not None and fresh.used:
            self.parts.append(fresh.part(constraints))
            self.unmerged += fresh.used
        if len(self.parts) > self.merged + LOOSE_PARTS or self.unmerged > 2 * self.room:
            self._merge(0 if self.count > self.room else self.merged)

    def _merge(self, first: int) -> None:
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
        self.merged, self.unmerged = len(self.parts), 0


@kernel(allocates=False)
def _keep_rows(
    scores: Floats, violation: Floats, rows: Ints, key: tuple[float, float],
    counts: tuple[int, int, int], kept: Ints, table: Floats,
) -> int:  # fmt: skip
    """Append the rows that are to be kept to those of a `_Fresh`, and give its new length."""
    first, room, used = counts
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        better = beats_key(violation[row], scores[row, 0], key) & (scores.shape[1] == 1)
        if better | (first + i < room):
            kept[used] = row
            table[used, _NUMBER], table[used, _VIOLATION] = first + i, violation[row]
            for k in range(scores.shape[1]):
                table[used, _SCORES + k] = scores[row, k]
            used += 1
    return used
