"""Tables of points as people save them."""

import numpy as np
import pandas as pd
import pytest

from pilus.errors import InputError
from pilus.tsp.data.cities import cities_of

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
