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
from pilus.tsp.data.metric import DIRECTED, NOISE, Metric, tour_length
from pilus.tsp.data.neighbours import Graph, Neighbours, no_neighbours
from pilus.tsp.data.sites import sites_of
from pilus.tsp.search.local import improve
from pilus.tsp.search.walk import keep_ties


@dataclass(frozen=True, eq=False)
class Tours(Permutation):
    """Cyclic orders of some sites. An order that parts two tied sites is read as if it did not.

    Attributes
    ----------
    near
        The neighbour lists, which are empty until the plan has found them.
    """

    metric: Metric = field(repr=False)
    near: Neighbours = field(repr=False)

    @property
    def graph(self) -> Graph:
        return Graph(self.metric, self.near)

    def proven(self, length: float) -> bool:
        """Whether no tour can be shorter than some length."""
        return self.size < 4 or length <= self.metric.offset * (1 + NOISE * self.size)

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        """Put a path in, and mend the seams by local search."""
        before = genes[0][rows]
        changed = super().splice(stream, pieces, which, genes, rows)
        for i in np.flatnonzero(changed):
            self.mend(before[i], genes[0][rows[i]])
        return changed

    def mend(self, before: Array, order: Array) -> None:
        """Restore an order's ties, and search from the edges that it did not have before."""
        keep_ties(self.metric, order)
        new = _new_edges(before, order)
        seams = order[new | np.roll(new, -1)]
        improve(self.graph, order, np.resize(seams, self.size), len(seams), 1, UNLIMITED)

    def diversity(self, genes: Genes) -> float:
        """The share of edges in which the first and last tours differ."""
        return int(np.count_nonzero(_new_edges(genes[0][0], genes[0][-1]))) / self.size


@dataclass(frozen=True, eq=False)
class Routes(Tours):
    """The tours of the sites that stand for the user's cities.

    Attributes
    ----------
    site, depth
        See `Sites`.
    closed, start, end
        The kind of route. A closed one is shown from its start.
    """

    site: Ints = field(repr=False)
    depth: Ints = field(repr=False)
    closed: bool
    start: int | None
    end: int | None

    @classmethod
    def of(cls, cities: Cities, closed: bool, start: int | None, end: int | None) -> Routes:
        """The closed tours of some cities, or their paths with any fixed ends."""
        size, metric, site, depth = sites_of(cities, closed, start, end)
        return cls(size, metric, no_neighbours(0), site, depth, closed, start, end)

    def encode(self, genomes: Sequence[Any]) -> Genes:
        orders = np.empty((len(genomes), self.size), np.int32)
        count = len(self.site) - (not self.closed)
        # The inner cities of a chain follow its ends.
        ends = (self.depth == 0) | (np.bincount(self.site)[self.site] == 1)
        for order, tour in zip(orders, genomes, strict=True):
            cities = np.append(checked_tour(tour, count), np.arange(count, len(self.site)))
            sites = self.site[cities[ends[cities]]]
            sites = sites[np.sort(np.unique(sites, return_index=True)[1])]
            order[:] = np.c_[sites, sites + 1].ravel() if self.metric.kind == DIRECTED else sites
            keep_ties(self.metric, order)
        return (orders,)

    def decode(self, genes: Genes, row: int) -> Ints:
        """The cities in order. Where the direction is free, the lower number comes first."""
        order, metric = genes[0][row].copy(), self.metric
        keep_ties(metric, order)
        one_way = metric.kind == DIRECTED
        order = order[::-1] if one_way and order[0] & 1 else order
        rank = np.empty(self.size, np.int64)
        rank[order] = np.arange(self.size)
        depth = self.depth
        if len(metric.partner):
            depth = np.where(rank[metric.partner[self.site]] > rank[self.site], depth, -depth)
        tour = np.lexsort((depth, rank[self.site]))
        home = (self.start or 0) if self.closed else len(tour) - 1
        tour = np.roll(tour, -int(np.argmax(tour == home)))
        backward = tour[1 % len(tour)] > tour[-1]
        if not self.closed and (self.start is not None or self.end is not None):
            backward = tour[-1] == self.start or tour[1] == self.end
        tour = np.roll(tour[::-1], 1) if backward and not one_way else tour
        return tour if self.closed else tour[1:]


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


@kernel
def _lengths(metric: Metric, orders: Array, rows: Ints) -> Floats:
    lengths = np.empty((len(rows), 1))
    for i in range(len(rows)):
        order = orders[rows[i]].copy()
        keep_ties(metric, order)
        lengths[i, 0] = tour_length(metric, order)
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
