from pilus.formats.csv_out import table_text, write_columns


def test_text_stays_text_and_numbers_stay_numbers():
    rows = [["=1+1", -2.5], ["@x, y", float("nan")], ["-", 3]]
    assert table_text(["+name", "n"], rows) == "'+name,n\n'=1+1,-2.5\n\"'@x, y\",\n-,3\n"


def test_columns_are_written_as_rows_are(tmp_path):
    columns = {
        "n": range(3), "x": [1.5, -2, 1e300], "gaps": [float("nan"), 1, 2], "last": [1, 2, None],
        "plain": ["a b", "", "c-d"], "risky": ["a", " =1", "-"], "=quoted": ['a"b', "c,0\n", "d"],
    }  # fmt: skip
    write_columns(tmp_path / "t.csv", columns)
    rows = zip(*columns.values(), strict=True)
    assert (tmp_path / "t.csv").read_text() == table_text(list(columns), rows)
