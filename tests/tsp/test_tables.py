"""Tables of points as people save them."""

import numpy as np
import pandas as pd
import pytest

from pilus.errors import InputError
from pilus.tsp import solve
from pilus.tsp.reading.source import cities_of

ROWS = "1,2,A\n4,6,B\n7,100,C\n"
POINTS = [[1, 2], [4, 6], [7, 100]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "points.csv").write_text(text)
        return cities_of(tmp_path / "points.csv", **options)

    return read


@pytest.mark.parametrize("row", ["12,108,Total", "12,108,TOTAL (3 sites)", "12,108,", "4,36,"])
def test_a_row_of_totals_is_no_city(read, row):
    with pytest.raises(InputError, match="row 5 sums up"):
        read(f"x,y,name\n{ROWS}{row}\n")


def test_totals_on_top_are_refused_and_like_places_are_not(read):
    with pytest.raises(InputError, match="row 2 sums up"):
        read(f"x,y,name\n12,108,Total\n{ROWS}")
    assert read(f"x,y,name\n{ROWS}5,5,Total Wine\n6,6,\n").names[3:] == ["Total Wine", "5"]


@pytest.mark.parametrize("head", [("decimalLatitude", "decimalLongitude"), ("LATDD", "LONDD")])
def test_degrees_are_known_by_their_usual_headings(read, head):
    for columns in None, head, head[::-1]:
        cities = read(f"{','.join(head)},name\n{ROWS}", columns=columns)
        assert (cities.metric, cities.values.tolist()) == ("great-circle", POINTS)


def test_swapped_degrees_are_named(read):
    with pytest.raises(InputError, match="swapped"):
        read(f"lon,lat,name\n{ROWS}")


@pytest.mark.parametrize(
    ("head", "width"), [("x,y,z-score", 2), ("X (mm),Y (mm),Z (mm)", 3), ("posX,posY,posZ", 3)]
)
def test_only_a_third_coordinate_is_taken_for_one(read, head, width):
    assert read(f"{head}\n1,2,3\n4,5,6\n7,8,8\n9,9,9\n").values.shape == (4, width)


def test_the_column_numbers_that_pandas_writes_are_no_city(read):
    with pytest.raises(InputError, match="row 1 may be a point or the numbers of the columns"):
        read(pd.DataFrame(POINTS).to_csv(index=False))


def test_a_matrix_keeps_its_numbers_for_names():
    matrix, ids = 1 - np.eye(4), [101, 102, 105, 107]
    cities = cities_of(pd.DataFrame(matrix, ids, ids))
    assert (cities.names, cities.values.tolist()) == (list(map(str, ids)), matrix.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "Longitud,Latitud\n-3.5,40.25\n10.75,-5.5",
        "Breitengrad;Längengrad\n40,25;-3,5\n-5,5;10,75",
        "Länge,Breite\n-3.5,40.25\n10.75,-5.5",
        "долгота,широта\n-3.5,40.25\n10.75,-5.5",
        "经度,纬度\n-3.5,40.25\n10.75,-5.5",
        "lat,lon\n40°15'N,3°30'W\n5°30'00\"S,10° 45' 0\" E",
        "lat;lon\nN 40 15,0;W 3 30,0\n-5°30';10.75°",
        'name,coordinates\na,"40.25, -3.5"\nb,"(-5.5,10.75)"',
        "name;lon/lat\na;-3.5 40.25\nb;10.75 -5.5",
        "name,GPS\na,40°15'N 3°30'W\nb,E10°45' S5°30'",
        "name,WKT\na,POINT (-3.5 40.25)\nb,POINT (10.75 -5.5)",
    ],
)
def test_degrees_as_people_write_them(read, text):
    cities = read(text)
    assert (cities.metric, cities.values.tolist()) == (
        "great-circle",
        [[40.25, -3.5], [-5.5, 10.75]],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat,lon\n40°15'E,3°30'N\n5°N,6°E", "row 2, column 'lat': .* is no latitude"),
        ("lat,lon\n40°15'N,3°30'O\n5°N,6°E", "row 2, column 'lon': .* is no longitude"),
        ("lat,lon\n40°75'N,3°E\n5°N,6°E", "is no latitude"),
        ('name,gps\na,"40.5, 3.5"\nb,unknown', "row 3, column 'gps'"),
        ("lat,lon\n59.86,10.67\n0,0\n59.87,10.80", "row 3: latitude and longitude are 0, 0"),
        (",a,b,c\na,0,1,\nb,1,0,far\nc,2,3,0", "row 3, column 4: 'far' is not a number"),
        (",a,b,c\n,-,-,-\na,0,,\nb,1,0,\nc,2,3,0", "missing|cannot tell"),
        (",5,7,2\n5,,3,4\n7,3,,6\n2,4,6,", "write 0 on the diagonal"),
    ],
)
def test_bad_degrees_and_matrices(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_parcel_has_a_length_and_a_width(read):
    assert read("x,y,Länge,Breite\n1,2,3,4\n5,7,9,8\n9,9,4,1").values[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        ",A,B,C,D\nA,0,,,\nB,3,0,,\nC,4,9,0,\nD,1,5,2,0",
        "Miles\n\nkm;A;B;C;D\nA;;3;4;1\nB;;;9;5\nC;;;;2\nD;;;;",
        "inf,3,4,1\n3,inf,9,5\n4,9,inf,2\n1,5,2,inf",
        ",a,b,c,d\nA,0\nB,3,0\nC,4,9,0\nD,1,5,2,0",
        "0\n3 0\n4 9 0\n1 5 2 0",
        "A,0\nB,3,0\nC,4,9,0\nD,1,5,2,0",
        "0,3,4,1\n0,0,9,5\n0,0,0,2\n0,0,0,0",
        "A\tB\tC\tD\nA\t-\t3\t4\t1\nB\t3\t-\t9\t5\nC\t4\t9\t-\t2\nD\t1\t5\t2\t-",
    ],
)
def test_a_triangle_or_an_empty_diagonal(read, text):
    cities = read(text)
    assert cities.values.tolist() == [[0, 3, 4, 1], [3, 0, 9, 5], [4, 9, 0, 2], [1, 5, 2, 0]]
    assert cities.names == list("ABCD" if "A" in text else "1234")


