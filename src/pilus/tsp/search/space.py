"""Tours as a space of the engine. A piece is a path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pilus.engine.dish import UNLIMITED
from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Pieces
from pilus.errors import InputError
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.spaces.permutation import Permutation
from pilus.tsp.data.cities import Cities
from pilus.tsp.data.metric import NONE, Metric, metric_of, tour_length
from pilus.tsp.data.neighbours import WIDTH, Neighbours, no_neighbours
from pilus.tsp.search.local import improve


@dataclass(frozen=True, eq=False)
class Tours(Permutation):
    """Orders of the distinct *sites* at which cities lie, and of the gate of an open path.

    Attributes
    ----------
    near
        The neighbour lists, which are empty until the plan has found them.
    site
        Each of the user's cities' site.
    home
        The city at which a closed tour is shown to start.
    """

    metric: Metric = field(repr=False)
    near: Neighbours = field(repr=False)
    site: Ints = field(repr=False)
    home: int

    @classmethod
    def of(cls, cities: Cities, closed: bool, start: int | None, end: int | None) -> Tours:
        """The closed tours of some cities, or their paths with any fixed ends."""
        keys = _site_keys(cities)
        ends = [None, None] if closed else [start, end]
        for rank, city in enumerate(ends):
            if city is not None:  # an end is a site of its own
                keys[city] = -1 - rank
        _, firsts, site = np.unique(keys, return_index=True, return_inverse=True)
        values = cities.values[np.ix_(firsts, firsts) if cities.metric == "matrix" else firsts]
        first, last = (NONE if city is None else int(site[city]) for city in ends)
        metric = metric_of(cities.metric, values)._replace(start=first, end=last)
        size = len(firsts) + (not closed)
        return cls(size, metric, no_neighbours(size), site, start or 0)

    @property
    def closed(self) -> bool:
        return self.size == self.metric.gate

    def sample(self, stream: Stream, count: int) -> Genes:
        (orders,) = super().sample(stream, count)
        for order in () if self.closed else orders:
            self._pin_ends(order)
        return (orders,)

    def encode(self, genomes: Sequence[Any]) -> Genes:
        orders = np.full((len(genomes), self.size), self.metric.gate, np.int32)
        for order, tour in zip(orders, genomes, strict=True):
            sites = self.site[checked_tour(tour, len(self.site))]
            order[: self.metric.gate] = sites[np.sort(np.unique(sites, return_index=True)[1])]
            if not self.closed:
                self._pin_ends(order)
        return (orders,)

    def decode(self, genes: Genes, row: int) -> Ints:
        """The cities in order. Where the direction is free, the lower number comes first."""
        order, metric = genes[0][row], self.metric
        rank = np.empty(self.size, np.int64)
        rank[order] = np.arange(self.size)
        if self.closed:
            tour = np.argsort(rank[self.site], kind="stable")
            tour = np.roll(tour, -int(np.argmax(tour == self.home)))
            return np.roll(tour[::-1], 1) if tour[1 % len(tour)] > tour[-1] else tour
        path = np.argsort((rank[self.site] - rank[metric.gate]) % self.size, kind="stable")
        backward = path[0] > path[-1]
        if metric.start != NONE or metric.end != NONE:
            backward = self.site[path[-1]] == metric.start or self.site[path[0]] == metric.end
        return path[::-1].copy() if backward else path

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        """Put a path in, and mend the seams by local search. It declines to move a fixed end."""
        before = genes[0][rows]
        changed = super().splice(stream, pieces, which, genes, rows)
        for i in np.flatnonzero(changed):
            order = genes[0][rows[i]]
            if tour_length(self.metric, order) == np.inf:
                order[:], changed[i] = before[i], False
                continue
            new = _new_edges(before[i], order)
            seams = order[new | np.roll(new, -1)]
            stack = np.resize(seams, self.size)
            improve(self.metric, self.near, order, stack, len(seams), UNLIMITED)
        return changed

    def diversity(self, genes: Genes) -> float:
        """The share of edges in which the first and last tours differ."""
        return int(np.count_nonzero(_new_edges(genes[0][0], genes[0][-1]))) / self.size

    def _pin_ends(self, order: Array) -> None:
        """Move the start to the front, and the end and the gate to the back."""
        metric = self.metric
        turn = 2 * (order == metric.gate) + (order == metric.end) - (order == metric.start)
        order[:] = order[np.argsort(turn, kind="stable")]


@dataclass(frozen=True, eq=False)
class Length(Fitness):
    """The length of a tour or path."""

    metric: Metric

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        return _lengths(self.metric, genes[0], rows)


def checked_tour(tour: Any, count: int) -> Ints:
    """A user's tour, which must hold each city once."""
    try:
        return np.array(Permutation(count).encode([tour])[0][0], np.int64)
    except InputError:
        raise InputError(f"the tour must hold each of the {count:,} cities once") from None


def _site_keys(cities: Cities) -> Ints:
    """Keys that are equal for coincident cities, and mostly close for close points.

    Coincident cities would fill each other's neighbour lists. The order is a Z-curve on the ranks
    of the coordinates, which keeps a kernel's reads near one another.
    """
    values, own = cities.values, np.arange(len(cities))
    # Rounding can make it shorter to pass a place twice, and GEO puts its cities 1 km apart.
    if len(cities) <= WIDTH or cities.metric == "GEO":
        return own
    if cities.metric == "matrix":
        twin = (values == 0).argmax(axis=1)
        for city in np.flatnonzero(twin != own):
            if np.array_equal(values[city], values[twin[city]]):
                own[city] = twin[city]
        return own
    keys = np.zeros_like(own)
    for axis, column in enumerate(values.T):
        ranks = np.unique(column, return_inverse=True)[1]
        for bit in range(len(cities).bit_length()):
            keys |= ((ranks >> bit) & 1) << (3 * bit + axis)
    return keys


@kernel
def _lengths(metric: Metric, orders: Array, rows: Ints) -> Floats:
    lengths = np.empty((len(rows), 1))
    for i in range(len(rows)):
        lengths[i, 0] = tour_length(metric, orders[rows[i]])
    return lengths


@kernel
def _new_edges(old: Array, new: Array) -> Flags:
    """For each position of `new`, whether `old` lacks the edge that leads to it."""
    following = np.empty(len(old), np.int32)
    lacking = np.empty(len(old), np.bool_)
    for at in range(len(old)):
        following[old[at - 1]] = old[at]
    for at in range(len(new)):
        lacking[at] = (following[new[at - 1]] != new[at]) & (following[new[at]] != new[at - 1])
    return lacking
