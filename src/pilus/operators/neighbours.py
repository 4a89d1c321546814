"""Genomes near the best so far, for any space: what idle workers try, and what models sift."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population, join, rows_of
from pilus.engine.protocols import Space
from pilus.numerics.arrays import Array, Ints, Stream
from pilus.numerics.streams import generator
from pilus.spaces.features import features
from pilus.spaces.permutation import Permutation
from pilus.spaces.subset import Subset
from pilus.spaces.vectors import Rows, Vector

PARENTS = 8
ROUNDS = 8
ROUNDING = 0.01
"""The share of its range by which a told gene may differ from the one that was asked for."""


@dataclass(frozen=True)
class Neighbours:
    """Proposes mutants of the best genomes, which no step has to wait for."""

    def propose(self, dish: Dish, count: int, pending: Genes) -> Genes:
        space, rng = dish.space, generator(dish.stream)
        known = [dish.members, *dish.arrivals, dish.best.members]
        pool = Population.joined([part for part in known if part is not None])
        pool = pool.take(np.flatnonzero(~pool.changed))
        found = space.sample(dish.stream, 0)
        tried = dish.trials.scored()
        for attempt in range(ROUNDS):
            if len(pool) < PARENTS or attempt >= ROUNDS // 2:
                genes = space.sample(dish.stream, 4 * count)
            else:
                most = PARENTS if pool.scores.shape[1] == 1 else len(pool) // 2
                best = np.argsort(pool.key(), kind="stable")[:most]
                parents = best[(most * rng.random(4 * count) ** 2).astype(np.int64)]
                genes = mutants(dish.stream, space, rows_of(pool.genes, parents))
            if isinstance(space, Rows) and not dish.fitness.noisy:
                seen = [found, *([pending] if pending else []), *([tried.genes] if tried else [])]
                genes = rows_of(genes, unseen(space, genes[0], join(seen)[0]))
            found = join([found, tuple(array[: count - len(found[0])] for array in genes)])
            if len(found[0]) == count:
                break
        return found


@dataclass(frozen=True)
class Exchange:
    """The mutation of subsets: each child gives up one item for another."""

    def __call__(self, dish: Dish) -> None:
        mutants(dish.stream, dish.space, dish.brood.genes)
        dish.brood.changed.fill(True)


def mutants(stream: Stream, space: Space, parents: Genes) -> Genes:
    """Change a few genes of each parent, in place."""
    rng, count = generator(stream), len(parents[0])
    rows = np.arange(count)
    if isinstance(space, Vector):
        return (perturbed(stream, space, parents[0], parents[0].std(axis=0)),)
    if isinstance(space, Permutation):
        split = space.k % space.size if isinstance(space, Subset) else 0
        one, other = (
            rng.integers(split or space.size, size=count),
            rng.integers(split, space.size, count),
        )
        (genes,) = parents
        genes[rows, one], genes[rows, other] = genes[rows, other], genes[rows, one]
        return parents
    pieces = space.cut(stream, space.sample(stream, count), rows, np.ones(count, np.int64), -1)
    space.splice(stream, pieces, rows, parents, rows)
    return parents


def perturbed(stream: Stream, space: Vector, parents: Array, spread: Array) -> Array:
    """Copies in which some genes have moved, by from a fiftieth of `spread` to all of it."""
    rng, (count, size) = generator(stream), parents.shape
    share = np.where(space.nominal.all(), 0.0, rng.random((count, 1)))
    moved = rng.random(parents.shape) < np.where(space.nominal, 0.5 / size, share)
    moved[np.arange(count), rng.integers(size, size=count)] = True
    steps = spread * 50.0 ** -rng.random((count, 1)) * rng.standard_normal(parents.shape)
    steps = np.where(space.discrete, np.rint(steps + np.copysign(0.4, steps)), steps)
    genes = np.where(space.nominal, space.sample(stream, count)[0], parents + steps)
    return np.where(moved, genes, parents).clip(space.low, space.high).astype(parents.dtype)


def unseen(space: Rows, genes: Array, known: Array) -> Ints:
    """The rows whose genome is neither known nor in an earlier row."""
    both = np.ascontiguousarray(space.canonical(np.concatenate([known, genes])) + 0)
    keys = both.view(f"V{both.itemsize * both.shape[1]}").ravel().tolist()
    firsts = dict(zip(keys[::-1], range(len(keys) - 1, -1, -1), strict=True))
    rows = np.sort(np.fromiter(firsts.values(), np.int64)) - len(known)
    return rows[rows >= 0]


def nearest(space: Space, genome: Genes, genes: Genes) -> int | None:
    """The row of `genes` that a genome is, but for rounding on its way through a lab."""
    if same := _equal_rows(genome, genes):
        return same[0]
    if not isinstance(space, Rows):
        return None
    places = features(space, np.concatenate([genome[0], genes[0]])).places
    slack = np.where(space.discrete, 0.0, ROUNDING) if isinstance(space, Vector) else 0.0
    gaps = np.abs(places[1:] - places[0])
    fits = np.flatnonzero((gaps <= slack).all(axis=1))
    return int(fits[gaps[fits].sum(axis=1).argmin()]) if len(fits) else None


def _equal_rows(genome: Genes, genes: Genes) -> list[int]:
    """The rows that equal a genome, even if a user's space encodes it as another type."""
    same = np.ones(len(genes[0]), np.bool_)
    for one, many in zip(genome, genes, strict=True):
        if one.dtype == object:
            same &= [repr(item) == repr(one[0]) for item in many]
        else:
            same &= (many == one).reshape(len(many), -1).all(axis=1)
    return np.flatnonzero(same).tolist()
