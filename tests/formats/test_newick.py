import io
import math

import pytest
from Bio import Phylo
from hypothesis import given, settings
from hypothesis import strategies as st

from pilus.errors import InputError
from pilus.formats.newick import Nodes, newick_text, parse_newick, read_newick

QUICK = settings(max_examples=300, derandomize=True, database=None, deadline=None)


def test_a_tree_is_read_as_written():
    (tree,) = parse_newick("[&U] ((a_1:1e-2,'b ''x'':(y)':2[note])95/80:0.5,\n c) root ;\n")
    assert tree.parents == [-1, 0, 1, 1, 0]
    assert tree.labels == ["root", "95/80", "a_1", "b 'x':(y)", "c"]
    assert tree.lengths[1:4] == [0.5, 0.01, 2.0]
    assert math.isnan(tree.lengths[4])


def test_several_trees_and_a_missing_last_semicolon(tmp_path):
    (tmp_path / "t.nwk").write_bytes(b"\xef\xbb\xbf(a,b,c);\r\n\r\n(c,(a,b))")
    assert [newick_text(tree) for tree in read_newick(tmp_path / "t.nwk")] == [
        "(a,b,c);",
        "(c,(a,b));",
    ]


def test_biopython_reads_our_quotes():
    names = ["plain_1", "two words", "a:b", "x(1)", "semi;colon", "a,b", "[c]", "é|=1"]
    tree = Nodes([-1] + [0] * len(names), ["", *names], [math.nan] + [0.1] * len(names))
    theirs = Phylo.read(io.StringIO(newick_text(tree)), "newick")
    assert [tip.name for tip in theirs.get_terminals()] == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no tree"),
        ("#NEXUS\nbegin trees;", "line 1, column 1: a Newick tree starts with"),
        ("((a,b),c;", "column 9: the tree ends with a \\( still open"),
        ("(a,b)),c;", "column 6: this \\) is outside the tree"),
        ("(a,,b);", "a tip has no name"),
        ("(a,\nHomo sapiens);", "line 2, column 6: 'sapiens' is out of place"),
        ("(a:x,b);", "'x' is no branch length"),
        ("(a:nan,b);", "no branch length"),
        ("(a:1:2,b);", "out of place"),
        ("('a,b);", "no partner"),
        ("(a,b)(c,d);", "out of place"),
    ],
)
def test_a_fault_is_placed(text, message):
    with pytest.raises(InputError, match=message):
        parse_newick(text)


def test_depth_has_no_limit():
    text = "(" * 50_000 + "a" + ",b)" * 50_000 + ";"
    assert newick_text(parse_newick(text)[0]) == text


@QUICK
@given(st.lists(st.text(min_size=1), min_size=2, max_size=5))
def test_any_name_comes_back(names):
    tree = Nodes([-1] + [0] * len(names), ["", *names], [0.25] * (len(names) + 1))
    assert parse_newick(newick_text(tree)) == [tree]


@QUICK
@given(st.text("(((,,))):;'[] ab1.\n", max_size=14))
def test_any_text_is_a_tree_or_a_message(text):
    try:
        written = newick_text(parse_newick("(" + text)[0])
    except InputError as error:
        assert "line" in str(error)
    else:
        assert newick_text(parse_newick(written)[0]) == written
