"""The kernels beside slow, obvious twins."""

import dataclasses
import math
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from pilus.numerics.streams import new_stream
from pilus.tsp.data import neighbours
from pilus.tsp.data.assignment import reduce
from pilus.tsp.data.metric import distances, metric_of, tour_length
from pilus.tsp.eax.crossover import Mating, mate, new_workspace
from pilus.tsp.eax.cycles import find_partners, grow_block, new_blocks, new_cycles, trace
from pilus.tsp.eax.pool import pool_of, recount
from pilus.tsp.reading.source import cities_of
from pilus.tsp.search.local import DEPTH, improve, kick
from pilus.tsp.search.space import Routes
from pilus.tsp.search.walk import keep_ties, walk


def edges(order):
    order = list(map(int, order))
    return {frozenset(pair) for pair in zip(order, order[1:] + order[:1], strict=True)}


def space_of(size, seed=0, closed=True, start=None, end=None, one_way=False):
    rng = np.random.default_rng(seed)
    data = rng.integers(1, 99, (size, size)) if one_way else rng.random((size, 2)) * 1000
    space = Routes.of(cities_of(data), closed, start, end)
    return dataclasses.replace(space, near=neighbours_of(space.metric, space.size))


def neighbours_of(metric, size):
    return neighbours.NeighbourFinder(metric, size).whole()


def random_tours(space, stream, count):
    (orders,) = space.sample(stream, count)
    for order in orders:
        keep_ties(space.metric, order)
    return orders


def assert_valid(space, order):
    assert sorted(order) == list(range(space.size))
    ties = {frozenset(tie) for tie in enumerate(space.metric.partner.tolist()) if tie[1] >= 0}
    assert ties <= edges(order)
    assert tour_length(space.metric, order) < math.inf


KINDS = [
    (True, None, None), (False, 1, 2), (False, None, None), (False, None, 2),
    (True, None, None, True), (False, 1, None, True),
]  # fmt: skip


def table_of(metric):
    ones, others = np.indices((metric.gate,) * 2)
    return distances(metric, ones.ravel(), others.ravel()).reshape(ones.shape)


