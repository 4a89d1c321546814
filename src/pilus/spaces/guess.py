"""A guess of the answer, and the part of a space that lies about it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from pilus.engine.protocols import Space
from pilus.errors import InputError
from pilus.numerics.arrays import Floats
from pilus.spaces.mixed import Mixed
from pilus.spaces.vectors import Guess, Vector

V = TypeVar("V", bound=Vector)
OWN_SHARE = 0.25
RANGE_SHARE = 0.2
TELLING_SHARE = 0.005
"""Bounds tell the genes' scale if the usual step is at least this share of the range."""


def with_guess(space: V, origin: Floats | None, sigma: Any = None) -> V:
    """A copy of the space that knows where to start, and how far to step in each gene.

    Unless `sigma` says otherwise, a step is a quarter of the gene's own size, or of 1 if that is 0.
    Without an origin it is the middle of the bounds, 1 inside a single bound, or 0.
    """
    low, high = space.low, space.high
    given = origin is not None
    if origin is None:
        with np.errstate(invalid="ignore"):
            middle = 0.5 * low + 0.5 * high
        origin = np.where(np.isfinite(middle), middle, np.clip(0.0, low + 1, high - 1))
        origin = np.where(space.discrete, np.floor(origin), origin)
    lengths = space.gene_lengths(origin)
    if sigma is None:
        own = np.abs(space.gene_values(origin) / lengths)
        steps = OWN_SHARE * np.where(own > 0, own, 1.0) if given else np.ones(space.size)
        steps = np.where(given | np.isinf(high - low), steps, np.inf)
        steps = _evened(space, np.minimum(steps, RANGE_SHARE * (high - low)))
    else:
        steps = np.minimum(_as_steps(space, sigma) / lengths, high - low)
    steps = np.where(space.discrete, np.maximum(steps, 1.0), steps)
    return from_place(space, origin, steps)


def from_place(space: V, origin: Floats, steps: Floats) -> V:
    """A copy of the space with a guess, which is given in genes."""
    guessed = copy.copy(space)
    vars(guessed).update(guess=Guess(origin.astype(np.float64), steps))
    return guessed


def window(space: V, centre: Floats, radius: Floats) -> V:
    """A copy of the space whose ordered genes are searched only within a radius of a genome."""
    radius = np.where(space.discrete, np.ceil(radius), radius)
    radius = np.where(space.nominal, np.inf, radius)
    low, high = np.maximum(space.low, centre - radius), np.minimum(space.high, centre + radius)
    narrowed = copy.copy(space)
    narrowed.set_bounds(low, high, space.discrete, space.nominal)
    return narrowed


def is_open(space: Space) -> bool:
    """Whether a gene lacks a bound."""
    return isinstance(space, Vector) and bool(np.isinf(space.high - space.low).any())


def _evened(space: Vector, steps: Floats) -> Floats:
    """Raise the steps of genes that may have either sign, and only happen to be guessed near 0."""
    width = space.high - space.low
    plain = space.gene_values(np.zeros(space.size)) == 0  # and not on a log scale
    signed = (space.low < 0) & (space.high > 0) & (width < np.inf) & plain
    if not signed.any() or (usual := np.median(steps[signed] / width[signed])) < TELLING_SHARE:
        return steps
    return np.where(signed, np.maximum(steps, usual * width), steps)


def _as_steps(space: Vector, sigma: Any) -> Floats:
    try:
        if isinstance(sigma, Mapping) and isinstance(space, Mixed):
            if unknown := sigma.keys() - space.parts.keys():
                raise InputError(f"sigma names {sorted(unknown)}, which the space lacks")
            if lacking := [name for name in space.parts if name not in sigma]:
                raise InputError(f"sigma needs an entry for {lacking}")
            sigma = np.concatenate([np.full(p.size, sigma[n]) for n, p in space.parts.items()])
        steps = np.full(space.size, np.asarray(sigma, np.float64))
    except InputError:
        raise
    except (TypeError, ValueError):
        steps = np.zeros(1)
    if not (np.isfinite(steps) & (steps > 0)).all():
        raise InputError(f"sigma must be a number above 0, or one for each gene; not {sigma!r:.99}")
    return steps
