"""One-way distances, forbidden and fixed edges, and the files for a map."""

import csv
import itertools
import json
from xml.etree import ElementTree

import numpy as np
import pytest

from pilus import InputError
from pilus.cli.main import main
from pilus.tsp import length, solve
from pilus.tsp.data.sites import tours_of_revision_2
from pilus.tsp.reading.source import cities_of

INF = np.inf


def shortest(matrix, closed, start, end, fixed):
    """By trying every order."""
    orders = np.array(list(itertools.permutations(range(len(matrix)))))
    ones, others = (orders, np.roll(orders, -1, 1)) if closed else (orders[:, :-1], orders[:, 1:])
    lengths, one_way = matrix[ones, others].sum(axis=1), (matrix != matrix.T).any()
    for at, city in (0, start), (-1, end):
        lengths[(orders[:, at] != city) & (city is not None)] = INF
    for a, b in fixed:
        taken = (ones == a) & (others == b) | (ones == b) & (others == a) & (not one_way)
        lengths[~taken.any(axis=1)] = INF
    return lengths.min()


@pytest.mark.parametrize("algorithm", ["eax", "plain"])
def test_every_kind_of_route_agrees_with_brute_force(algorithm):
    rng, solved = np.random.default_rng(1), 0
    for trial in range(250 if algorithm == "eax" else 40):
        count, closed = int(rng.integers(2, 8)), rng.random() < 0.4
        matrix = rng.integers(1, 50, (count, count)).astype(float)
        matrix[rng.random(matrix.shape) < rng.choice([0, 0.2])] = INF
        matrix = matrix + matrix.T if trial % 2 else matrix
        np.fill_diagonal(matrix, 0)
        ends = rng.permutation(count)[:2].tolist()
        start, end = (None if closed or rng.random() < 0.5 else city for city in ends)
        fixed = [rng.permutation(count)[:2].tolist() for _ in range(rng.integers(0, 4))]
        options = {"start": start, "end": end, "open_path": not closed, "fixed_edges": fixed}
        options |= {"algorithm": algorithm, "seed": 1, "initial": rng.permutation(count)}
        if (best := shortest(matrix, closed, start, end, fixed)) == INF:
            with pytest.raises(InputError, match=r"fixed|forbidden"):
                solve(matrix, **options, max_generations=10)
            continue
        found = solve(matrix, **options, max_generations=20)
        assert found.length == best == pytest.approx(found.history["best"].min())
        assert start in (None, found.tour[0])
        assert end in (None, found.tour[-1])
        taken = set(itertools.pairwise([*found.tour, *found.tour[:closed]]))
        both_ways = (matrix == matrix.T).all()
        assert all((a, b) in taken or (both_ways and (b, a) in taken) for a, b in fixed)
        solved += 1
    assert solved > 20


def test_shared_one_way_optima(shared_data):
    for name, optimum in ("ry48p", 14422), ("kro124p", 36230), ("ftv170", 2755):
        assert solve(shared_data / "tsplib" / "hard" / f"{name}.atsp.gz", seed=1).length == optimum


def test_a_hidden_tour_among_forbidden_edges():
    rng = np.random.default_rng(2)
    hidden, matrix = rng.permutation(120), np.where(rng.random((120, 120)) < 0.05, 10.0, np.nan)
    matrix[hidden, np.roll(hidden, -1)] = 9
    assert solve(matrix, seed=1).length == 9 * 120


def test_two_islands_have_no_route():
    matrix = np.kron(np.eye(2), np.ones((3, 3)))
    with pytest.raises(InputError, match=r"no route was found .* needs 2"):
        solve(np.where(matrix, 1, INF), seed=1)


def test_a_place_is_passed_twice_if_that_is_shorter():
    hub = np.arange(14) < 7
    matrix = np.where(hub[:, None] | hub, 1.0, 100.0) * ~(hub[:, None] & hub)
    assert solve(matrix, seed=1).length == 14


