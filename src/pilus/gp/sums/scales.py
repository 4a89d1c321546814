"""Between the scaled genomes of a search for sums, and formulas in the user's units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.errors import InputError
from pilus.gp.data.observations import Observations
from pilus.gp.data.ranges import widened
from pilus.gp.formula import algebra
from pilus.gp.formula.formula import Formula
from pilus.gp.interpreter.execution import ARITHMETICS, INPUT, NAMES, NUMBER, SQUARE, arity, padded
from pilus.numerics.arrays import Array, Floats

_SYMBOLS = {name: symbol for symbol, name in enumerate(NAMES)} | ARITHMETICS["floats"]


@dataclass(frozen=True, eq=False)
class Scales:
    """Input k of a genome is (column k % columns - centre[k]) / unit[k], and lies in box[k]."""

    centre: Floats
    unit: Floats
    box: Floats

    @classmethod
    def of(cls, sample: Observations, whole: Observations) -> Scales:
        mean = np.average(sample.x, axis=0, weights=sample.weights)
        spread = np.sqrt(np.average((sample.x - mean) ** 2, axis=0, weights=sample.weights))
        centre, unit = np.append(mean, 0 * mean), np.append(spread, np.hypot(mean, spread))
        low, high = whole.x.min(axis=0), whole.x.max(axis=0)
        unit[(unit == 0) | np.tile(low == high, 2)] = np.inf
        box = np.tile(widened(low, high), (2, 1))
        return cls(centre, unit, (box - centre[:, None]) / unit[:, None])

    def inputs(self, x: Floats) -> Array:
        return padded(((np.tile(x, 2) - self.centre) / self.unit).T)

    def terms(self, tree: Array) -> list[algebra.Sum]:
        """The terms of a pruned genome, over the user's columns."""
        stack = list[algebra.Sum]()
        for code, value in tree.tolist():
            if (symbol := int(code)) == NUMBER:
                stack.append(algebra.number(value))
            elif (k := symbol - INPUT) >= 0:
                slope = float(value / self.unit[k])
                column = k % (len(self.unit) // 2)
                stack.append(algebra.line(column, slope, float(-slope * self.centre[k])))
            else:
                taken = arity(symbol)
                stack[-taken:] = [algebra.apply(NAMES[symbol], stack[-taken:])]
        return [term for term in stack if term.parts]

    def genome(self, formula: Formula) -> Array:
        """A user's formula as a genome."""
        first = len(self.unit) // 2
        units = [unit if math.isfinite(unit) else 0.0 for unit in self.unit[first:]]
        return as_genome(formula, _SYMBOLS, first, units)


def as_genome(
    formula: Formula, symbols: dict[str, int], first: int, weights: Sequence[float]
) -> Array:
    """A parsed formula as postfix nodes. Guards, such as abs or max(x, 0.01), are left out."""
    nodes: list[Any] = []
    for name, *rest in formula.steps:
        if name == "number":
            nodes.append([(NUMBER, rest[0])])
        elif name == "input":
            nodes.append([(INPUT + first + rest[0], weights[rest[0]])])
        elif name in symbols:
            nodes.append([node for read in rest for node in nodes[read]] + [(symbols[name], 0)])
        elif name == "square" and SQUARE not in symbols.values():
            nodes.append(2 * nodes[rest[0]] + [(symbols["*"], 0)])
        elif (
            name == "pow"
            and (exponent := formula.steps[rest[1]])[0] == "number"
            and exponent[1] in range(1, 9)
        ):
            nodes.append(
                nodes[rest[0]] + (int(exponent[1]) - 1) * [*nodes[rest[0]], (symbols["*"], 0)]
            )
        elif name == "pow" and "exp" in symbols:
            logarithm = [*nodes[rest[0]], (symbols["log"], 0)]
            nodes.append([*logarithm, *nodes[rest[1]], (symbols["*"], 0), (symbols["exp"], 0)])
        elif name == "abs" or (name in ("max", "min") and formula.steps[rest[1]][0] == "number"):
            nodes.append(nodes[rest[0]])
        else:
            raise InputError(f"a starting formula cannot use {name} with this method")
    return np.array(nodes[-1], np.float32)
