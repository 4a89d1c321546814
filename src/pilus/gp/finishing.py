"""From the terms that a search found to formulas: final factors in float64, and short constants."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pilus.gp import algebra
from pilus.gp.formula import Builder, Formula
from pilus.gp.losses import Loss, measure, probabilities, scores
from pilus.gp.task import Task
from pilus.numerics.arrays import Floats

CHUNK = 2**15
CLIPPED_SIZE = 40
_EXACT = 1e-4
"""An error below this share of the variance may be no more than float32's rounding."""


def outputs_of(formulas: Sequence[Formula], x: Floats) -> Floats:
    return np.array([formula(x) for formula in formulas])


def finish(
    terms: list[algebra.Sum], task: Task, sample: Task, loss: Loss, polish: bool, clip: bool = False
) -> list[Formula]:
    """One formula for each output. Factors are fitted to `task`, and all else to `sample`."""
    parts = [algebra.written(term, task.names) for term in terms]
    factors = _factors(parts, task, sample)
    if loss != "squared" and not task.classes and polish:
        factors = _minimise_loss(factors, _design(parts, sample.x), sample, loss)
    sums = [algebra.combine(terms, column[1:], column[0]) for column in factors.T.tolist()]
    formulas = [algebra.written(whole, task.names) for whole in sums]
    if task.classes:
        return _shortened(formulas, sample, False)
    outputs = outputs_of(formulas, sample.x)
    if scores(sample, outputs)["r2"] > 1 - _EXACT:
        polish = polish and loss == "squared"
        return _shortened([_polished(formulas[0], sample)] if polish else formulas, sample, polish)
    (formula,) = _shortened(formulas, sample, False)
    curved = any(atoms != ((("input", atoms[0][0][1]), 1),) for atoms, _ in sums[0].parts)
    if clip and curved and formula.size > CLIPPED_SIZE:
        formula = _clipped(formula, task.y.min(), task.y.max())
    return [formula]


def _clipped(formula: Formula, low: float, high: float) -> Formula:
    """Held within a range widened by a quarter each way: a curve fit says little beyond that."""
    builder, margin = Builder(), (high - low) / 4
    digits = 1 - int(np.floor(np.log10(margin)))
    step = builder.apply(
        "max", builder.include(formula), builder.number(round(low - margin, digits))
    )
    step = builder.apply("min", step, builder.number(round(high + margin, digits)))
    return builder.formula(step, formula.names)


def _design(parts: Sequence[Formula], x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), *(part(x) for part in parts)])


def _factors(parts: Sequence[Formula], task: Task, sample: Task) -> Floats:
    """The offset and factors as (terms + 1, outputs): by least squares, or logistic for classes."""
    seen = _design(parts, sample.x)
    centre = np.average(seen, axis=0, weights=sample.weights)
    centre[0] = 0
    unit = np.sqrt(np.average((seen - centre) ** 2, axis=0, weights=sample.weights))
    unit[unit == 0] = 1
    total = task.weights.sum()

    def chunks() -> Iterator[tuple[Floats, Floats, Floats]]:
        for start in range(0, len(task.y), CHUNK):
            rows = task.take(slice(start, start + CHUNK))
            design = seen if task is sample and len(rows.y) == len(seen) else _design(parts, rows.x)
            yield (design - centre) / unit, rows.aims().T, rows.weights / total

    if task.classes:
        shape = len(unit), len(sample.aims())
        factors = _logistic(chunks, np.zeros(shape), 0.1 / len(task.y))
    else:
        gram, moments = np.zeros((len(unit), len(unit))), np.zeros((len(unit), 1))
        for design, aims, weights in chunks():
            gram += design.T * weights @ design
            moments += design.T * weights @ aims
        factors = np.linalg.lstsq(gram, moments, rcond=1e-13)[0]
    factors = factors / unit[:, None]
    factors[0] -= centre @ factors
    return factors


def _logistic(
    chunks: Callable[[], Iterator[tuple[Floats, Floats, Floats]]], factors: Floats, ridge: float
) -> Floats:
    """Newton's method, which halves a step that went uphill."""
    terms, outputs = factors.shape
    step, last = 0 * factors, np.inf
    for _ in range(40):
        slope, curve = ridge * factors, ridge * np.eye(factors.size)
        cost = ridge / 2 * (factors**2).sum()
        for design, aims, weights in chunks():
            chance = probabilities(design @ factors)[:, -outputs:]
            right = chance[aims > 0] if outputs > 1 else np.where(aims > 0, chance, 1 - chance)
            cost -= weights @ np.log(right.ravel() + 1e-300)
            slope += design.T * weights @ (chance - (aims > 0))
            spread = (chance[:, :, None] * design[:, None, :]).reshape(len(design), -1)
            curve -= spread.T * weights @ spread
            for k in range(outputs):
                own = slice(k * terms, (k + 1) * terms)
                curve[own, own] += spread[:, own].T * weights @ design
        if abs(cost - last) < 1e-6:
            break
        if cost < last:
            step, last = -np.linalg.solve(curve, slope.T.ravel()).reshape(outputs, terms).T, cost
            factors = factors + step
        else:
            step /= 2
            factors = factors - step
    return factors


