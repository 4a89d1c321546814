"""What a problem can give to others, and which gifts a recipient should try first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeGuard, TypeVar

import numpy as np

from pilus.engine.population import Genes, join
from pilus.engine.protocols import Memory, Space
from pilus.numerics.arrays import Floats, Ints
from pilus.spaces.features import features
from pilus.spaces.guess import window
from pilus.spaces.vectors import Rows, Vector

POOL = 32
"""The most donors that one recipient is offered."""
SPREAD = 0.3
"""Donors are tried until each other one is this near to a tried one, as a share of the farthest."""
MOST_SPREAD = 6
GUESS_REACH = 2.5
S = TypeVar("S", bound=Space)


class Donors:
    """The problems that have something to give.

    A gift holds a problem's number under "donor", the "version" of its best genome, its "genes",
    and what it has "learned" (see `lesson_of`), or None.
    """

    def __init__(self, space: Space, gifts: Sequence[Memory], coordinates: Floats | None) -> None:
        self.space, self.gifts, self.coordinates = space, gifts, coordinates
        self.numbers: Ints = np.array([gift["donor"] for gift in gifts], np.int64)

    def offer(self, recipient: int, tried: dict[int, int]) -> Memory:
        """The gifts that a recipient has not tried, and how many of the first it should try.

        With coordinates those are its nearest neighbours' and their trend. Without, they are the
        latest donors' that lie far apart, so that each cluster of problems is among them.
        """
        if self.coordinates is None:
            order = np.arange(len(self.gifts))[::-1]
        else:
            offsets = self.coordinates[self.numbers] - self.coordinates[recipient]
            order = np.argsort((offsets**2).sum(axis=1), kind="stable")
        near = (self.gifts[place] for place in order[: 2 * POOL])
        pool = [gift for gift in near if gift["donor"] != recipient][:POOL]
        gifts = [gift for gift in pool if tried.get(gift["donor"]) != gift["version"]]
        if not gifts:
            return {"gifts": []}
        apart = distances(self.space, join([gift["genes"] for gift in gifts]))
        gifts, first = _taught(gifts, apart), _spread(apart)
        if self.coordinates is not None and len(gifts) > 2:
            first = list(dict.fromkeys([0, 1, *first[:3]]))
        trend = self._trend(recipient, pool)
        return {"gifts": gifts, "apart": apart, "first": first, "trend": trend}

    def _trend(self, recipient: int, pool: list[Memory]) -> Genes | None:
        """The genome that a linear fit over the nearest problems expects at the recipient."""
        space, places = self.space, self.coordinates
        if places is None or not all_real(space):
            return None
        pool = pool[: 2 * places.shape[1] + 3]
        if len(pool) < places.shape[1] + 1:
            return None
        offsets = places[[gift["donor"] for gift in pool]] - places[recipient]
        lengths = np.sqrt((offsets**2).sum(axis=1, keepdims=True))
        weights = 1 / (lengths + 0.1 * lengths.mean() + 1e-300)
        design = np.column_stack([np.ones(len(pool)), offsets])
        (genes,) = join([gift["genes"] for gift in pool])
        expected = np.linalg.lstsq(design * weights, genes * weights, 1e-6)[0][:1]
        return (np.clip(expected, space.low, space.high),)


def distances(space: Space, genes: Genes) -> Floats:
    """Between each two genomes: the root mean square of their genes' differences.

    An ordered gene counts as a share of its usual range, and any other as 1 if it differs.
    """
    if not isinstance(space, Rows):
        rows = genes[0].reshape(len(genes[0]), -1)
        return np.asarray(np.sqrt((rows[:, None] != rows).mean(axis=2, dtype=float)))
    points = features(usual_part(space), genes[0])
    return np.sqrt([points.mean_squares(row) for row in range(len(genes[0]))])


def all_real(space: Space) -> TypeGuard[Vector]:
    """Whether every gene is a real number."""
    return isinstance(space, Vector) and space.continuous


def all_discrete(space: Space) -> bool:
    """Whether every gene is a bit, a whole number or a choice."""
    return isinstance(space, Vector) and bool(space.discrete.all())


def usual_part(space: S) -> S:
    """The space; or with a guess, the part within a few first steps of it."""
    if isinstance(space, Vector) and space.guess:
        return window(space, space.guess.origin, GUESS_REACH * space.guess.sigma)
    return space


def _taught(gifts: list[Memory], apart: Floats) -> list[Memory]:
    """The gifts. One from a problem that learned nothing has its neighbour's lesson."""
    if not (teachers := [place for place, gift in enumerate(gifts) if gift["learned"]]):
        return gifts
    nearest = (gifts[teachers[place]] for place in apart[:, teachers].argmin(axis=1))
    pairs = zip(gifts, nearest, strict=True)
    return [gift | {"learned": gift["learned"] or near["learned"]} for gift, near in pairs]


def _spread(apart: Floats) -> list[int]:
    """The most central genome, and then each time the one farthest from those before it."""
    chosen = [int(apart.sum(axis=1).argmin())]
    nearest = apart[chosen[0]]
    while len(chosen) < MOST_SPREAD and nearest.max() > SPREAD * apart.max():
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, apart[chosen[-1]])
    return chosen