@pytest.mark.parametrize("ends", [(None, None), (2, None), (None, 2), (4, 2)])
def test_genomes_of_earlier_revisions_are_read(ends):
    points = np.arange(20.0)[::-1, None] * [1, 1]
    # Sites ran along the line, after the end and the start.
    sites = [city for city in ends[::-1] if city is not None]
    sites += [city for city in range(19, -1, -1) if city not in sites]
    order = np.random.default_rng(1).permutation(20)
    genome = np.roll([*order, 20], 5)
    (tour,) = tours_of_revision_2(cities_of(points), genome[None], *ends)
    assert tour.tolist() == [sites[site] for site in order]


def test_an_osrm_table_gives_a_route_on_the_map(tmp_path):
    waypoints = [{"name": f"Gate {i}", "location": [10 + i, 60 - i]} for i in range(4)]
    durations = [[0, 9, 1, 9], [9, 0, None, 1], [9, 1, 0, 9], [1, 9, 9, 0]]
    answer = {"code": "Ok", "durations": durations, "distances": (7 - 7 * np.eye(4)).tolist()}
    answer |= {"sources": waypoints, "destinations": waypoints}
    (path := tmp_path / "table.json").write_text(json.dumps(answer))
    command = ["tsp", str(path), "--no-report", "--out"]
    assert main([*command, str(tmp_path / "a")]) == 0
    stops = list(csv.DictReader((tmp_path / "a" / "stops.csv").read_text().splitlines()))
    assert [stop["street"][-1] for stop in stops] == list("0213")
    assert (stops[1]["latitude"], stops[1]["longitude"]) == ("58.0", "12.0")
    assert (tmp_path / "a" / "route.gpx").exists()
    assert main([*command, str(tmp_path / "b"), "--fixed-edges", "1", "2"]) == 0
    assert json.loads((tmp_path / "b" / "result.json").read_text())["tour"] == [0, 1, 3, 2]
    assert solve(answer, annotation="distances").length == 28
    assert length(answer, [0, 1, 2, 3]) == INF
    for change, message in [
        ({"code": "NoTable"}, "OSRM's error NoTable"),
        ({"destinations": waypoints[::-1]}, "from every place to every place"),
        ({"durations": [[0, 1], [1]]}, "rows of numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            solve(answer | change)


def test_the_files_for_a_map(tmp_path):
    (path := tmp_path / "isles.csv").write_text(
        "stop,name,lat,lon,zip,tide\n"
        "7,Suva,-18,178,0012,-1.5\n8,<A&B>,-14,-172,0013,=1\n9,Nuku,-21,185,0014,\n"
    )
    solve(path, seed=1).save(tmp_path / "out", report=False)
    stops = list(csv.DictReader((tmp_path / "out" / "stops.csv").read_text().splitlines()))
    assert [[stop[key] for key in ("stop", "stop (input)", "zip", "tide")] for stop in stops] == [
        ["1", "7", "0012", "-1.5"], ["2", "8", "0013", "'=1"], ["3", "9", "0014", ""],
    ]  # fmt: skip
    assert "name (input)" not in stops[0]
    line, *points = json.loads((tmp_path / "out" / "route.geojson").read_text())["features"]
    first, middle, last = line["geometry"]["coordinates"]
    assert (first, last[-1]) == ([[178, -18], [180, pytest.approx(-17.2)]], [178, -18])
    assert middle[1:3] == [[-172, -14], [-175, -21]]
    assert (points[1]["properties"]["name"], points[1]["properties"]["zip"]) == ("<A&B>", "0013")
    route = ElementTree.parse(tmp_path / "out" / "route.gpx").findall(".//{*}rtept")
    assert [point[0].text for point in route] == ["Suva", "<A&B>", "Nuku", "Suva"]
    assert route[2].attrib == {"lat": "-21.0000000", "lon": "-175.0000000"}


def test_points_that_rounding_flattens_get_the_shortest_tour(tmp_path):
    points = np.random.default_rng(1).random((50, 2))
    body = "".join(f"{i} {x} {y}\n" for i, (x, y) in enumerate(points, 1))
    head = "DIMENSION: 50\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
    (path := tmp_path / "unit.tsp").write_text(head + body)
    with pytest.warns(RuntimeWarning, match="the length 0"):
        assert solve(path, seed=1).length == pytest.approx(solve(points, seed=1).length)
    assert solve(path, metric="EUC_2D", population=10).length == 0
