"""Losses by name or as the user's function, and the scores that a result reports."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pilus.errors import FitnessError, InputError, check_option
from pilus.gp.data.observations import Observations
from pilus.numerics.arrays import Floats, Ints

Loss: TypeAlias = str | Callable[[Floats, Floats, Floats], float]
"""A name, or loss(y, predicted, weights) with lower values better."""

LOSSES = "squared", "absolute", "balanced_accuracy"


def check_loss(loss: Loss, observed: Observations) -> None:
    if not callable(loss):
        check_option("loss (if not a function)", loss, LOSSES)
    if loss == "balanced_accuracy" and not observed.classes:
        raise InputError("balanced accuracy is for classes; name another loss or method")


def winners(outputs: Floats) -> Ints:
    """The class that outputs of the shape (outputs, rows) choose."""
    return np.asarray(outputs[0] > 0 if len(outputs) == 1 else outputs.argmax(axis=0), np.int64)


def probabilities(outputs: Floats) -> Floats:
    """From logits as (rows, outputs) to (rows, classes); a lone output is the second class's."""
    logits = np.nan_to_num(outputs, posinf=1e300, neginf=-1e300)
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def surprise(chances: Floats, observed: Observations, floor: float = 1e-300) -> float:
    """The mean log loss of probabilities of the shape (rows, classes)."""
    right = chances[np.arange(len(chances)), observed.y.astype(int)]
    return float(np.average(-np.log(right + floor), weights=observed.weights))


def measure(loss: Loss, observed: Observations, outputs: Floats) -> float:
    """The loss of outputs of the shape (outputs, rows); infinite where it is undefined."""
    if loss == "balanced_accuracy":
        return float(np.average(winners(outputs) != observed.y, weights=observed.balanced()))
    if isinstance(loss, str):
        power = 2 if loss == "squared" else 1
        errors = (np.abs(outputs - observed.aims()) ** power).sum(axis=0)
        value = float(np.average(errors, weights=observed.weights) ** (1 / power))
    else:
        try:
            predicted = outputs[0] if len(outputs) == 1 else outputs.T
            value = float(loss(observed.y, predicted, observed.weights))
        except Exception as error:
            raise FitnessError(f"loss(y, predicted, weights) failed: {error!r}") from error
    return math.inf if math.isnan(value) else value


def scores(observed: Observations, outputs: Floats) -> dict[str, float]:
    """R2 and RMS error; or plain and balanced accuracy."""
    if observed.classes:
        return {
            "balanced_accuracy": 1 - measure("balanced_accuracy", observed, outputs),
            "accuracy": float(np.average(winners(outputs) == observed.y, weights=observed.weights)),
        }
    error = measure("squared", observed, outputs)
    spread = measure(
        "squared", observed, np.array([[np.average(observed.y, weights=observed.weights)]])
    )
    return {"r2": 1 - (error / spread) ** 2 if spread else float(error == 0), "rmse": error}
