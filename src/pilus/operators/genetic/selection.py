"""Selection: from a ranking key, lowest best, to the indices of parents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.storage.describe import stored_as
from pilus.errors import check_count
from pilus.numerics.arrays import Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import halves, reserve, weighted, word


class Selection(Protocol):
    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        """Draw `count` parents, in random order."""


@stored_as("Tournament")
@dataclass(frozen=True)
class Tournament:
    """Selection in which each parent is the best of a few members that are drawn at random.

    Parameters
    ----------
    size
        The entrants of each tournament. More make the selection stronger.
    """

    size: int = 2

    def __post_init__(self) -> None:
        check_count("the tournament's size", self.size)

    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        parents = np.empty(count, np.int64)
        _tournament(stream, key, self.size, parents)
        return parents


@stored_as("Roulette")
@dataclass(frozen=True)
class Roulette:
    """Selection with chances in proportion to how much better each member is than the worst.

    That also works for negative values and for minimising.

    With `raw`, in proportion to max(fitness, 0) of a maximised fitness, as in PETRI's paper.
    Where no fitness is positive, and so for most minimised ones, the lead is used after all.

    Parameters
    ----------
    raw
        Whether the shares follow the fitness itself.
    """

    raw: bool = False

    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        return roulette(stream, key, count, self.raw)


@stored_as("Rank")
@dataclass(frozen=True)
class Rank:
    """Linear ranking: rank i of n, from 1, has probability 2 (n - i + 1) / (n (n + 1))."""

    def choose(self, stream: Stream, key: Floats, count: int) -> Ints:
        ordered = np.sort(key)
        ranks = (ordered.searchsorted(key, "left") + ordered.searchsorted(key, "right") - 1) / 2
        return weighted(stream, len(key) - ranks, count)


@dataclass(frozen=True)
class Select:
    """The step that makes the brood: copies of `count` parents, by default one a member."""

    selection: Selection
    count: int | None = None

    def __call__(self, dish: Dish) -> None:
        key = dish.members.key()
        dish.breed(self.selection.choose(dish.stream, key, self.count or len(key)))


@kernel(allocates=False)
def _tournament(stream: Stream, key: Floats, size: int, parents: Ints) -> None:
    count = len(parents)
    origin = reserve(stream, count)
    for i in range(count):
        one, other = halves(word(origin, i), len(key), len(key))
        parents[i] = other if key[other] < key[one] and size > 1 else one
    for _ in range(size - 2):
        origin = reserve(stream, count)
        for i in range(count):
            one, other = np.uint64(parents[i]), halves(word(origin, i), len(key), 1)[0]
            parents[i] = other if key[other] < key[one] else one


@kernel
def roulette(stream: Stream, key: Floats, count: int, raw: bool) -> Ints:
    """The draws of `Roulette`."""
    best, worst = np.inf, -np.inf
    for i in range(len(key)):
        best = key[i] if key[i] < best else best
        worst = key[i] if worst < key[i] < np.inf else worst
    base = 0.0 if raw and best < 0.0 else worst
    weights = np.empty(len(key))
    if best == -np.inf or best >= base:
        for i in range(len(key)):
            weights[i] = key[i] == best
    else:
        # Halves keep a difference finite, and the scale keeps the sum so.
        span = 0.5 * base - 0.5 * best
        for i in range(len(key)):
            weights[i] = max(0.5 * base - 0.5 * key[i], 0.0) / span
    return weighted(stream, weights, count)