def test_empty_and_infinite_cells_are_forbidden(read, tmp_path):
    matrix = [[0, np.inf, 2.5], [1, 0, np.inf], [np.inf, 4, 0]]
    assert read("0,,2.5\n1,0,inf\nNA,4,0").values.tolist() == matrix
    frame = pd.DataFrame(matrix, list("abc"), list("abc")).replace(np.inf, np.nan)
    frame.to_excel(tmp_path / "roads.xlsx")
    for data in frame, tmp_path / "roads.xlsx":
        cities = cities_of(data)
        assert (cities.values.tolist(), cities.names, cities.one_way) == (matrix, list("abc"), True)


def test_x_and_y_that_look_like_degrees_need_a_metric():
    patch = np.random.default_rng(1).random((60, 2)) * 0.2

    def frame(corner):
        return pd.DataFrame((patch + corner).round(6), columns=["X", "Y"])

    with pytest.raises(InputError, match=r"look like degrees.*--metric great-circle"):
        solve(frame([10.6, 59.8]))
    assert solve(frame([10.6, 59.8]), metric="great-circle").cities.degrees[0, 0] > 59
    planar = frame([10.6, 59.8]).to_numpy(), frame([0, 0]), frame([500, 500]), frame([103.7, 0.1])
    for data in planar:
        assert solve(data, population=10).cities.metric == "euclidean"


@pytest.mark.parametrize("gap", ["", "-", "inf", "NA"])
def test_a_matrix_with_gaps_may_have_other_columns(read, gap):
    rows = f"x1,A,0,2,{gap},4,5", "hi,B,2,0,3,9,6", f",C,{gap},3,0,1,7", "z,D,4,9,1,0,1"
    cities = read("\n".join(["note,name,A,B,C,D,demand", *rows]))
    assert cities.values.tolist() == [
        [0, 2, np.inf, 4], [2, 0, 3, 9], [np.inf, 3, 0, 1], [4, 9, 1, 0]
    ]  # fmt: skip
    assert cities.extras == {"note": ["x1", "hi", "", "z"], "demand": ["5", "6", "7", "1"]}


def test_a_word_in_such_a_matrix_is_named(read):
    with pytest.raises(InputError, match="row 3, column 'A': 'far' is not a number"):
        read("name,A,B,C,demand\nA,0,2,,5\nB,far,0,3,6\nC,,3,0,7\n")


def test_dates_are_no_names_and_a_code_finds_its_city(read):
    cities = read("opened,street,code,kind,x,y\n7/1/62,Elm,E1,a,1,2\n8/1/64,Oak,O2,a,4,6\n")
    assert cities.names == ["Elm", "Oak"]
    assert cities.find("start", "O2") == 1
    with pytest.raises(InputError, match="no city is named 'a'"):
        cities.find("start", "a")


def test_a_matrix_among_other_columns_names_a_city_that_heads_none(read):
    text = "name,A,B,C,D,load\na,0,1,2,3,5\nb,1,0,4,5,6\nc,2,4,0,6,7\n{},3,5,6,0,8\n"
    assert read(text.format("d")).values[3].tolist() == [3, 5, 6, 0]
    with pytest.raises(InputError, match="row 5, column 'name': 'E' heads no column"):
        read(text.format("E"))
