"""The sites that the search orders, and how they stand for the user's cities."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.tsp.data.assignment import reduce
from pilus.tsp.data.cities import Cities
from pilus.tsp.data.metric import DIRECTED, MATRIX, NONE, Metric, distances, metric_of

FEW = 12
CROWD = 4
SAMPLED_ROWS = 200


class Sites(NamedTuple):
    """Coincident cities are one site, and a chain of fixed edges is two sites that are tied.

    An open path has the gate as one more city, the last, with a fixed edge to any fixed end.

    Attributes
    ----------
    site
        Each city's site. The inner cities of a chain belong to the site of its first city, and so
        does its last in a one-way problem.
    depth
        Each city's place in its chain, from 0.
    """

    size: int
    metric: Metric
    site: Ints
    depth: Ints


def sites_of(cities: Cities, closed: bool, start: int | None, end: int | None) -> Sites:
    """The sites for closed tours, or for paths with any fixed ends."""
    gate = len(cities)
    ends = [] if closed else [(gate, start), (end, gate)]
    fixed = [*cities.fixed, *((a, b) for a, b in ends if a is not None and b is not None)]
    chains = _chains(cities, fixed, gate + (not closed))
    keys, apart = _keys(cities, closed)
    depth, inner = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.bool_)
    for chain in chains:
        apart[chain], depth[chain] = True, range(len(chain))
        inner[chain[1 : None if cities.one_way else -1]] = True
    order = np.argsort(2 * keys + apart, kind="stable")
    order = order[~inner[order]]
    fresh = apart[order] | (np.diff(keys[order], prepend=-1) != 0)
    firsts, site = order[fresh], np.empty(len(keys), np.int64)
    site[order] = fresh.cumsum() - 1
    for chain in chains:
        site[np.array(chain)[inner[chain]]] = site[chain[0]]
    size = len(firsts)
    if cities.one_way:
        lasts = firsts.copy()
        lasts[[site[chain[0]] for chain in chains]] = [chain[-1] for chain in chains]
        metric, size, site = _one_way(cities.values, firsts, lasts), 2 * size, 2 * site
    else:
        metric = _two_way(cities, firsts[firsts < gate])
        if chains:
            partner = np.full(size, NONE, np.int32)
            heads, tails = (site[[chain[end] for chain in chains]] for end in (0, -1))
            partner[heads], partner[tails] = tails, heads
            # Two tied sites are also joined by the one edge that is left to a tour.
            back = float(distances(metric, heads, tails)[0]) if size == 2 else 0.0
            metric = metric._replace(partner=partner, offset=back)
    if cities.fixed:
        ones, others = np.array([edge for chain in chains for edge in pairwise(chain)]).T
        real = np.maximum(ones, others) < gate
        legs = cities.distances(ones[real], others[real])
        metric = metric._replace(offset=metric.offset + float(legs.sum()))
    return Sites(size, metric, site, depth)


def place_keys(cities: Cities) -> Ints:
    """Keys that are equal for coincident cities, and mostly close for close points.

    The order is a Z-curve on the ranks of the coordinates, which keeps a kernel's reads near one
    another.
    """
    values, own = cities.values, np.arange(len(cities))
    if cities.metric == "matrix":
        twin = (values == 0).argmax(axis=1)
        for city in np.flatnonzero(twin != own):
            same = np.array_equal(values[city], values[twin[city]])
            if same and np.array_equal(values[:, city], values[:, twin[city]]):
                own[city] = twin[city]
        return own
    spread = sum(((own >> bit) & 1) << (3 * bit) for bit in range(len(cities).bit_length()))
    ranks = [np.unique(column, return_inverse=True)[1] for column in values.T]
    return np.asarray(sum(np.take(spread, rank) << axis for axis, rank in enumerate(ranks)))


def tours_of_revision_2(
    cities: Cities, orders: Array, start: int | None, end: int | None
) -> list[Ints]:
    """The cities' orders that genomes of revisions 1 and 2 stand for.

    There, a path's fixed ends were its first sites, and its gate was always one more.
    """
    own = len(cities) <= FEW or cities.metric == "GEO"
    keys = np.arange(len(cities)) if own else place_keys(cities)
    for rank, city in enumerate((start, end)):
        if city is not None:
            keys[city] = -1 - rank
    site, tours = np.unique(keys, return_inverse=True)[1], []
    for order in orders:
        place = np.argsort(order)
        tours.append(np.argsort((place[site] - place[-1]) % len(order), kind="stable"))
    return tours


def _keys(cities: Cities, closed: bool) -> tuple[Ints, Flags]:
    """The keys of the cities and any gate, and which must be sites of their own.

    Coincident cities would fill each other's neighbour lists. But rounding, or a matrix with
    short cuts, can make it shorter to pass a place twice; and GEO puts its cities 1 km apart.
    """
    keys, values = place_keys(cities), cities.values
    apart = np.full(len(keys), len(keys) <= FEW or cities.metric == "GEO")
    if cities.metric == "matrix":
        twins, stride = np.bincount(keys), -(-len(keys) // SAMPLED_ROWS)
        apart |= twins[keys] < CROWD
        for city in np.flatnonzero(twins >= CROWD):
            through = values[::stride, city, None] + values[city, ::stride]
            apart[keys == city] |= (values[::stride, ::stride] > 1.02 * through).any()
    if closed:
        return keys, apart
    return np.append(keys, keys.max() + 1), np.append(apart, True)


def _chains(cities: Cities, fixed: Sequence[tuple[int, int]], count: int) -> list[list[int]]:
    """The paths that some fixed edges make. On a two-way one, the gate is never the first."""
    names = [*cities.names, "the path's end"] if fixed else []
    joined: dict[int, list[int]] = {}
    for a, b in fixed:
        joined.setdefault(a, []).append(b)
        joined.setdefault(b, []).append(a)
    leaving, arriving = dict(fixed), {b: a for a, b in fixed}
    for city, others in joined.items():
        one_way = (city in leaving) + (city in arriving)
        if len(others) > (one_way if cities.one_way else 2):
            raise InputError(
                f"no route can join {names[city]} to {', '.join(names[other] for other in others)} "
                "as fixed; remove a fixed edge"
            )
    heads = [c for c in joined if (c not in arriving if cities.one_way else len(joined[c]) == 1)]
    chains, seen = [], set[int]()
    for head in sorted(heads) + sorted(joined):
        chain, following = [], [head] if head not in seen else []
        while following:
            chain.append(city := following[0])
            seen.add(city)
            onward = [leaving.get(city, city)] if cities.one_way else joined[city]
            following = [other for other in onward if other not in seen]
        if chain and len(joined[head]) == 2 and len(chain) < count:
            raise InputError(
                f"the fixed edges close a loop through {names[head]} that leaves other cities "
                "out; remove one of them"
            )
        chains += [chain] if chain else []
    return chains


def _two_way(cities: Cities, firsts: Ints) -> Metric:
    if cities.metric != "matrix":
        return metric_of(cities.metric, cities.values[firsts])
    return Metric(MATRIX, _priced(cities.values[np.ix_(firsts, firsts)]), len(firsts))


def _one_way(values: Floats, firsts: Ints, lasts: Ints) -> Metric:
    """The metric of chains that are entered at `firsts` and left at `lasts`."""
    gate, size = len(values), 2 * len(firsts)
    table = values[np.ix_(lasts % gate, firsts % gate)]
    table[lasts == gate], table[:, firsts == gate] = 0.0, 0.0
    offset = reduce(_priced(table))
    return Metric(DIRECTED, table, size, np.arange(size, dtype=np.int32) ^ 1, offset)


def _priced(table: Floats) -> Floats:
    """Give forbidden edges, in place, a length above that of any tour without them."""
    if (forbidden := np.isinf(table)).any():
        table[forbidden] = 0.0
        table[forbidden] = 2.0 * table.max(axis=1).sum() or 1.0
    return table
