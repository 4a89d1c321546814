"""Sets of columns, NEXUS trees, and letters that stand for others."""

import numpy as np
import pytest

from pilus.formats.alignments import parse_sequences
from pilus.formats.newick import newick_text, read_newick
from pilus.formats.partitions import parse_partitions, ranges_text

SETS = "#NEXUS\nbegin sets; charset 'a b' = 1-4; [a comment] CHARSET c = 5-.\\2; charset d = 6 8;"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "GTR{1,2,3,4,5}+G, a = 1-2, 5\nDNA\tb = 3-8/3",
            [("a", [0, 1, 4], "GTR{1,2,3,4,5}+G"), ("b", [2, 5], "")],
        ),
        (SETS, [("a b", [0, 1, 2, 3], ""), ("c", [4, 6], ""), ("d", [5, 7], "")]),
        (
            SETS + "charpartition p = TN{1,2}: c d{0.5}, x: 1-2;",
            [("c_d", [4, 5, 6, 7], "TN{1,2}"), ("x", [0, 1], "x")],
        ),
        (SETS + "partition p = 1: c; partition q = 1: d; set partition=q;", [("d", [5, 7], "")]),
    ],
)
def test_each_way_of_writing_partitions(text, expected):
    found = parse_partitions(text, "p", 8).partitions
    assert [(part.name, part.columns.tolist(), part.label) for part in found] == expected


def test_ranges_are_read_back():
    rng = np.random.default_rng(1)
    for share in 0.1, 0.5, 0.9:
        columns = np.flatnonzero(rng.random(60) < share)
        found = parse_partitions(f"DNA, a = {ranges_text(columns)}", "p", 60).partitions[0]
        assert found.columns.tolist() == columns.tolist()


def test_nexus_trees_are_translated(tmp_path):
    text = "#nexus\nbegin trees; translate 1 a, 2 'b, c';\n"
    text += "tree * 'x=y' [&l=1] = [&U] ((1:1,2)9,d); end;"
    (tmp_path / "t.nex").write_text(text)
    assert list(map(newick_text, read_newick(tmp_path / "t.nex"))) == ["((a:1,'b, c')9,d);"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (">a\nACGTACGTACGTAC\n>b\n....T.......A.", ["ACGTACGTACGTAC", "ACGTTCGTACGTAC"]),
        (">a\nAC!T\n>b\nACGT", ["AC-T", "ACGT"]),
        ("2 4\n\n>a\nACGT\n>b\nACGA", ["ACGT", "ACGA"]),
        (
            "#NEXUS\nbegin data; dimensions ntax=1 nchar=4; format interleave;"
            "matrix\n'a b' AC\n\na_b GT\n;",
            ["ACGT"],
        ),
    ],
    ids=["dots with a repeat", "MACSE", "PAML", "underscore"],
)
def test_rows_as_other_programs_write_them(text, rows):
    assert parse_sequences(text, "a").sequences == rows
