import contextlib
import random

import numpy as np
import pytest

from pilus import InputError
from pilus.formats.tsplib import parse_instance, parse_tour, tour_text

POINTS = """NAME : three
TYPE : TSP
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 3.5 4e1
3 -1 2
EOF
"""
MATRIX = [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
FULL = "0 1 2 3\n1 0 4 5\n2 4 0 6\n3 5 6 0"


def explicit(layout, numbers):
    head = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
    return f"{head}EDGE_WEIGHT_SECTION\n{numbers}\n"


@pytest.mark.parametrize(
    ("layouts", "numbers"),
    [
        ("FULL_MATRIX", FULL),
        ("UPPER_ROW LOWER_COL", "1 2 3 4\n5 6"),
        ("LOWER_ROW UPPER_COL", "1 2 4 3 5 6"),
        ("UPPER_DIAG_ROW LOWER_DIAG_COL", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_every_layout(layouts, numbers):
    for layout in layouts.split():
        assert parse_instance(explicit(layout, numbers), "f").values.tolist() == MATRIX


@pytest.mark.parametrize(
    "text",
    [
        POINTS,
        POINTS.lower(),
        POINTS.replace(" : ", ":").replace("EOF\n", ""),
        POINTS.replace(" : ", " ").replace("\n", " \t\n\n"),
        "My title\n" + POINTS.replace("1 0 0\n", "# moved\n").replace("EOF", "1\t0\t0\nEOF\nx"),
    ],
)
def test_points_as_people_write_them(text):
    assert parse_instance(text, "f").values.tolist() == [[0, 0], [3.5, 40], [-1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (POINTS.replace("3.5", "NaN"), "line 7: 'NaN' is not a number"),
        (POINTS.replace("3.5", "3,5"), "line 7: '3,5' is not a number"),
        (POINTS.replace("3.5 ", ""), "line 7: expected a city's number and 2"),
        (POINTS.replace(": 3", ": 4"), "line 3: DIMENSION is 4, .* lists 3 cities"),
        (POINTS.replace(": 3", ": 1e12"), "line 3: .* from 1 to 1,000,000"),
        (POINTS.replace("3 -1", "2 -1"), "line 8: city 2 is repeated"),
        (POINTS.replace("EUC_2D", "GEO").replace("-1", "-91"), "line 8: the latitude -91"),
        (POINTS.replace("EUC_2D", "XRAY1"), "line 4: .*Pilus reads EUC_2D"),
        (POINTS.replace(": TSP", ": CVRP"), "line 2: the TYPE"),
        (POINTS.replace("EOF", "FIXED_EDGES_SECTION\n1 4\n-1"), "line 10: 4 is no city"),
        (POINTS.replace("DIMENSION : 3", ""), "has no DIMENSION"),
        (POINTS.replace("EOF", POINTS), "line 9: NAME comes a second time"),
        (explicit("UPPER_ROW", "1 2 3"), "line 4: .* takes 6 numbers, and this section has 3"),
        (explicit("LOWER_ROW", "1\n2 4\n3 -5 6"), "line 7: from city 4 to 2, the distance -5"),
        (explicit("FUNCTION", "1"), "line 3: the EDGE_WEIGHT_FORMAT"),
    ],
)
def test_faults_are_named_with_their_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_instance(text, "f")


def test_one_way_distances_and_fixed_edges():
    text = explicit("FULL_MATRIX", FULL.replace("2 4 0", "inf 9 0"))
    found = parse_instance("FIXED_EDGES_SECTION\n1 3\n4 2\n-1\n" + text, "f")
    assert (found.values[2, :2].tolist(), found.values[1, 2]) == ([np.inf, 9], 4)
    assert found.fixed == ((0, 2), (3, 1))


def test_a_tour_is_read_back():
    text = tour_text(np.array([2, 0, 1]), "Length = 5")
    assert "TOUR_SECTION\n3\n1\n2\n-1\n" in text
    assert parse_tour(text, "f").tolist() == [2, 0, 1]
    with pytest.raises(InputError, match="line 8: city 3 is repeated"):
        parse_tour(text.replace("\n2\n", "\n3\n"), "f")


def test_damaged_files_raise_nothing_but_input_errors():
    rng, parsed = random.Random(1), 0
    words = ["", "\n", " ", ":", "-1", "0", "nan", "1e999", "EOF", "#", "\0", "9" * 30, "\x1c"]
    for _ in range(3000):
        text = rng.choice([POINTS, explicit("FULL_MATRIX", FULL), tour_text(np.arange(4), "")])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(words) + text[at + rng.randint(0, 4) :]
        with contextlib.suppress(InputError):
            values = parse_tour(text, "f") if "TOUR" in text else parse_instance(text, "f").values
            assert (values > -np.inf).all()
            parsed += 1
    assert 100 < parsed < 2500
