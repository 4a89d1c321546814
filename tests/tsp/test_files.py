"""Tables of cities, the command and its files."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from pilus import InputError
from pilus.cli.main import main
from pilus.tsp import length, solve
from pilus.tsp.examples import warm_up, write_examples
from pilus.tsp.reading.source import cities_of

PLACES = [[10, 20.5], [30, 40], [50, 60]]
MATRIX = [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return cities_of(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize(
    ("text", "options", "metric"),
    [
        ("name,x,y\na,10,20.5\nb,30,40\nc,50,60", {}, "euclidean"),
        ("Trip\n\nY (m);id;X (m);Town\n20,5;7;10;a\n40;8;30;b\n60;9;50;c", {}, "euclidean"),
        ("LON,Lat_deg,who\n20.5,10,a\n40,30,b\n60,50,c", {}, "great-circle"),
        ("k,x,y\na,20.5,10\nb,40,30\nc,60,50", {"metric": "great-circle"}, "great-circle"),
        ("a 10 20.5\nb 30 40\nc 50 60", {"metric": "euclidean"}, "euclidean"),
        (
            "id,k,v,u\nq,a,20.5,10\nr,b,40,30\ns,c,60,50",
            {"columns": ["u", "v"], "names": "k"},
            "euclidean",
        ),
        ("k,lon,lat\na,20.5,10\nb,40,30\nc,60,50", {"columns": ["lon", "lat"]}, "great-circle"),
    ],
)
def test_tables_of_points(read, text, options, metric):
    cities = read(text, **options)
    assert (cities.values.tolist(), cities.names, cities.metric) == (PLACES, list("abc"), metric)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0", "abc"),
        (",x,y,z\nx,0,1,2\ny,1,0,3\nz,2,3,0", "xyz"),
        ("c,a,from,b\n2,0,a,1\n3,1,b,0\n0,2,c,3", "abc"),
        (",0,1,2\n0,0,1,2\n1,1,0,3\n2,2,3,0", "012"),
        ("a,b,c\n0,1,2\n1,0,3\n2,3,0", "abc"),
        ("0 1 2\n1 0 3\n2 3 0", "123"),
    ],
)
def test_tables_of_distances(read, text, names):
    cities = read(text)
    assert (cities.values.tolist(), cities.names, cities.metric) == (MATRIX, list(names), "matrix")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,lat,lon\na,1,2\n\nb,95,4", "row 4, column 'lat': the latitude 95"),
        ("name,x,y\na,1,2\nb,3,NaN", "row 3, column 'y'"),
        ("name,u,v\na,1,2\nb,3,4", "--columns"),
        ("x1,y1,x2,y2\n1,2,3,4\n5,6,7,8", "--columns"),
        ("a,10.5,20\nb,30,40", "may be degrees"),
        (",a,b\na,0,1\nb,-2,0", "row 3, column 2: the distance -2"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_data_frames():
    frame = pd.DataFrame(PLACES, index=list("abc"), columns=["lat", "lon"])
    cities = cities_of(frame)
    assert (cities.values.tolist(), cities.names) == (PLACES, list("abc"))
    assert cities_of(pd.DataFrame(MATRIX, list("abc"), list("abc"))).names == list("abc")
    assert cities_of(pd.DataFrame(MATRIX)).metric == "matrix"
    points = np.random.default_rng(0).random((9, 2))
    assert (cities_of(pd.DataFrame(points, columns=["x", "y"])).values == points).all()


def test_the_command_writes_a_tour_stops_and_a_report(tmp_path, capsys):
    write_examples(tmp_path)
    table, out = tmp_path / "cities.csv", tmp_path / "out"
    table.write_text(table.read_text().replace("Omaha", "=<b>$Omaha$"))
    assert main(["tsp", str(table), "--start", "miami", "--end", "Seattle", "--out", str(out)]) == 0
    assert "route: Miami > " in capsys.readouterr().out
    record = json.loads((out / "result.json").read_text())
    assert length(table, out / "best.tour", open_path=True) == record["length"]
    stops = list(csv.DictReader((out / "stops.csv").read_text().splitlines()))
    assert (stops[0]["name"], stops[-1]["name"], stops[-1]["to_next"]) == ("Miami", "Seattle", "")
    assert sum(float(stop["to_next"]) for stop in stops[:-1]) == pytest.approx(record["length"])
    assert "'=<b>$Omaha$" in [stop["name"] for stop in stops]
    page = (out / "report.html").read_text()
    assert "Route" in page
    assert "<b>$Omaha" not in page
    assert main(["report", str(out)]) == 0


def test_a_stopped_command_resumes_to_the_same_tour(tmp_path):
    write_examples(tmp_path)
    holes, out = tmp_path / "holes.tsp", tmp_path / "out"
    command = ["tsp", str(holes), "--seed", "1", "--population", "20", "--no-report"]
    assert main([*command, "--out", str(out), "--max-evaluations", "500"]) == 0
    assert main(["resume", str(out), "--max-generations", "1000", "--no-report"]) == 0
    record = json.loads((out / "result.json").read_text())
    assert record["tour"] == solve(holes, seed=1, population=20).tour.tolist()
    assert main([*command, "--out", str(tmp_path / "no"), "--start", "401"]) == 2


def test_a_matrix_and_a_single_city_have_reports():
    warm_up()
    assert "Route" not in solve(MATRIX).html()
    assert "Route" in solve([[1, 2]], open_path=True).html()
