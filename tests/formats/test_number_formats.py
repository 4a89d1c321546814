"""One number format for a whole table; sheets; and rows of sums."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pilus
from pilus.cli.main import main
from pilus.errors import InputError
from pilus.formats.cells import reading
from pilus.formats.options import TableOptions
from pilus.formats.tables import parse_table, read_table

ROADS = ";A;B;C;D\nA;0;1.054;2.320;681\nB;1.054;0;1.270;1.236\nC;2.320;1.270;0;2.399\n"
ROADS += "D;681;1.236;2.399;0\n"


def column(text, **how):
    return parse_table(text, "t", TableOptions(**how)).numbers("b").tolist()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("40%", 0.4), ("12,5 %", 0.125), ("$100,800", 100_800), ("-$1,200.50", -1200.5),
        ("$-3", -3), ("(1,200.50)", -1200.5), ("$(7)", -7), ("1.234,5 €", 1234.5),
        ("1 234,5", 1234.5), ("1'234.5", 1234.5),
        ("1.234.567", 1_234_567), ("12,34,567", 1_234_567),
        ("1,5E-3", 0.0015), (",5", 0.5), ("\N{MINUS SIGN}2", -2),
    ],
)  # fmt: skip
def test_a_dressed_number_is_read(cell, value):
    assert reading(cell).value == value


@pytest.mark.parametrize(
    "cell", ["01.02.2024", "1.2.3", "1,2,3", "12 34", "(3)", "5 kg", "$", "1_000", "1.234,567.8"]
)
def test_other_text_is_no_number(cell):
    assert np.isnan(reading(cell).value)


@pytest.mark.parametrize(
    ("text", "how", "values"),
    [
        ("a;b\n1,5;1.234\n2;12\n", {}, [1234, 12]),
        ('a,b\n1.5,"1,234"\n2,12\n', {}, [1234, 12]),
        ("a;b\n1;1.234\n2;1.234.567\n", {}, [1234, 1_234_567]),
        ("a;b\n0.5;1.234\n2;2.500\n", {}, [1.234, 2.5]),
        ("a,b\n1,1.234\n2,681\n", {}, [1.234, 681]),
        ("a\tb\n1\t1.234\n2\t2.500\n", {}, [1.234, 2.5]),
        ("a;b\n1;1.054\n2;681\n", {"decimal": "comma"}, [1054, 681]),
        ("a;b\n1;1.054\n2;681\n", {"decimal": "point"}, [1.054, 681]),
        ("b\n1,5\n2,25\n3\n", {"decimal": "comma"}, [1.5, 2.25, 3]),
    ],
)
def test_the_whole_file_settles_the_format(text, how, values):
    assert column(text, **how) == values


@pytest.mark.parametrize(
    ("text", "how", "message"),
    [
        ("a;b\n1;1.200\n2;2.400\n", {}, "--decimal"),
        ("a\tb\n1\t1.054\n2\t681\n", {}, "--decimal"),
        ("a;b\n1.2;1.054\n1.3;681\n", {}, "--decimal"),
        ("a;b\n1;1.5\n2;2\n", {"decimal": "comma"}, "though the option says comma"),
        ("a,b\n1,$5\n2,€6\n", {}, "one currency"),
        ("a,b\n1,2\n", {"sheet": "data"}, "no sheets"),
        ("id,a,b\ns1,1,1\ns2,2,4\ns3,3,9\n,6,14\n", {}, "row 5 sums up"),
        ("id;a;b\nu;1,1;5\nv;2,25;4\nw;3,12;9\nSumme;6,47;18\n", {}, "row 5 sums up"),
        ("a,b\n1,5\n2,7\n3,11\n,23\n", {}, "row 5 sums up"),
    ],
)
def test_what_cannot_be_settled_is_named(text, how, message):
    with pytest.raises(InputError, match=message):
        column(text, **how)


@pytest.mark.parametrize("a", [[0, 1, 2, 3], [0.1 * 2**k for k in range(20)], [1, 2, 3, 7]])
def test_data_that_only_resembles_sums_is_kept(a):
    assert len(column("a,b\n" + "".join(f"{x},{3 * x}\n" for x in a))) == len(a)


@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=3),
    st.integers(0, 4),
    st.sampled_from([(";", ",", "."), (";", ",", " "), (";", ".", "'"), ("\t", ".", ",")]),
)
def test_a_table_in_any_locale_is_read_rightly_or_refused(whole, places, locale):
    separator, decimal, thousands = locale
    values = [number / 10**places for number in whole]
    cells = [f"{x:,.{places}f}".translate(str.maketrans(".,", decimal + thousands)) for x in values]
    text = f"a{separator}b\n" + "".join(f"x{separator}{cell}\n" for cell in cells)
    assert column(text, decimal=decimal) == values
    try:
        assert column(text) == values
    except InputError as error:
        assert "--decimal" in str(error)


def test_the_visible_sheet_is_read_unless_another_is_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.sheet_state, book.active.title = "hidden", "old"
    sheets = book.active, book.create_sheet("blank"), book.create_sheet("Now")
    for sheet, value in (sheets[0], 100), (sheets[2], 1.054):
        for row in ["a", "b"], [1, value], [2, 681]:
            sheet.append(row)
    book.active = 2
    book.save(path := tmp_path / "t.xlsx")
    for how, first in ({}, 1.054), ({"sheet": "OLD"}, 100), ({"sheet": 2, "decimal": ","}, 1.054):
        assert read_table(path, TableOptions(**how)).numbers("b").tolist() == [first, 681]
    with pytest.raises(InputError, match="its sheets are old, blank, Now"):
        read_table(path, TableOptions(sheet="new"))


def test_a_tour_of_thousands_of_kilometres(tmp_path, capsys):
    (path := tmp_path / "m.csv").write_text(ROADS)
    command = ["tsp", str(path), "--out", str(tmp_path / "out"), "--no-report"]
    assert main(command) == 2
    assert "--decimal comma" in capsys.readouterr().err
    assert main([*command, "--decimal", "comma"]) == 0
    assert f"length: {1054 + 1270 + 2399 + 681} " in capsys.readouterr().out


def test_percent_and_money_are_quantities_in_a_file_and_in_a_frame(tmp_path):
    cost = 1000 + 100 * np.arange(30)
    frame = pd.DataFrame(
        {"cost": [f"${x:,}" for x in cost], "share": [f"{x / 50:g}%" for x in cost]}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    for data in frame, tmp_path / "t.csv":
        model = pilus.gp.fit(data, "share", max_generations=3, seed=1).model
        assert not model.classes
        assert model.predict({"cost": [2000]}) == pytest.approx([0.4], rel=1e-4)
