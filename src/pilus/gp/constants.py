"""The standard errors of a formula's fitted constants."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula
from pilus.gp.laws.lengths import is_simple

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


@np.errstate(all="ignore")
def constants_of(
    formula: Formula, rows: Observations, relative: bool, named: range = range(0)
) -> list[Constant]:
    """In the formula's order, without simple numbers such as 2 or pi; or the inputs in `named`."""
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
    if not found:
        return []
    roots = np.sqrt(rows.weights) / (np.abs(output) if relative else 1)
    design = np.nan_to_num(np.transpose(slopes) * roots[:, None], posinf=0, neginf=0)
    residuals = np.nan_to_num((rows.y - output) * roots, posinf=0, neginf=0)
    spare = len(rows.y) - len(found)
    variance = residuals @ residuals / spare if spare > 0 else np.nan
    sizes = np.linalg.norm(design, axis=0) + 1e-300
    _, strengths, turns = np.linalg.svd(design / sizes, full_matrices=False)
    strong = strengths > 1e-8 * strengths[0]
    errors = (
        np.sqrt(variance * ((turns[strong] / strengths[strong, None]) ** 2).sum(axis=0)) / sizes
    )
    errors[(np.abs(turns[~strong]) > 1e-3).any(axis=0)] = np.nan
    return [Constant(*each, error) for each, error in zip(found, errors.tolist(), strict=True)]
