"""Finishing the result of several objectives: its reference point, and fresh scores under noise."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from pilus.api import noise
from pilus.api.result import Result
from pilus.engine.dish import UNLIMITED
from pilus.engine.stops import Stops
from pilus.errors import InputError
from pilus.numerics.arrays import Floats
from pilus.numerics.pareto import fronts, thinned

NOISY_REPEATS = 8


def as_reference(given: Sequence[float] | None, objectives: int | None) -> Floats | None:
    """Check a user's reference point, against the number of objectives where that is known."""
    if given is None:
        return None
    try:
        point = np.array(given, np.float64)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.shape != (objectives or point.size,) or point.size < 2 or not np.isfinite(point).all():
        raise InputError(
            f"reference must be a finite number for each of several objectives, not {given!r}"
        )
    return point


def with_reference(result: Result, given: Floats | None) -> Result:
    """The result with the point that its hypervolume is measured from, if it has a front."""
    if np.ndim(result.fitness) < 2:
        return result
    if given is not None and len(given) != result.front.shape[1]:
        # Only the fitness could tell the number of objectives, and its work must not be lost.
        warnings.warn(
            f"reference has {len(given)} numbers for {result.front.shape[1]} objectives, so the "
            "usual point is taken",
            RuntimeWarning,
            stacklevel=2,
        )
        given = None
    if given is None:
        signs = result.search.fitness.signs
        scores = np.ma.masked_invalid(result.front * signs)
        worst, span = scores.max(axis=0).filled(0), scores.ptp(axis=0).filled(0)
        given = (worst + np.where(span > 0, 0.1 * span, 1.0)) * signs
    return dataclasses.replace(result, reference=given)


def confirm(result: Result, stops: Stops) -> noise.Confirmation:
    """As `noise.confirm`. For a front, score a spread of the best members afresh."""
    if np.ndim(result.fitness) < 2:
        return (yield from noise.confirm(result, stops))
    state, search = result.state, result.search
    spare = noise.reserve(min(stops.max_evaluations or UNLIMITED, 5 * result.evaluations // 4 + 1))
    field = state.dishes[0].members
    field = field.take(np.flatnonzero(~field.changed & (field.violation < np.inf)))
    if not len(field):
        field = state.best().members or field
    rows = np.flatnonzero(fronts(field.scores, field.violation) == 0)
    rows = rows[thinned(field.scores[rows], max(1, spare // NOISY_REPEATS))]
    values = yield (
        field.genes,
        rows.repeat(spare // len(rows)),
        (state.seed, state.search + 1, 0, 0),
    )
    objectives = field.scores.shape[1]
    failed = np.asarray(np.isnan(values).any(axis=1))
    fresh = np.ma.masked_invalid(np.where(failed[:, None], np.nan, values[:, :objectives]))
    signs = search.fitness.signs
    if not failed.all():
        scores = (fresh.reshape(len(rows), -1, objectives).mean(axis=1) * signs).filled(np.inf)
    else:
        scores = field.scores[rows]
    kept = np.flatnonzero(fronts(scores, field.violation[rows]) == 0)
    kept = kept[scores[kept, 0].argsort(kind="stable")]
    return dataclasses.replace(
        result,
        best=[search.space.decode(field.genes, row) for row in rows[kept].tolist()],
        fitness=scores[kept] * signs,
        violation=float(field.violation[rows[0]]),
        evaluations=result.evaluations + len(values),
        failures=result.failures + int(failed.sum()),
    )


def confirmed(result: Result, stops: Stops, score: Callable[..., Floats]) -> Result:
    """Run `confirm` to its end."""
    confirmation = confirm(result, stops)
    try:
        request = next(confirmation)
        while True:
            request = confirmation.send(score(*request))
    except StopIteration as done:
        return cast(Result, done.value)
