"""Classifiers: penalised logistic regression on a list of terms, and the choice among lists."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pilus.gp.data.losses import probabilities, surprise
from pilus.gp.data.observations import Observations
from pilus.gp.formula import algebra
from pilus.gp.formula.formula import Formula
from pilus.gp.sums.finishing import design_of, shortened
from pilus.numerics.arrays import Floats

LOGISTIC_ROWS, JUDGED_ROWS = 2**16, 2**12
_RIDGES = 30.0, 8.0, 2.0, 0.5, 0.12, 0.03, 0.004
_NEWTON, _LARGEST = 150, 1000
"""The most factors for Newton's method, and for the estimate of the left-out loss."""


class Logistic(NamedTuple):
    """Terms with their ridge, and the log loss that they are expected to have on new rows."""

    terms: list[algebra.Sum]
    ridge: float
    loss: float
    strengths: Floats


def judged(terms: list[algebra.Sum], rows: Observations) -> Logistic:
    """With the ridge that is best for rows left out one at a time."""
    design, best = _standard(terms, rows)[0], None
    for ridge, factors in zip(_RIDGES, _fitted(design, rows, _RIDGES), strict=True):
        loss = _left_out(design, factors, rows, ridge)
        if best and loss > best.loss:
            break
        best = Logistic(terms, ridge, loss, np.abs(factors[1:]).sum(axis=1))
    assert best
    return best


def logits(chosen: Logistic, observed: Observations, sample: Observations) -> list[Formula]:
    """The log odds of each class against the first. Of two classes, only the second's."""
    rows = observed if observed is sample else observed.sample(LOGISTIC_ROWS)
    design, turn = _standard(chosen.terms, rows)
    factors = turn @ next(_fitted(design, rows, [chosen.ridge]))
    factors = factors - factors[:, :1] if factors.shape[1] > 1 else factors
    sums = (algebra.combine(chosen.terms, each[1:], each[0]) for each in factors.T.tolist())
    return shortened([algebra.written(each, observed.names) for each in sums], sample, False)


def _standard(terms: Sequence[algebra.Sum], rows: Observations) -> tuple[Floats, Floats]:
    """A column of ones and the standardised terms; and the matrix that made them so."""
    design = design_of([algebra.written(term, rows.names) for term in terms], rows.x)
    centre = np.average(design, axis=0, weights=rows.weights)
    centre[0] = 0
    unit = np.sqrt(np.average((design - centre) ** 2, axis=0, weights=rows.weights))
    turn = np.diag(1 / np.where(unit > 1e-12 * np.abs(centre), unit, np.inf))
    turn[0] -= centre @ turn
    return design @ turn, turn


def _fitted(design: Floats, rows: Observations, ridges: Sequence[float]) -> Iterator[Floats]:
    """The factors as (columns, outputs) for each ridge, each starting from those before."""
    from sklearn.linear_model import LogisticRegression

    present, inputs = np.unique(rows.y).astype(int), design * (np.arange(design.shape[1]) > 0)
    small = design.shape[1] * (len(present) if len(present) > 2 else 1) <= _NEWTON
    model = LogisticRegression(solver="newton-cholesky" if small else "lbfgs", warm_start=True)
    for ridge in ridges:
        with warnings.catch_warnings(action="ignore"):  # a fit that has not converged will do
            model.set_params(C=1 / ridge).fit(inputs, rows.y, rows.weights / rows.weights.mean())
        found = np.vstack([model.intercept_, model.coef_.T[1:]])
        factors = np.zeros((design.shape[1], len(rows.classes)))
        factors[0] = -30  # for a class with no training row
        factors[:, present] = found if len(present) > 2 else found * [-0.5, 0.5]
        yield found if len(rows.classes) == 2 else factors


def _left_out(design: Floats, factors: Floats, rows: Observations, ridge: float) -> float:
    """The log loss with each row left out by one Newton step (Rad and Maleki 2020)."""
    scores, (columns, outputs) = design @ factors, factors.shape
    chances, weights = probabilities(scores), rows.weights / rows.weights.mean()
    if factors.size > _LARGEST:  # Akaike's estimate
        return surprise(chances, rows) + factors.size / len(design) / (1 + ridge / 8)
    chances = chances[:, -outputs:]
    slopes = (chances - (rows.aims().T > 0)) * weights[:, None]
    curves = chances[:, :, None] * (np.eye(outputs) - chances[:, None]) * weights[:, None, None]
    pulled = (chances[:, :, None] * design[:, None]).reshape(len(design), -1)
    hessian = -(pulled.T * weights @ pulled)
    for k in range(outputs):
        own = slice(k * columns, (k + 1) * columns)
        hessian[own, own] += pulled[:, own].T * weights @ design
    hessian += np.diag(np.tile(np.where(np.arange(columns), ridge, 1e-6), outputs))
    inverse = np.linalg.inv(hessian).reshape(outputs, columns, outputs, columns)
    spread = np.einsum("nalq,nq->nal", np.tensordot(design, inverse, (1, 1)), design)
    moves = spread @ np.linalg.solve(np.eye(outputs) - curves @ spread, slopes[:, :, None])
    return surprise(probabilities(scores + moves[:, :, 0]), rows)
