import itertools

import numpy as np
import pytest

from pilus.engine.archive import FRONT_LIMIT, Archive
from pilus.engine.population import Population
from pilus.numerics.hypervolume import hypervolume
from pilus.numerics.pareto import crowding, fronts, thinned


def slow_fronts(scores, violation):
    def dominates(i, j):
        if violation[i] != violation[j]:
            return violation[i] < violation[j]
        return (scores[i] <= scores[j]).all() and (scores[i] < scores[j]).any()

    left, front = set(range(len(scores))), np.zeros(len(scores), int)
    for number in itertools.count():
        best = [j for j in left if not any(dominates(i, j) for i in left)]
        front[best] = number
        if not (left := left - set(best)):
            return front


def slow_crowding(scores, end=np.inf):
    distance = np.zeros(len(scores))
    for column in scores.T:
        order = column.argsort()
        distance[order[[0, -1]]] += end
        distance[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / np.ptp(column)
    return distance


def on_sphere(rng, count, objectives):
    points = np.abs(rng.normal(size=(count, objectives)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def scored(scores, violation=0.0):
    count = len(scores)
    return Population((scores.copy(),), scores, np.zeros(count) + violation, np.zeros(count, bool))


@pytest.mark.parametrize("objectives", [1, 2, 3, 5])
@pytest.mark.parametrize("levels", [2, 12, 10**6])
def test_fronts_match_the_definition(objectives, levels):
    rng = np.random.default_rng([objectives, levels])
    for constrained in 0, 1:
        scores = rng.integers(levels, size=(40, objectives)) * 1.0
        scores[rng.random(40) < 0.05] = np.inf
        violation = rng.integers(3, size=40) * 1.0 * constrained
        expected = slow_fronts(scores, violation)
        assert fronts(scores, violation).tolist() == expected.tolist()
        rows = np.column_stack([scores, violation]).tolist()
        repeats = np.array([row in rows[:i] for i, row in enumerate(rows)])
        assert fronts(scores, violation, True).tolist() == (expected + 40 * repeats).tolist()


@pytest.mark.parametrize("objectives", [2, 3])
def test_crowding_and_thinning_match_their_slow_twins(objectives):
    rng = np.random.default_rng(objectives)
    scores = rng.random((60, objectives))
    front = fronts(scores, np.zeros(60))
    distance = crowding(scores, front)
    for number in set(front):
        assert distance[front == number] == pytest.approx(slow_crowding(scores[front == number]))
    scores, rows = on_sphere(rng, 50, objectives), np.arange(50)
    while len(rows) > 12:
        rows = np.delete(rows, slow_crowding(scores[rows], 1e9).argmin())
    assert thinned(scores, 12).tolist() == rows.tolist()


@pytest.mark.parametrize("objectives", [2, 3, 4, 5])
def test_hypervolume_matches_counted_cells(objectives):
    scores = np.random.default_rng(objectives).integers(7, size=(15, objectives)) * 1.0
    cells = np.array(list(itertools.product(range(6), repeat=objectives)))
    covered = (cells[:, None] >= scores).all(axis=2).any(axis=1).sum()
    found = hypervolume(scores, np.full(objectives, 6.0))
    assert found == pytest.approx(covered, rel=1e-12 if objectives < 5 else 0.02)


@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_hypervolume_matches_pymoo(objectives):
    indicator = pytest.importorskip("pymoo.indicators.hv")
    scores, point = on_sphere(np.random.default_rng(1), 80, objectives), np.full(objectives, 1.1)
    assert hypervolume(scores, point) == pytest.approx(indicator.HV(ref_point=point)(scores))


@pytest.mark.parametrize("objectives", [2, 3])
def test_the_archive_holds_the_front_of_all_it_was_offered(objectives):
    rng, archive = np.random.default_rng(3), Archive()
    archive.offer(scored(np.full((2, objectives), -1.0), violation=1.0))
    batches = rng.integers(30, size=(8, 15, objectives)) * 1.0
    for batch in batches:
        archive.offer(scored(batch))
    offered = batches.reshape(-1, objectives)
    expected = {tuple(row) for row in offered[slow_fronts(offered, np.zeros(120)) == 0]}
    assert sorted(map(tuple, archive.members.scores)) == sorted(expected)
    assert (archive.members.genes[0] == archive.members.scores).all()
    gains = archive.gains
    archive.offer(scored(offered))
    assert (archive.gains, archive.violation, archive.score) == (gains, 0, offered[:, 0].min())


def test_a_full_archive_keeps_its_ends():
    scores, archive = on_sphere(np.random.default_rng(4), 3000, 2), Archive()
    for batch in np.split(scores, 10):
        archive.offer(scored(batch))
    assert FRONT_LIMIT // 2 < len(archive.members) <= FRONT_LIMIT
    assert (archive.members.scores.min(axis=0) == scores.min(axis=0)).all()
