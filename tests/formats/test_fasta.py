import gzip

import pytest

from pilus.errors import InputError
from pilus.formats import fasta

CLEAN = ">a first one\nACGT\nacgu\n>b\n>a\nNN-T\n"
READ = ["a", "b", "a"], ["ACGTacgu", "", "NN-T"], ["first one", "", ""]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.replace("ACGT", "AC GT\n; a comment").replace(">", "  > "),
        "\ufeffPeaks of March\n\n" + CLEAN,
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_as_people_save_them(text, pack, tmp_path):
    (path := tmp_path / "x.fa").write_bytes(pack(text.encode()))
    assert fasta.read_fasta(path) == READ


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "is empty"),
        ("ACGT\n", "no line that starts with '>'"),
        ("\n" + "ACGT" * 6 + "\n>b\nAC", "line 2: a sequence has no header"),
        (">a\nACGT>b\nAC", "within the sequence of 'a'"),
    ],
)
def test_bad_files_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        fasta.parse_fasta(text, "x.fa")


@pytest.mark.parametrize("size", range(1, 45))
def test_a_stream_gives_the_same_records_wherever_it_is_cut(size, monkeypatch):
    text = "title\n" + CLEAN
    parts = [text[i : i + size] for i in range(0, len(text), size)]
    monkeypatch.setattr(fasta, "text_parts", lambda path: iter(parts))
    assert list(fasta.stream_fasta("x")) == list(zip(*READ[:2], strict=True))
