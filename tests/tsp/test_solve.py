"""`pilus.tsp.solve` as users call it."""

import csv
import itertools
import math

import numpy as np
import pytest

from contract import assert_repeatable
from pilus import InputError
from pilus.studies.papers.tsp import proven_optimum
from pilus.tsp import length, solve
from pilus.tsp.search import regions, schedule, steps


def points_of(count, seed=0):
    return np.random.default_rng(seed).random((count, 2)) * 100


def matrix_of(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


def test_shared_optima_and_their_tours(shared_data):
    folder = shared_data / "tsplib"
    for row in csv.DictReader((folder / "optima.tsv").read_text().splitlines(), delimiter="\t"):
        problem, tour = (folder / f"{row['name']}.{end}" for end in ("tsp", "opt.tour"))
        if tour.exists():
            assert length(problem, tour) == int(row["optimum"])
        if int(row["cities"]) < 500:
            found = [solve(problem, seed=seed).length for seed in range(1, 4)]
            assert found.count(int(row["optimum"])) == 3


@pytest.mark.parametrize("count", range(1, 9))
@pytest.mark.parametrize("algorithm", ["eax", "plain"])
def test_few_cities_agree_with_brute_force(count, algorithm):
    points = points_of(count, count)
    matrix, orders = matrix_of(points), np.array(list(itertools.permutations(range(count))))
    paths = matrix[orders[:, :-1], orders[:, 1:]].sum(axis=1)
    more = {"algorithm": algorithm, "seed": 1, "max_generations": 30}
    tour = solve(points, **more)
    assert tour.length == pytest.approx((paths + matrix[orders[:, 0], orders[:, -1]]).min())
    assert tour.tour[0] == 0
    ends = [(None, None), (count - 1, None), (None, 0)] + [(count - 1, 0)] * (count > 1)
    for start, end in ends:
        path = solve(points, start=start, end=end, open_path=True, **more)
        fits = np.ones(len(orders), bool)
        for at, city in (0, start), (-1, end):
            if city is not None:
                fits &= orders[:, at] == city
                assert path.tour[at] == city
        assert sorted(path.tour) == list(range(count))
        assert path.length == pytest.approx(paths[fits].min())


@pytest.mark.parametrize("seed", range(3))
def test_tours_and_paths_agree_with_an_integer_program(seed):
    points = points_of(35, seed)
    matrix = matrix_of(points)
    assert solve(points, seed=1).length == pytest.approx(proven_optimum(matrix))
    for start, end in (None, None), (4, None), (4, 9):
        gated = np.pad(matrix, (0, 1), constant_values=1000)
        fixed = [city for city in (start, end) if city is not None]
        gated[fixed, -1] = 0
        found = solve(points, start=start, end=end, open_path=True, seed=1).length
        assert found == pytest.approx(proven_optimum(gated) - 1000 * (2 - len(fixed)))
    table = np.random.default_rng(seed).integers(1, 1000, (30, 30))
    found = solve(table + table.T, seed=1).length
    assert isinstance(found, int)
    assert found == proven_optimum(table + table.T)


def test_lkh_finds_nothing_shorter():
    elkai = pytest.importorskip("elkai")
    matrix = (100 * matrix_of(points_of(120, 5))).astype(int)
    theirs = elkai.DistanceMatrix(matrix.tolist()).solve_tsp(runs=1)[:-1]
    assert solve(matrix, seed=1).length <= length(matrix, theirs)


def test_coincident_and_collinear_points():
    points = points_of(40)
    best, many = solve(points, seed=1).length, np.tile(points, (30, 1))
    for data in many, matrix_of(many):
        found = solve(data, seed=1)
        assert found.length == pytest.approx(best)
        assert sorted(found.tour) == list(range(1200))
    assert solve(many, start=0, end=40, seed=1).length == pytest.approx(best)
    assert solve(np.ones((50, 2))).length == 0
    line = np.random.default_rng(1).permutation(300)[:, None] * [3, 4]
    assert solve(line, seed=1).length == 2 * 5 * 299
    assert solve(line, open_path=True, seed=1).length == 5 * 299


@pytest.mark.parametrize("scale", [1e-100, 1e15, 1e140])
def test_the_scale_does_not_matter(scale):
    points = points_of(100)
    expected = solve(points, seed=1).length * scale
    assert solve(points * scale, seed=1).length == pytest.approx(expected, rel=1e-9, abs=0)
    if scale > 1:
        assert solve(points * scale, metric="EUC_2D", seed=1).length / expected == pytest.approx(1)


def test_huge_forbidden_edges_cost_no_precision():
    matrix = matrix_of(points_of(60))
    best = solve(matrix, seed=1)
    banned = np.triu(np.random.default_rng(1).random((60, 60)) < 0.7)
    banned |= banned.T
    banned[best.tour, np.roll(best.tour, 1)] = banned[np.roll(best.tour, 1), best.tour] = False
    matrix[banned] = 1e30
    np.fill_diagonal(matrix, np.inf)
    found = solve(matrix, seed=1)
    assert found.length == pytest.approx(best.length, rel=1e-12)
    assert found.history["best"].min() == pytest.approx(best.length, rel=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"max_generations": 25},
        {"population": 10, "dishes": 3, "transfer": True, "start": 5},
        {"algorithm": "plain", "population": 30, "dishes": 2, "max_generations": 12, "end": 1},
    ],
    ids=["eax", "dishes", "plain"],
)
def test_one_seed_one_answer(options, tmp_path):
    assert_repeatable(lambda **more: solve(points_of(150), seed=3, **options | more), tmp_path)


