import gzip

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilus.errors import InputError
from pilus.formats.tables import parse_table, read_table

CLEAN = "name,x,y\nA,1.5,2\nB,-0.25,3\nC,4,5e2\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and commas": SEMICOLONS.replace(";", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "My results, 2024\n\n" + CLEAN,
    "padded title": "My results;;\n" + SEMICOLONS,
    "comment": "# a, b, c\n" + CLEAN,
    "hint": "sep=;\n" + SEMICOLONS,
    "trailing": CLEAN.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in CLEAN.split()),
    "quoted": '"name","x","y"\n"A","1,5",2\n"B","-0,25",3\n"C",4,5e2',
}


def assert_clean(table):
    assert table.names == ["name", "x", "y"]
    assert table.text("NAME") == ["A", "B", "C"]
    assert table.numbers("x").tolist() == [1.5, -0.25, 4]
    assert table.numbers(2).tolist() == [2, 3, 500]


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_table_gives_the_clean_result(way, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED[way].encode())
    assert_clean(read_table(tmp_path / "t.csv"))


def test_xlsx_and_gzip(tmp_path):
    book = openpyxl.Workbook()
    for row in ["Title"], [], ["name", "x", "y"], ["A", 1.5, 2], ["B", -0.25, 3], ["C", 4, 500]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert_clean(table := read_table(tmp_path / "t.xlsx"))
    assert table.lines.tolist() == [4, 5, 6]
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(read_table(tmp_path / "t.csv.gz"))
    (tmp_path / "bad.xlsx").write_text(CLEAN)
    with pytest.raises(InputError, match="as xlsx"):
        read_table(tmp_path / "bad.xlsx")


@pytest.mark.parametrize(
    ("text", "names", "last"),
    [
        ("1 2\n3 4\n", ["column1", "column2"], [2, 4]),
        ("A,1,2\nB,3,4\n", ["column1", "column2", "column3"], [2, 4]),
        ("# t x\n1 2\n3 4\n", ["t", "x"], [2, 4]),
        (",a\n0,2\n1,4\n", ["column1", "a"], [2, 4]),
        ("river level\n2\n4\n", ["river level"], [2, 4]),
        ("0,1,y\n5,6,2\n7,8,4\n", ["0", "1", "y"], [2, 4]),
        ("a;b\n1;1,234\n2;2,500\n", ["a", "b"], [1.234, 2.5]),
    ],
)
def test_headers(text, names, last):
    table = parse_table(text, "t")
    assert (table.names, table.numbers(len(names) - 1).tolist()) == (names, last)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,\n4,5\n", "row 4, column 'b': the value is missing"),
        ("a,b\n1,2\n3,1_0\n", "row 3, column 'b': '1_0' is not a number"),
        ("a,b\n1,2\n3,inf\n", "'inf' is not a number"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3: 3 fields"),
        ("a,b\n1,2,3\n3,4,5\n", "2 names stand above"),
        ("a\tb\n1\t1,234\n2\t12\n", "decimals or thousands"),
        ("a;b\n1;1.234\n2;12\n", "--decimal"),
        ("b\n1,5\n2,5\n3,25\n", "one column with decimal commas"),
        ("a,c\n1,2\n", "no column 'b'; its columns are a, c"),
        ("b,b\n1,2\n", "2 columns 'b'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row 4 sums up"),
        ("a,b\n", "no rows"),
        ("\n", "empty"),
    ],
)
def test_bad_tables_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text, "t").numbers("b")


def test_a_long_table_keeps_every_digit():
    values = np.random.default_rng(1).normal(size=(40_000, 2))
    table = parse_table("a,b\n" + "\n".join(f"{a!r},{b!r}" for a, b in values.tolist()), "t")
    assert (table.numbers("b") == values[:, 1]).all()
    assert table.lines[-1] == 40_001


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(st.text('ab12.,;\t "#\n\n-', max_size=40))
def test_any_text_gives_a_table_or_a_message(text):
    try:
        table = parse_table(text, "t")
        for place in range(len(table.names)):
            assert len(table.text(place)) == len(table) > 0
            assert np.isfinite(table.numbers(place)).all()
    except InputError as error:
        assert str(error).startswith("t")


def test_a_line_break_within_quotes_stays_in_its_cell():
    table = parse_table('name,x\n"two\nlines",1\nB,2\n', "t")
    assert table.text("name") == ["two\nlines", "B"]
