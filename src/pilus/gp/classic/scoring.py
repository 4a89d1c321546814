"""The fitness of trees and register programs: their error over all rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness
from pilus.gp.data.losses import Loss, measure
from pilus.gp.data.observations import Observations
from pilus.gp.interpreter.execution import LANES, aligned, padded, run
from pilus.gp.interpreter.lowering import lower
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

BLOCK = 1024
_SQUARED, _ABSOLUTE, _WRONG_SIGN, _SCALED, _KEEP = range(5)
_MODES = {"squared": _SQUARED, "absolute": _ABSOLUTE, "balanced_accuracy": _WRONG_SIGN}
_F = np.float32
_U = np.uint64


class ProgramError(Fitness):
    """RMS error, mean absolute error, one less the balanced accuracy, or the user's loss.

    With `scaling`, an output is first given its best slope and offset by least squares.
    """

    def __init__(
        self, observed: Observations, loss: Loss, scaling: bool, registers: int, share: bool
    ) -> None:
        self.loss, self.scaling, self.registers, self.share = loss, scaling, registers, share
        self.inputs = padded(observed.x.T)
        aim = observed.aims()[0]
        weights = observed.balanced() if loss == "balanced_accuracy" else observed.weights
        self.mean = float(np.average(aim, weights=weights)) if scaling else 0.0
        self.unit = (float(np.ptp(aim)) or 1.0) if scaling else 1.0
        self.wanted = padded([(aim - self.mean) / self.unit, weights / weights.mean()])
        self.wanted[1, len(aim) :] = 0
        self.total = float(self.wanted[1].sum(dtype=float))
        self.variance = float(
            np.average(self.wanted[0] ** 2.0, weights=self.wanted[1].astype(float))
        )
        self.mode = _MODES.get(loss, _KEEP) if isinstance(loss, str) else _KEEP
        # Another processor rounds the built-in losses' float32 sums in its own way.
        self.repeatable = self.mode == _KEEP
        if scaling:
            self.mode = _SCALED if loss == "squared" else _KEEP
        self.observed = observed if self.mode == _KEEP else None
        self.compiled = self.observed is None

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        if self.observed is not None:
            return np.array([[self._own_loss(self.observed, genes, row)] for row in rows])
        sums = self._sums(genes, rows, _NOWHERE) / self.total
        with np.errstate(all="ignore"):
            error = sums[:, 0]
            if self.mode == _SCALED:
                spread = sums[:, 1] - error**2
                explained = np.where(spread > 1e-4 * sums[:, 1], sums[:, 2] ** 2 / spread, 0.0)
                # Float32 sums cannot tell a smaller error from none.
                error = np.maximum(self.variance - explained, 1e-7 * self.variance) + 0 * spread
            if self.mode in (_SCALED, _SQUARED):
                error = np.sqrt(error) * self.unit
        return np.where(error < np.inf, error, np.inf)[:, None]

    def outputs(self, genes: Genes, row: int) -> Array:
        """What one program gives on every row, padding included."""
        kept = np.empty(self.inputs.shape[1], _F)
        self._sums(genes, np.array([row]), kept)
        return kept

    def _sums(self, genes: Genes, rows: Ints, kept: Array) -> Floats:
        sums, done = np.zeros((len(rows), 4)), 0
        mode = _KEEP if len(kept) else self.mode
        while done < len(rows):
            code, count, slots = lower(
                genes[0], genes[1], rows[done:], len(self.inputs), self.registers, self.share
            )
            _sweep_rows(code, slots, self.inputs, self.wanted, mode, sums[done:], kept)
            done += count
        return sums

    def _own_loss(self, observed: Observations, genes: Genes, row: int) -> float:
        guess = self.outputs(genes, row)[: len(observed.y)].astype(float)
        if not np.isfinite(guess).all():
            return np.inf
        if self.scaling:
            slope, offset = line_through(guess, observed.aims()[0], observed.weights)
            guess = slope * guess + offset
        return measure(self.loss, observed, guess[None])


_NOWHERE = np.empty(0, _F)


def line_through(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset of weighted least squares."""
    x_mean, y_mean = np.average(x, weights=weights), np.average(y, weights=weights)
    centred = x - x_mean
    spread = np.average(centred**2, weights=weights)
    flat = spread <= (1e-12 * x_mean) ** 2
    slope = 0.0 if flat else np.average(centred * (y - y_mean), weights=weights) / spread
    return float(slope), float(y_mean - slope * x_mean)


@kernel
def _sweep_rows(
    code: Ints, slots: int, inputs: Array, wanted: Array, mode: int, sums: Floats, kept: Array
) -> None:
    """Run the code over even blocks of rows, and add up each output's errors."""
    width = inputs.shape[1]
    blocks = max(1, (width + BLOCK // 2) // BLOCK)
    block = -(-width // (blocks * LANES)) * LANES
    memory = aligned(slots * block)
    for start in range(0, width, block):
        rows = min(block, width - start)
        at = program = 0
        while at < len(code):
            at = run(code, at, memory, inputs, start, rows)
            output = code[at, 2] * rows
            if mode == _KEEP:
                for i in range(rows):
                    kept[start + i] = memory[output + i]
            else:
                if start == 0:  # sums about a typical value lose fewer digits
                    sums[program, 3] = memory[output]
                origin = _F(sums[program, 3])
                found = _errors(mode, memory, _U(output), wanted, _U(start), _U(rows), origin)
                for k in range(3):
                    sums[program, k] += found[k]
            at, program = at + 1, program + 1


@kernel(inline=True, allocates=False, fastmath={"reassoc", "contract"})
def _errors(
    mode: int, memory: Array, at: Any, wanted: Array, start: Any, rows: Any, origin: Any
) -> tuple[Any, Any, Any]:
    first = second = third = _F(0)
    if mode == _SCALED:
        for i in range(rows):
            value = memory[at + i] - origin
            weighted = value * wanted[1, start + i]
            first += weighted
            second += weighted * value
            third += weighted * wanted[0, start + i]
    elif mode == _SQUARED:
        for i in range(rows):
            value = memory[at + i] - wanted[0, start + i]
            first += value * value * wanted[1, start + i]
    elif mode == _ABSOLUTE:
        for i in range(rows):
            first += abs(memory[at + i] - wanted[0, start + i]) * wanted[1, start + i]
    else:
        for i in range(rows):
            weight = wanted[1, start + i]
            first += weight if (memory[at + i] > _F(0)) != (wanted[0, start + i] > _F(0)) else _F(0)
    return first, second, third
