"""From the terms that a search found to formulas: final factors in float64, and short constants."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from pilus.gp.data.losses import Loss, measure, scores
from pilus.gp.data.observations import Observations
from pilus.gp.formula import algebra
from pilus.gp.formula.formula import Builder, Formula
from pilus.numerics.arrays import Floats

CHUNK = 2**15
_EXACT = 1e-4
"""An error below this share of the variance may be no more than float32's rounding."""


def outputs_of(formulas: Sequence[Formula], x: Floats) -> Floats:
    return np.array([formula(x) for formula in formulas])


def finish(
    terms: list[algebra.Sum],
    observed: Observations,
    sample: Observations,
    loss: Loss,
    polish: bool,
) -> list[Formula]:
    """A regression's formula. Factors are fitted to `observed`, and all else to `sample`."""
    parts = [algebra.written(term, observed.names) for term in terms]
    factors = _least_squares(parts, observed, sample)
    if loss != "squared" and polish:
        factors = _minimise_loss(factors, design_of(parts, sample.x), sample, loss)
    whole = algebra.combine(terms, factors[1:].tolist(), factors.item(0))
    formulas = [algebra.written(whole, observed.names)]
    outputs = outputs_of(formulas, sample.x)
    if scores(sample, outputs)["r2"] > 1 - _EXACT:
        polish = polish and loss == "squared"
        return shortened([_polished(formulas[0], sample)] if polish else formulas, sample, polish)
    return shortened(formulas, sample, False)


def clipped(formula: Formula, low: float, high: float) -> Formula:
    """Held within a range widened by a quarter each way: a curve fit says little beyond that."""
    builder, margin = Builder(), (high - low) / 4 or 1.0
    digits = 1 - int(np.floor(np.log10(margin)))
    step = builder.apply(
        "max", builder.include(formula), builder.number(round(low - margin, digits))
    )
    step = builder.apply("min", step, builder.number(round(high + margin, digits)))
    return builder.formula(step, formula.names)


def design_of(parts: Sequence[Formula], x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), *(part(x) for part in parts)])


def _whitening(design: Floats, weights: Floats) -> Floats:
    """The matrix that turns a design's columns into uncorrelated ones of mean square 1."""
    centre = np.average(design, axis=0, weights=weights)
    centre[0] = 0
    unit = np.sqrt(np.average((design - centre) ** 2, axis=0, weights=weights))
    scaling = np.diag(1 / np.where(unit > 0, unit, np.inf))
    scaling[0] -= centre @ scaling
    scaled = design @ scaling
    strengths, turns = np.linalg.eigh(scaled.T * weights @ scaled / weights.sum())
    strong = strengths > 1e-12 * strengths[-1]
    return np.asarray(scaling @ turns[:, strong] / np.sqrt(strengths[strong]))


def _least_squares(
    parts: Sequence[Formula], observed: Observations, sample: Observations
) -> Floats:
    """The offset, then each part's factor."""
    turn = _whitening(design_of(parts, sample.x), sample.weights)
    gram, moments = np.zeros((turn.shape[1], turn.shape[1])), np.zeros(turn.shape[1])
    for start in range(0, len(observed.y), CHUNK):
        rows = observed.take(slice(start, start + CHUNK))
        design = design_of(parts, rows.x) @ turn
        gram += design.T * rows.weights @ design
        moments += design.T * rows.weights @ rows.y
    return np.asarray(turn @ np.linalg.lstsq(gram, moments)[0])


def _minimise_loss(factors: Floats, design: Floats, sample: Observations, loss: Loss) -> Floats:
    """Move the factors from least squares to the user's loss, along uncorrelated directions."""
    from scipy.optimize import minimize

    fitted = design @ factors
    reach = measure("squared", sample, fitted[None])
    directions = _whitening(design, sample.weights) * reach
    moves = design @ directions
    with np.errstate(all="ignore"):
        found = minimize(
            lambda z: measure(loss, sample, (fitted + moves @ z)[None]), np.zeros(moves.shape[1]),
            method="Powell", options={"maxfev": 5000},
        )  # fmt: skip
    better = found.fun < measure(loss, sample, fitted[None])
    return factors + directions @ found.x if better else factors


def _free(formula: Formula) -> list[int]:
    """The steps that are fitted constants: any but a 1."""
    return [i for i, step in enumerate(formula.steps) if step[0] == "number" and step[1] != 1]


def _with(formula: Formula, values: dict[int, float]) -> Formula:
    steps = [
        ("number", float(values[i])) if i in values else s for i, s in enumerate(formula.steps)
    ]
    return dataclasses.replace(formula, steps=tuple(steps))


def _polished(formula: Formula, sample: Observations) -> Formula:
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
    after, before = (
        measure("squared", sample, f(sample.x)[None]) for f in (moved(found.x), formula)
    )
    return moved(found.x) if after < 0.9 * before else formula


def shortened(formulas: list[Formula], sample: Observations, exact: bool) -> list[Formula]:
    """With the fewest digits that move the outputs by under 1% of their error."""
    before = outputs_of(formulas, sample.x)
    error = 3.0 if sample.classes else measure("squared", sample, before)
    allowed = max(0.01 * error, 1e-7 * before.std(), 1e-14 * np.abs(before).max())

    def close(trial: list[Formula]) -> bool:
        return bool(np.sqrt(np.mean((outputs_of(trial, sample.x) - before) ** 2)) <= allowed)

    for i in _free(formulas[0]) if exact else ():
        if close(trial := [_with(formulas[0], {i: 0.0})]):
            formulas = trial
    for digits in 3, 4, 5, 6, 8, 10, 13:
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
