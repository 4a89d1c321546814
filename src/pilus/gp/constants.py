"""The standard errors of a formula's fitted constants."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula
from pilus.gp.laws.lengths import is_simple
from pilus.numerics.arrays import Floats

_MOST = 80


class Constant(NamedTuple):
    """A fitted number of a formula.

    Attributes
    ----------
    name
        Empty for a number that the formula spells out; for a group's, as in "k1[B]".
    value, error
        The number, and its standard error if the formula's form is right. The error is NaN
        where the rows do not tell the number apart from the others.
    """

    name: str
    value: float
    error: float


class _Linear(NamedTuple):
    """Some constants, the weighted slope of the output in each, and the weighted residuals."""

    found: list[tuple[str, float]]
    design: Floats
    residuals: Floats


def constants_of(formula: Formula, rows: Observations, relative: bool) -> list[Constant]:
    """In the formula's order, without simple numbers such as 2 or pi."""
    found, design, residuals = _linearised(formula, rows, relative, range(0))
    errors = np.sqrt(_covariance(design, residuals).diagonal())
    return [Constant(*each, error) for each, error in zip(found, errors.tolist(), strict=True)]


def constants_by_group(
    formula: Formula, groups: Mapping[str, Observations], relative: bool, named: range
) -> list[Constant]:
    """The numbers that the groups share, and then each group's values of the inputs in `named`."""
    shared = [_linearised(formula, rows, relative, range(0)) for rows in groups.values()]
    own = [_linearised(formula, rows, relative, named) for rows in groups.values()]
    own = own if named else [_Linear([], each.design[:, :0], each.residuals) for each in shared]
    # A group's own constants make up for a part of any change in the shared ones.
    pairs = list(zip(own, shared, strict=True))
    made_up = [np.linalg.lstsq(a.design, b.design)[0] for a, b in pairs]
    left = [b.design - a.design @ part for (a, b), part in zip(pairs, made_up, strict=True)]
    residuals = np.concatenate([each.residuals for each in shared])
    common = _covariance(np.vstack(left), residuals, len(named) * len(groups))
    errors = np.sqrt(common.diagonal()).tolist()
    found = [Constant(*each, error) for each, error in zip(shared[0].found, errors, strict=True)]
    for level, each, part in zip(groups, own, made_up, strict=True):
        covariance = _covariance(each.design, each.residuals) + part @ common @ part.T
        for (name, value), variance in zip(each.found, covariance.diagonal(), strict=True):
            found.append(Constant(f"{name}[{level}]", value, float(np.sqrt(variance))))
    return found


@np.errstate(all="ignore")
def _linearised(formula: Formula, rows: Observations, relative: bool, named: range) -> _Linear:
    """About the formula's fitted numbers; or about the inputs in `named`, if there are any."""
    steps, output = list(formula.steps), formula(rows.x)
    places = [i for i, step in enumerate(steps) if step[0] == "number" and not is_simple(step[1])]
    found, slopes = [], []
    for i in [] if named or len(places) > _MOST else places:
        value, sides = steps[i][1], []
        for change in 1 + 1e-6, 1 - 1e-6:
            moved = (*steps[:i], ("number", value * change), *steps[i + 1 :])
            sides.append(dataclasses.replace(formula, steps=moved)(rows.x))
        found.append(("", value))
        slopes.append((sides[0] - sides[1]) / (2e-6 * value))
    for j in named:
        value, x = rows.x.item(0, j), rows.x.copy()
        x[:, j] += (step := 1e-7 * (abs(value) or 1))
        found.append((formula.names[j], value))
        slopes.append((formula(x) - output) / step)
    roots = np.sqrt(rows.weights) / (np.abs(output) if relative else 1)
    design = np.nan_to_num(
        np.reshape(slopes, (-1, len(output))).T * roots[:, None], posinf=0, neginf=0
    )
    residuals = np.nan_to_num((rows.y - output) * roots, posinf=0, neginf=0)
    return _Linear(found, design, residuals)


@np.errstate(all="ignore")
def _covariance(design: Floats, residuals: Floats, others: int = 0) -> Floats:
    """That of a least-squares fit beside some other constants; NaN for those not told apart."""
    if not design.shape[1]:
        return np.empty((0, 0))
    spare = len(design) - design.shape[1] - others
    variance = residuals @ residuals / spare if spare > 0 else np.nan
    sizes = np.linalg.norm(design, axis=0) + 1e-300
    _, strengths, turns = np.linalg.svd(design / sizes, full_matrices=False)
    strong = strengths > 1e-8 * strengths[0]
    spread = turns[strong] / strengths[strong, None] / sizes
    spread[:, (np.abs(turns[~strong]) > 1e-3).any(axis=0)] = np.nan
    return np.asarray(variance * spread.T @ spread) if strong.any() else np.nan * turns.T @ turns