def test_the_length_of_a_stretch_does_not_matter(monkeypatch):
    whole = solve(points_of(200), population=10, seed=1)
    monkeypatch.setattr(steps, "SEEDING_STRETCH", 5000)
    assert solve(points_of(200), population=10, seed=1).history.equals(whole.history)


def test_paths_move_between_dishes():
    options = {"population": 10, "dishes": 3, "seed": 1}
    assert len(solve(points_of(300), transfer=True, **options).transfers) >= 3
    assert len(solve(points_of(300), **options).transfers) == 0


@pytest.mark.parametrize("stop", [{"max_evaluations": 1}, {"max_time": 1e-6}])
def test_the_shortest_run_gives_a_good_tour(stop):
    found = solve(points_of(5000), seed=1, **stop)
    assert sorted(found.tour) == list(range(5000))
    assert found.length < 1.08 * 0.7124 * math.sqrt(5000) * 100


def test_populations_grow_and_a_time_limit_is_used_until_they_agree():
    def sizes(data, **options):
        seen = []
        found = solve(
            data, seed=1, callback=lambda s: seen.append(len(s.dishes[0].members)), **options
        )
        assert found.stop_reason == "completed"
        return sorted(set(seen))

    assert sizes(points_of(100)) == [10, 32, 220]
    assert sizes(points_of(980)) == [10, 32, 155]
    assert sizes(points_of(100), max_time=1000) == [10, 32, 150, 360]
    assert sizes(np.indices((9, 9)).reshape(2, -1).T) == [10, 32, 150, 360]


def test_regions_are_evolved_and_spliced_back(monkeypatch, tmp_path):
    monkeypatch.setattr(schedule, "WHOLE_SITES", 300)
    monkeypatch.setattr(regions, "REGION_SITES", 100)
    monkeypatch.setattr(regions, "BATCH", 5)
    points, options = points_of(900), {"start": 3, "fixed_edges": [(5, 6), (6, 7)], "seed": 1}
    found = solve(points, max_generations=8, **options)
    assert found.counts["regions spliced back"] >= 10
    assert (found.tour[0], sorted(found.tour)) == (3, list(range(900)))
    assert np.abs(np.diff(found.tour.argsort()[5:8])).tolist() == [1, 1]
    best = found.history["best"]
    assert best.min() == pytest.approx(found.length)
    assert (best.diff().dropna() < 1e-9).all()
    assert found.length < 0.99 * best[0]
    solve(points, max_evaluations=13, checkpoint=tmp_path, **options)
    again = solve(points, max_generations=8, workers=2, checkpoint=tmp_path, **options)
    assert again.tour.tolist() == found.tour.tolist()


def test_one_population_on_several_workers_gives_the_same_tours():
    one, three = (
        solve(points_of(2600), population=100, max_generations=9, seed=1, workers=workers)
        for workers in (1, 3)
    )
    assert (one.state.dishes[0].members.genes[0] == three.state.dishes[0].members.genes[0]).all()


def test_a_given_tour_is_never_lost():
    points = np.tile(points_of(200), (2, 1))
    best = solve(points, seed=1, population=50)
    again = solve(points, initial=best.tour[::-1], max_evaluations=1)
    assert again.length <= best.length + 1e-9
    path = solve(points, initial=best.tour, start=7, end=9, max_evaluations=1)
    assert (path.tour[0], path.tour[-1]) == (7, 9)


def test_names_and_a_closed_tour_from_a_named_start():
    square = [[0, 0], [1, 1], [1, 0], [0, 1]]
    found = solve(square, names=["a", "b", "c", "d"], start="B", end=1)
    assert (found.stops, found.legs, found.closed) == (["b", "c", "a", "d"], [1] * 4, True)
    assert solve([[0, 7], [7, 0]]).length == 14
    assert solve([[0, 0], [3, 4]]).length == 10
    assert solve([[0, 179], [0, -179]], metric="great-circle").length == pytest.approx(444.78, 1e-4)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "must be a file"),
        ([[1, 2], [3]], {}, "must be a file"),
        (np.zeros((2, 9)), {}, "2 rows of 9 numbers"),
        ([[1, 2], [3, np.nan], [5, 6]], {}, r"entry \[1, 1\]: the coordinate nan"),
        ([[91, 2]], {"metric": "great-circle"}, "the latitude 91"),
        ([[0, -1], [-1, 0]], {}, "distance -1 is not"),
        ([[0, np.inf], [1, 0]], {}, "forbidden"),
        ([[1, 2]], {"start": 1}, "from 0 to 0"),
        ([[1, 2]], {"end": "x"}, "no city is named 'x'"),
        ([[1, 2]], {"start": 0, "end": 0, "open_path": True}, "cannot end at its start"),
        ([[1, 2]], {"names": ["a", "b"]}, "2 names for 1"),
        ([[1, 2], [3, 4]], {"initial": [0, 0]}, "each of the 2 cities once"),
        ([[1, 2]], {"population": 1}, "population"),
        ([[1, 2]], {"population": 10**6}, "at most 30,000"),
        ([[1, 2]], {"algorithm": "lkh"}, "eax, plain"),
        (np.zeros((1_000_001, 2)), {}, "limit of 1,000,000"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(InputError, match=message):
        solve(data, **options)
