"""What each node of a program does on some rows: entropy, fitness, importance, and likeness."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from pilus.gp.data.losses import measure
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Builder, Formula, compute, reads
from pilus.numerics.arrays import Flags, Floats, Ints

CORRELATED = 0.99
IMPORTANT = 10
"""A node is important if it changes more cases than this."""
TOLERANCE = 0.02
"""The share by which pruning may raise the error."""


class Behaviour:
    """The outputs of every step of a formula, as `values` of the shape (steps, rows)."""

    def __init__(self, formula: Formula, observed: Observations) -> None:
        self.formula, self.observed = formula, observed
        self.values = np.empty((len(formula.steps), len(observed.y)))
        self.readers: list[list[int]] = [[] for _ in formula.steps]
        for i, step in enumerate(formula.steps):
            for read in reads(step):
                self.readers[read].append(i)
            arguments = [self.values[read] for read in reads(step)] or step[1:]
            self.values[i] = (
                observed.x[:, step[1]] if step[0] == "input" else compute(step[0], *arguments)
            )

    def entropy(self) -> Floats:
        """In bits, over the distinct outputs as float32."""
        counts = (np.unique(row.astype(np.float32), return_counts=True)[1] for row in self.values)
        shares = (count / count.sum() for count in counts)
        return np.array([-(share * np.log2(share)).sum() + 0.0 for share in shares])

    def correlation(self) -> Floats:
        """|r| with the target; 0 for a constant output."""
        return np.asarray(
            np.abs(_standardised(self.values) @ _standardised(self.observed.y[None])[0])
        )

    def fitness(self) -> Floats:
        """Each subtree as a program: its RMS error, or its or its inverse's balanced accuracy."""
        errors = np.array([self._error(row) for row in self.values])
        return np.maximum(errors, 1 - errors) if self.observed.classes else errors

    def importance(self) -> Ints:
        """The cases that change when a node is held at its lower median.

        A class changes with the output's sign, and a number by over 1% of the output's spread.
        """
        output, changes = self.values[-1], []
        for i, row in enumerate(self.values):
            after = self._held(self.values, i, _median(row)).get(len(self.values) - 1, output)
            if self.observed.classes:
                changes.append(((after > 0) != (output > 0)).sum())
            else:
                changes.append((~(np.abs(after - output) <= 0.01 * output.std())).sum())
        return np.array(changes)

    def likeness(self, kinds: Sequence[int]) -> tuple[Floats, dict[str, int]]:
        """Each function's largest |r| with another that is neither above nor below it.

        The counts are of such pairs: correlated, equal, and correlated but of different `kinds`.
        """
        steps = self.formula.steps
        within = np.eye(len(steps), dtype=np.bool_)
        for i, step in enumerate(steps):
            for read in reads(step):
                within[i] |= within[read]
        unit = _standardised(self.values)
        rows = np.flatnonzero(np.array([bool(reads(step)) for step in steps]) & unit.any(axis=1))
        apart: Flags = ~(within | within.T)[np.ix_(rows, rows)]
        alike = np.abs(unit[rows] @ unit[rows].T) * apart
        best = np.zeros(len(steps))
        best[rows] = alike.max(axis=1, initial=0).clip(max=1)
        same = np.array([hash((self.values[i] + 0.0).tobytes()) for i in rows], np.int64)
        kind, close = np.array(kinds)[rows], alike >= CORRELATED
        return best, {
            "correlated_pairs": int(close.sum()) // 2,
            "equal_pairs": int((apart & (same == same[:, None])).sum()) // 2,
            "correlated_pairs_that_differ_in_text": int((close & (kind != kind[:, None])).sum())
            // 2,
        }

    def pruned(self) -> tuple[Formula, float, float]:
        """With subtrees made constants, root first, as the error allows; the error then and now."""
        values, builder = self.values.copy(), Builder()
        builder.steps = list(self.formula.steps)
        last = len(values) - 1
        before, needed = self._error(values[last]), {last}
        for i in range(last, -1, -1):
            if (
                i in needed
                and reads(builder.steps[i])
                and np.isfinite(middle := _median(values[i]))
            ):
                moved = self._held(values, i, middle, builder.steps)
                if self._error(moved.get(last, values[last])) <= before * (1 + TOLERANCE):
                    builder.steps[i] = ("number", middle)
                    for at, row in moved.items():
                        values[at] = row
            needed.update(reads(builder.steps[i]) if i in needed else ())
        return builder.formula(last, self.formula.names), before, self._error(values[last])

    def _error(self, output: Floats) -> float:
        loss = "balanced_accuracy" if self.observed.classes else "squared"
        return measure(loss, self.observed, output[None])

    def _held(
        self, values: Floats, node: int, value: float, steps: Any = None
    ) -> dict[int, Floats]:
        """The outputs that change when a node is held at a value."""
        moved: dict[int, Floats] = {}
        queue, last = [node], -1
        while queue:
            step = (steps or self.formula.steps)[at := heapq.heappop(queue)]
            if at == last or (at != node and not reads(step)):
                continue
            last, row = at, np.full(values.shape[1], value)
            if at != node:
                row = compute(step[0], *(moved.get(read, values[read]) for read in reads(step)))
            if (row != values[at]).any():
                moved[at] = row
                for reader in self.readers[at]:
                    heapq.heappush(queue, reader)
        return moved


def _median(row: Floats) -> float:
    middle = (len(row) - 1) // 2
    return float(np.partition(row, middle)[middle])


def _standardised(values: Floats) -> Floats:
    """Rows of mean 0 and length 1; all 0 where one is constant or not finite."""
    centred = values - values.mean(axis=1, keepdims=True)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    unit[~np.isfinite(unit).all(axis=1) | (np.ptp(values, axis=1) == 0)] = 0
    return np.asarray(unit)