def att(a, b):
    exact = math.sqrt(((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / 10)
    return int(exact + 0.5) + (int(exact + 0.5) < exact)


def haversine(a, b):
    (north, east), (north2, east2) = np.radians([a, b])
    h = math.sin((north - north2) / 2) ** 2
    h += math.cos(north) * math.cos(north2) * math.sin((east - east2) / 2) ** 2
    return 2 * 6371.0088 * math.asin(math.sqrt(h))


@pytest.mark.parametrize(
    ("kind", "twin"),
    [
        ("euclidean", math.dist),
        ("EUC_2D", lambda a, b: int(math.dist(a, b) + 0.5)),
        ("CEIL_2D", lambda a, b: math.ceil(math.dist(a, b))),
        ("ATT", att),
        ("great-circle", haversine),
    ],
)
def test_distances(kind, twin):
    points = np.random.default_rng(1).integers(-60, 60, (40, 2)) / 2
    points[:3] = (0, 0), (0, 2.5), (30, 10)  # a half to round up, and an exact ATT root
    expected = [[twin(a, b) for b in points] for a in points]
    np.testing.assert_allclose(table_of(metric_of(kind, points)), expected, rtol=1e-12)


@pytest.mark.parametrize("width", [2, 3])
def test_a_points_list_holds_the_nearest_and_those_of_each_quadrant(width):
    points = np.random.default_rng(3).random((300, width)) ** 3
    metric = metric_of("euclidean", points)
    table, (cities, lengths) = table_of(metric), neighbours_of(metric, 300)
    assert (np.take_along_axis(table, cities.astype(int), 1) == lengths).all()
    for city, listed in enumerate(cities.tolist()):
        ranked = table[city].argsort()[1:].tolist()
        quadrant = (points[:, :2] > points[city, :2]) @ [1, 2]
        chosen = [x for side in range(4) for x in [y for y in ranked if quadrant[y] == side][:2]]
        chosen = list(dict.fromkeys(chosen + ranked))[: neighbours.WIDTH]
        assert listed == sorted(chosen, key=ranked.index)


def test_a_matrix_list_is_sorted_and_holds_the_nearest():
    table = table_of(space_of(200).metric)
    cities, lengths = neighbours_of(metric_of("matrix", table), 200)
    nearest = neighbours.WIDTH - neighbours.BRIDGES
    assert (cities[:, :nearest] == table.argsort(axis=1)[:, 1 : nearest + 1]).all()
    assert (np.take_along_axis(table, cities.astype(int), 1) == lengths).all()
    assert (np.diff(lengths) > 0).all()


@pytest.mark.parametrize("matrix", [False, True])
def test_neighbour_lists_join_far_clusters(matrix):
    points = np.random.default_rng(2).random((100, 2))
    points[50:] += 1000
    metric = metric_of("euclidean", points)
    cities = neighbours_of(metric_of("matrix", table_of(metric)) if matrix else metric, 100).cities
    assert (cities[:50] >= 50).any()
    assert (cities[50:] < 50).any()


@pytest.mark.parametrize("seed", range(8))
def test_local_search_leaves_no_2_opt_move_and_pauses_without_effect(seed):
    space = space_of(12, seed)
    table = table_of(space.metric)
    order = space.sample(new_stream(seed), 1)[0][0]
    paused, stack, left = order.copy(), order.copy(), 12
    while left:
        left = improve(space.graph, paused, stack, left, DEPTH, 1)
    improve(space.graph, order, order.copy(), 12, DEPTH, 2**60)
    assert (paused == order).all()
    for _ in range(3):  # a move may open another at a city that it did not touch
        improve(space.graph, order, order.copy(), 12, DEPTH, 2**60)
    assert sorted(order) == list(range(12))
    for i in range(12):
        for j in range(i + 2, 12):
            a, b, c, d = order[[i, i + 1, j, (j + 1) % 12]]
            assert table[a, c] + table[b, d] >= table[a, b] + table[c, d] - 1e-9


@pytest.mark.parametrize("size", [5, 9, 200])
@pytest.mark.parametrize("kind", KINDS)
def test_a_walk_is_a_valid_tour_and_kicks_never_lengthen_it(kind, size):
    space, stream = space_of(size, 1, *kind), new_stream(1)
    order = np.empty(space.size, np.int32)
    walk(stream, space.graph, order, 0.5)
    assert_valid(space, order)
    improve(space.graph, order, order.copy(), space.size, 1, 2**60)
    lengths = [tour_length(space.metric, order)]
    for _ in range(30):
        kick(stream, space.graph, order, 3)
        assert_valid(space, order)
        lengths.append(tour_length(space.metric, order))
    assert np.diff(lengths).max() < 1e-9
    assert lengths[-1] < 0.995 * lengths[0] or size < 10


@pytest.mark.parametrize("seed", range(10))
def test_cycles_split_the_unshared_edges_and_blocks_have_few_loose_ends(seed):
    space, stream = space_of(40), new_stream(seed)
    (orders,) = space.sample(stream, 2)
    if seed % 2:
        for order in orders:
            improve(space.graph, order, order.copy(), 40, DEPTH, 2**60)
    found, blocks = new_cycles(40), new_blocks(40)
    count = trace(stream, pool_of(space.metric, orders).links, 0, 1, 1000, found)
    cycles = [found.cities[found.bounds[i] : found.bounds[i + 1]].tolist() for i in range(count)]
    ours = [frozenset(c[i : i + 2]) for c in cycles for i in range(0, len(c), 2)]
    theirs = [frozenset((c[i - 1], c[i])) for c in cycles for i in range(0, len(c), 2)]
    assert Counter(ours) == Counter(edges(orders[0]) - edges(orders[1]))
    assert Counter(theirs) == Counter(edges(orders[1]) - edges(orders[0]))
    assert not found.spent.any()

    def loose(chosen):
        return list(Counter(city for i in chosen for city in cycles[i]).values()).count(1)

    find_partners(found, count, blocks)
    chosen = np.zeros(40, np.int64)
    for centre in range(count):
        block = set(chosen[: grow_block(stream, found.bounds, blocks, centre, chosen)].tolist())
        assert centre in block
        assert all(loose(block) <= loose(block ^ {i}) for i in range(count) if i != centre)
        assert blocks.loose[:count].tolist() == [loose([i]) for i in range(count)]


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("size", [5, 9, 30, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_mating_keeps_tours_lengths_and_the_pool_true(kind, size, blocks):
    space = space_of(size, size, *kind)
    orders = random_tours(space, new_stream(size), 12)
    lengths = np.array([tour_length(space.metric, order) for order in orders])
    pool, first = pool_of(space.metric, orders), lengths.sum()
    workspace = new_workspace(space.size).with_room(space.size, 12)
    for seed in range(15):
        pairs, before = np.random.default_rng(seed).integers(0, 12, (12, 2)), lengths.copy()
        mating = Mating(pairs, np.arange(12, dtype=np.uint64) + 12 * seed, 10, blocks)
        logged = mate(space.graph, pool, workspace, lengths, mating)[2]
        recount(pool.counts, workspace.log[:logged])
        assert_valid(space, orders[pairs[0, 0]])
        assert (lengths <= before).all()
        assert (np.sort(orders) == np.arange(space.size)).all()
        np.testing.assert_allclose(lengths, [tour_length(space.metric, o) for o in orders], 1e-12)
        for kept, fresh in zip(pool, pool_of(space.metric, orders.copy()), strict=True):
            np.testing.assert_array_equal(kept, fresh)
    assert lengths.sum() < first or size == 5


@pytest.mark.parametrize("ends", [(True, None, None), (False, 1, 2)])
def test_a_path_of_a_good_tour_improves_a_random_one(ends):
    space, stream, rows = space_of(80, 0, *ends), new_stream(0), np.arange(1, 20)
    genes = (random_tours(space, stream, 20),)
    improve(space.graph, genes[0][0], genes[0][0].copy(), space.size, DEPTH, 2**60)
    before = np.array([tour_length(space.metric, order) for order in genes[0][1:]])
    pieces = space.cut(stream, genes, 0 * rows, 0 * rows + 15, -1)
    changed = space.splice(stream, pieces, rows - 1, genes, rows)
    after = np.array([tour_length(space.metric, order) for order in genes[0][1:]])
    assert (np.sort(genes[0]) == np.arange(space.size)).all()
    assert changed.any()
    assert (after[changed] < before[changed]).all()
    assert (after[~changed] == before[~changed]).all()


@pytest.mark.parametrize("size", [2, 7, 60])
def test_the_reduction_is_the_cost_of_the_best_assignment(size):
    table = np.random.default_rng(size).integers(0, 100, (size, size)).astype(float)
    np.fill_diagonal(table, np.inf)
    reduced, tour = table.copy(), (np.arange(size), np.roll(np.arange(size), 1))
    offset = reduce(reduced)
    assert offset == table[linear_sum_assignment(table)].sum()
    assert (reduced.min(), reduced[tour].sum() + offset) == (0, table[tour].sum())
