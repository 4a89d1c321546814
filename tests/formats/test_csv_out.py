from pilus.formats.csv_out import table_text


def test_text_stays_text_and_numbers_stay_numbers():
    rows = [["=1+1", -2.5], ["@x, y", float("nan")], ["-", 3]]
    assert table_text(["+name", "n"], rows) == "'+name,n\n'=1+1,-2.5\n\"'@x, y\",\n-,3\n"