def _minimise_loss(factors: Floats, design: Floats, sample: Task, loss: Loss) -> Floats:
    """Move the factors from least squares to the user's loss, along uncorrelated directions."""
    from scipy.optimize import minimize

    unit = np.abs(design).max(axis=0) + 1e-300
    _, strengths, turns = np.linalg.svd(design / unit, full_matrices=False)
    fitted = design @ factors[:, 0]
    reach = np.linalg.norm(fitted - sample.y) + 1e-300
    strong = strengths > 1e-10 * strengths[0]
    directions = (turns[strong].T / strengths[strong] * reach) / unit[:, None]
    moves = design @ directions
    with np.errstate(all="ignore"):
        found = minimize(
            lambda z: measure(loss, sample, (fitted + moves @ z)[None]), np.zeros(moves.shape[1]),
            method="Powell", options={"maxfev": 5000},
        )  # fmt: skip
    better = found.fun < measure(loss, sample, fitted[None])
    return factors + (directions @ found.x)[:, None] if better else factors


def _free(formula: Formula) -> list[int]:
    """The steps that are fitted constants: neither a guard nor a 1."""
    guards = {step[2] for step in formula.steps if step[0] in ("max", "min")}
    numbers = (i for i, step in enumerate(formula.steps) if step[0] == "number" and step[1] != 1)
    return [i for i in numbers if i not in guards]


def _with(formula: Formula, values: dict[int, float]) -> Formula:
    steps = [
        ("number", float(values[i])) if i in values else s for i, s in enumerate(formula.steps)
    ]
    return dataclasses.replace(formula, steps=tuple(steps))


def _polished(formula: Formula, sample: Task) -> Formula:
    """Tune every constant in float64, for data that a formula may fit exactly."""
    from scipy.optimize import least_squares

    free, rows = _free(formula), sample.take(slice(None, None, len(sample.y) // 1000 + 1))
    if not 0 < len(free) < len(rows.y):
        return formula
    start = np.array([formula.steps[i][1] for i in free])

    def moved(values: Floats) -> Formula:
        return _with(formula, dict(zip(free, values, strict=True)))

    found = least_squares(
        lambda values: np.nan_to_num(moved(values)(rows.x) - rows.y) * rows.weights**0.5, start,
        method="lm", x_scale="jac", max_nfev=10 * (len(free) + 1), xtol=1e-14, ftol=1e-10,
    )  # fmt: skip
    return min(formula, moved(found.x), key=lambda f: measure("squared", sample, f(sample.x)[None]))


def _shortened(formulas: list[Formula], sample: Task, exact: bool) -> list[Formula]:
    """With the fewest digits that move the outputs by under 1% of their error."""
    before = outputs_of(formulas, sample.x)
    error = 0.3 if sample.classes else measure("squared", sample, before)
    allowed = max(0.01 * error, 1e-7 * before.std(), 1e-14 * np.abs(before).max())

    def close(trial: list[Formula]) -> bool:
        return bool(np.sqrt(np.mean((outputs_of(trial, sample.x) - before) ** 2)) <= allowed)

    for i in _free(formulas[0]) if exact else ():
        if close(trial := [_with(formulas[0], {i: 0.0})]):
            formulas = trial
    for digits in 4, 5, 6, 8, 10, 13:
        trial = [
            _with(f, {i: float(f"{f.steps[i][1]:.{digits}g}") for i in _free(f)}) for f in formulas
        ]
        if close(trial):
            return list(map(_tidied, trial))
    return list(map(_tidied, formulas))


def _tidied(formula: Formula) -> Formula:
    """Without what is added as 0 or multiplied by 0 or 1."""
    builder, places = Builder(), list[int]()
    for name, *rest in formula.steps:
        if name not in ("number", "input"):
            rest = [places[read] for read in rest]
        a, b = (builder.steps[rest[0]], builder.steps[rest[1]]) if name in "+-*/" else ((), ())
        if (name in "+-" and b == ("number", 0)) or (name in "*/" and a == ("number", 0)):
            places.append(rest[0])
        elif (name, a) in (("+", ("number", 0)), ("*", ("number", 1))):
            places.append(rest[1])
        else:
            places.append(builder.apply(name, *rest))
    return builder.formula(places[-1], formula.names)
