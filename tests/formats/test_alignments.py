import io

import pytest
from Bio import AlignIO
from hypothesis import given, settings
from hypothesis import strategies as st

from pilus.errors import InputError
from pilus.formats.alignments import SUFFIXES, alignment_text, parse_sequences, read_alignment
from pilus.formats.fasta import Sequences

ROWS = {"one": "ACGT-Acg?A", "two_2": "AC.TUANG*A", "3": "--GTXACGTA"}
FILES = {
    "fasta": ">one a note\nACGT-\nAcg?A\n\n>two_2\nAC.TUANG*A\n>3\n--GTXACGTA",
    "relaxed": " 3 10\none ACGT-Acg?A\ntwo_2\tAC.TU ANG*A\n\n3   --GTXACGTA\n",
    "interleaved": "3 10 I\none ACGT-\ntwo_2 AC.TU\n3 --GTX\n\nAcg?A\nANG*A\nACGTA\n",
    "no blank line": "3 10\none ACGT-\ntwo_2 AC.TU\n3 --GTX\nAcg?A\nANG*A\nACGTA\n",
    "names repeated": "3 10\none ACGT-\ntwo_2 AC.TU\n3 --GTX\n\none Acg?A\ntwo_2 ANG*A\n3 ACGTA",
    "sequential": "3 10\none\nACGT-\nAcg?A\ntwo_2 AC.TU\nANG*A\n3 --GTX\nACGTA\n",
    "clustal": "CLUSTAL W (1.83)\n\none ACGT- 4\ntwo_2 AC.TU\n3 --GTX\n      * .\n\n"
    "one Acg?A\ntwo_2 ANG*A\n3 ACGTA\n",
    "stockholm": "# STOCKHOLM 1.0\n#=GF ID x\none ACGT-\n#=GR one SS .....\ntwo_2 AC.TU\n"
    "3 --GTX\n\none Acg?A\ntwo_2 ANG*A\n3 ACGTA\n//\n",
    "nexus": "#nexus [it's [nested];]\nbegin taxa; dimensions ntax=3; end;\nBEGIN characters;\n"
    "dimensions nchar = 10; format gap=~ matchchar=: interleave;\nmatrix\none ACGT~[5]\n"
    "'two_2' ::.:U\n3 ~~::X\n\none Acg?A\ntwo_2 ANG*A\n3 AC{G}TA\n;\nend;",
    "nexus wrapped": "#NEXUS\nbegin data; dimensions ntax=3 nchar=10;\nmatrix one\nACGT-\nAcg?A\n"
    "two_2 AC.TU\nANG*A\n3 --GTXACGTA;end;",
}
NEXUS = "#NEXUS\nbegin data; dimensions ntax=2 nchar=4; matrix\n{};end;"


def parsed(text):
    rows = parse_sequences(text, "in")
    return list(zip(rows.names, rows.sequences, strict=True))


@pytest.mark.parametrize("kind", FILES)
def test_every_layout_gives_the_same_rows(kind, tmp_path):
    assert parsed(FILES[kind]) == list(ROWS.items())
    path = tmp_path / "saved"
    path.write_bytes(("\ufeffMy data\n\n" + FILES[kind] + "\n\n").replace("\n", "\r\n").encode())
    assert read_alignment(path).sequences == list(ROWS.values())


def test_names_come_out_as_they_went_in():
    strict = "2 4\nHomo sap. ACGT\nPan_trogloACGA\n"
    assert parsed(strict) == [("Homo sap.", "ACGT"), ("Pan_troglo", "ACGA")]
    quoted = NEXUS.format("'it''s [a]; b' AC(AG)T\nb_c ACGT")
    assert parsed(quoted) == [("it's [a]; b", "ACRT"), ("b_c", "ACGT")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("ACGT", "is not FASTA"),
        (">a\nAC\n>b\nAC\n>a\nAC", "duplicate names: a;"),
        ("2 2\na AC\na AC", "duplicate names: a;"),
        ("CLUSTAL\n\na AC\nb AC\na AC", "duplicate names: a;"),
        ("CLUSTAL\n\na AC\na AC\n\na AC\na AC", "duplicate names: a;"),
        (NEXUS.format("a ACGT\na ACGT"), "duplicate names: a;"),
        (">a\nAC\n>b\nACG\n>c\nAC", r"ragged.*b \(3\)"),
        ("3 4\na ACGT\nb ACG\nc ACGT", "ragged row b has 3"),
        (NEXUS.format("a ACG\nb ACGT"), "ragged row a has 3"),
        (">a\nAC\n>b\n-.\n>c\n", "all gaps: b, c;"),
        ("3 2\na AC\nb AC", "promises 3 rows"),
        ("2 6\nAA AC\nAC GT\nCC AC\nAC GT", "both as sequential and as interleaved"),
        ("# STOCKHOLM 1.0\na AC", "closing '//'"),
        ("# STOCKHOLM 1.0\na AC\n//\nb AC\n//", "more than one"),
        (NEXUS.format("a AC[GT"), "never closed"),
    ],
)
def test_bad_files_are_named(text, message, tmp_path):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(InputError, match=message):
        read_alignment(tmp_path / "bad")


@pytest.mark.parametrize("kind", SUFFIXES)
def test_biopython_and_we_read_what_we_write(kind):
    rows = Sequences(["a_name/over-ten", "b"], ["ACgT-" * 30, "AC--N" * 30], ["note", ""])
    text = alignment_text(rows, kind, [0.5] * 150)
    theirs = AlignIO.read(io.StringIO(text), kind.replace("phylip", "phylip-relaxed"))
    expected = list(zip(rows.names, rows.sequences, strict=True))
    assert [(record.id, str(record.seq)) for record in theirs] == parsed(text) == expected


@pytest.mark.parametrize(
    ("name", "kind"), [("rana64.nex", "nexus"), ("zilla500.phy", "phylip-relaxed")]
)
def test_real_files_agree_with_biopython(name, kind, shared_data):
    path = shared_data / "phylo" / name
    assert read_alignment(path).sequences == [str(row.seq) for row in AlignIO.read(path, kind)]


def test_a_name_that_a_format_would_alter_is_refused():
    with pytest.raises(InputError, match="'a b'"):
        alignment_text(Sequences(["a b"], ["AC"], [""]), "phylip")


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(list(FILES.values())), st.data())
def test_a_damaged_file_gives_rows_or_a_message(text, data):
    for _ in range(3):
        at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 6))
        text = (
            text[:at] + data.draw(st.text("\n ;'[]{}=>#/0A-\x0c²", max_size=3)) + text[at + cut :]
        )
    try:
        rows = parse_sequences(text, "in")
    except InputError as error:
        assert str(error).startswith("in")
    else:
        assert len(set(rows.names)) == len(rows.sequences) > 0


def test_whole_headers_are_the_names_where_first_words_repeat():
    text = ">Homo sapiens\nAC\n>Homo erectus\nAG\n>Pan\nAT"
    assert parsed(text) == [("Homo sapiens", "AC"), ("Homo erectus", "AG"), ("Pan", "AT")]


def test_dots_that_stand_for_the_first_row_are_spelt_out():
    rows = parsed("3 10\na ACGTAC-TAC\nb ..A...-...\nc T.....G..-")
    assert rows == [("a", "ACGTAC-TAC"), ("b", "ACATAC-TAC"), ("c", "TCGTACGTA-")]
    gapped = [("a", "ACGTACGTAC"), ("b", "AC........"), ("c", ".......TAA")]
    assert parsed("".join(f">{name}\n{row}\n" for name, row in gapped)) == gapped
