"""The rows that a formula is fitted to, checked and in one form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pilus.errors import InputError
from pilus.numerics.arrays import Array, Floats

MAX_CLASSES = 100
LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class Observations:
    """Inputs `x` as (rows, columns), a target `y` and weights above 0.

    With `classes`, the target is a place in that list, and the weights include the classes' own.
    """

    x: Floats
    y: Floats
    weights: Floats
    names: Sequence[str]
    classes: Sequence[Any] = ()

    def aims(self) -> Floats:
        """What least squares aims at, as (outputs, rows): y, or 1 and -1 for class and rest."""
        if not self.classes:
            return self.y[None]
        wanted = np.arange(1 if len(self.classes) == 2 else 0, len(self.classes))
        return np.where(self.y == wanted[:, None], 1.0, -1.0)

    def balanced(self) -> Floats:
        """The weights, scaled so that every class has the same total."""
        places = self.y.astype(int)
        return np.asarray(self.weights / np.bincount(places, self.weights)[places])

    def take(self, rows: Array | slice) -> Observations:
        return replace(self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows])

    def weighty(self) -> Observations:
        """Without the rows of no weight."""
        if not self.weights.any():
            raise InputError("the weights of the training or held-out rows are all zero")
        return self if self.weights.all() else self.take(self.weights > 0)

    def sample(self, count: int) -> Observations:
        """About `count` rows. A rare class keeps more than its share, at less weight."""
        if len(self.y) <= count:
            return self.merged()
        rng = np.random.default_rng(0)
        groups = self.y.astype(int) if self.classes else np.zeros(len(self.y), np.int8)
        sizes = np.bincount(groups)
        quotas = np.minimum(
            sizes, np.maximum(sizes * count // len(groups), count // 4 // len(sizes))
        )
        rows = [
            rng.choice(np.flatnonzero(groups == group), max(quota, min(size, 1)), replace=False)
            for group, (size, quota) in enumerate(zip(sizes, quotas, strict=True))
        ]
        part = self.take(chosen := np.sort(np.concatenate(rows)))
        boost = sizes / np.maximum(quotas, 1)
        return replace(part, weights=part.weights * boost[groups[chosen]])

    def merged(self) -> Observations:
        """Sorted, with equal rows as one, so that a weight of 2 is the same as a row twice."""
        table, which = np.unique(np.column_stack([self.x, self.y]), axis=0, return_inverse=True)
        weights = np.bincount(which.ravel(), self.weights).astype(float)
        return replace(self, x=table[:, :-1], y=table[:, -1].copy(), weights=weights)


def as_matrix(x: Any, names: Sequence[str] | None = None) -> tuple[Floats, list[str]]:
    """A data frame, a dict of columns or a 2-D array as finite floats, and its column names."""
    if isinstance(x, Mapping):
        names, x = list(x), np.transpose(list(x.values()))
    elif names is None and hasattr(x, "columns") and all(isinstance(c, str) for c in x.columns):
        names = list(x.columns)
    try:
        matrix = np.asarray(x, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the inputs must be numbers: {error}") from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"the inputs must be rows by columns, not of the shape {matrix.shape}")
    names = [f"x{j}" for j in range(matrix.shape[1])] if names is None else list(map(str, names))
    if len(set(names)) != len(names) or len(names) != matrix.shape[1]:
        raise InputError(f"the {matrix.shape[1]} input columns need one name each, none twice")
    if not -LARGEST < matrix.min() <= matrix.max() < LARGEST:
        for name, column in zip(names, matrix.T, strict=True):
            _check_finite(f"column {name!r}", column)
    return matrix, names


def make_observations(
    x: Any, y: Any, weights: Any, names: Sequence[str] | None, classify: bool
) -> Observations:
    """Check the user's rows."""
    matrix, names = as_matrix(x, names)
    target = np.asarray(y)
    try:
        weights = np.ones(len(matrix)) if weights is None else np.asarray(weights, float)
        target = target if classify else np.asarray(target, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the target and the weights must be numbers: {error}") from None
    for name, column in ("the target", target), ("the weights", weights):
        if column.shape != (len(matrix),):
            raise InputError(f"{name} must be {len(matrix)} values, not of shape {column.shape}")
        if column.dtype.kind == "f":
            _check_finite(name, column)
    if weights.min() < 0:
        raise InputError(f"a weight is {weights.min():g}, and none may be negative")
    classes = []
    if classify:
        try:
            found, places = np.unique(target, return_inverse=True)
        except TypeError:
            raise InputError("the classes mix text with numbers or missing values") from None
        classes, target = found.tolist(), places.astype(float)
    return Observations(matrix, target, weights, names, classes)


def weigh_classes(observed: Observations, class_weight: Any) -> Observations:
    """With the weights of the rows times those of their classes."""
    if len(observed.classes) > MAX_CLASSES:
        raise InputError(
            f"the target has {len(observed.classes):,} classes, over the limit of {MAX_CLASSES}; "
            "is it a regression?"
        )
    if observed.y.min() == observed.y.max():
        raise InputError("the training rows hold one class only; at least 2 classes are needed")
    if class_weight is None or class_weight == "auto":
        return observed
    if class_weight == "balanced":
        if len(observed.y) < 2**14:
            observed = observed.merged()  # before the weights stop being whole numbers
        return replace(observed, weights=observed.balanced())
    if not isinstance(class_weight, Mapping) or class_weight.keys() - set(observed.classes):
        raise InputError(f"class_weight must be 'balanced', None or a dict over {observed.classes}")
    each = np.array([class_weight.get(label, 1.0) for label in observed.classes], float)
    if not 0 < each.min() <= each.max() < np.inf:
        raise InputError("every class weight must be a finite number above 0")
    return replace(observed, weights=observed.weights * each[observed.y.astype(int)])


def _check_finite(what: str, values: Floats) -> None:
    if not (good := np.abs(values) < LARGEST).all():
        row = int(good.argmin())
        raise InputError(
            f"{what} has {values[row]} at row {row} (from 0); fill in or remove missing values "
            f"(NaN), and keep numbers within {LARGEST:g}"
        )
