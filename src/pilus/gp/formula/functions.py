"""The plain operations of a formula, as NumPy computes them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

TEXT_LIMIT = 20_000


def _quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    return np.errstate(all="ignore")(function)


PLAIN: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": np.divide,
    "max": np.maximum, "min": np.minimum,
    "pdiv": _quiet(lambda a, b: np.where(b != 0, np.divide(a, b), 0.0)),
    "tdiv": _quiet(lambda a, b: np.where(np.abs(b) > 0.001, np.divide(a, b), a)),
    "byte": lambda a: np.floor(a) - 256 * np.floor(a / 256),
    "square": np.square, "sqrt": np.sqrt, "abs": np.abs, "exp": np.exp, "log": np.log,
    "sin": np.sin, "cos": np.cos, "tanh": np.tanh, "asin": np.arcsin, "atan": np.arctan,
    "pow": np.power,
}  # fmt: skip
