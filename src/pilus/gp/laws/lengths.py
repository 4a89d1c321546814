"""What a law costs to describe, in nats. Simple numbers cost less than fitted ones."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from pilus.gp.laws.nodes import (
    ARGUMENT,
    ASIN,
    FIXED,
    FREE,
    GIVEN,
    INPUT,
    KIND,
    STATE,
    SUM,
    TERM,
    VALUE,
)  # fmt: skip
from pilus.numerics.arrays import Floats
from pilus.numerics.jit import kernel


def _listed(*groups: tuple[float, str]) -> dict[float, float]:
    return {float(Fraction(word)): cost for cost, words in groups for word in words.split()}


_COEFFICIENTS = _listed(
    (0, "1"), (1.5, "2 1/2"), (2.5, "3 4 1/3 1/4"), (3.5, "5 6 8 10 3/2 2/3 1/5 1/6 1/8 1/10"),
    (4.2, "7 9 12 16 100 3/4 4/3 5/2 2/5 3/5 5/3 3/8 1/12 1/16"),
)  # fmt: skip
for _ratio, _cost in _listed((3, "1 2 4"), (3.5, "1/2"), (4.5, "8 4/3 8/3 6 1/4 1/180")).items():
    _COEFFICIENTS |= {_ratio * math.pi: _cost, 1 / (_ratio * math.pi): _cost + 0.3}
_EXPONENTS = _listed(
    (0, "1"), (1, "2"), (1.7, "1/2"), (2.3, "3"), (3, "4 3/2"), (3.7, "5 1/3 1/4 2/3 3/4 5/2"),
    (4.2, "6 7 8 12 4/3 5/3"),
)  # fmt: skip
COEFFICIENTS, EXPONENTS = (np.array(list(each.items())) for each in (_COEFFICIENTS, _EXPONENTS))
"""Rows of a simple number and its cost. Its negative costs MINUS more."""
MINUS = 0.4
TERM_COST, INPUT_COST, SUM_COST, FUNCTION_COST = 1.2, 1.8, 1.0, 3.2


def fitted_cost(rows: float) -> float:
    """That of a fitted number: the Bayesian information criterion's, and some for its size."""
    return max(0.5 * math.log(rows) + 3, 5.2)


@kernel(allocates=False)
def node_cost(kind: float) -> float:
    if kind in (TERM, ARGUMENT):
        return TERM_COST
    if kind in (INPUT, SUM):
        return INPUT_COST if kind == INPUT else SUM_COST
    return FUNCTION_COST + (kind >= ASIN)


@kernel(allocates=False)
def length(table: Floats, fitted: float, choice: float) -> float:
    """The law's cost, with `choice` more for each input.

    Simple numbers are marked as fixed, and all others as free.
    """
    total = 0.0
    for i in range(1, len(table)):
        if table[i, STATE] == GIVEN:
            continue
        simple = COEFFICIENTS if table[i, KIND] == TERM else EXPONENTS
        cost, value, table[i, STATE] = fitted, table[i, VALUE], FREE
        for k in range(len(simple)):
            if abs(abs(value) - simple[k, 0]) < 1e-13 * simple[k, 0]:
                cost, table[i, STATE] = simple[k, 1] + MINUS * (value < 0), FIXED
                table[i, VALUE] = math.copysign(simple[k, 0], value)
                break
        total += cost + node_cost(table[i, KIND]) + choice * (table[i, KIND] == INPUT)
    return total


def is_simple(value: float) -> bool:
    """Whether a number in a written formula is one of those that constants snap to."""
    return value == 0 or abs(value) in _COEFFICIENTS or abs(value) in _EXPONENTS


def exponent_cost(value: float) -> float:
    """That of an input with this exponent."""
    return INPUT_COST + _EXPONENTS.get(abs(value), 6.0) + MINUS * (value < 0) if value else 0.0
