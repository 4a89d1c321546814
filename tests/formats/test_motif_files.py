import contextlib
import io
import random

import numpy as np
import pytest
from Bio import motifs

from pilus.errors import InputError
from pilus.formats.motifs import Matrix, jaspar_text, meme_text, parse_matrices, power_text

MATRIX = Matrix("m1", "ASN", np.array([[1, 0, 0, 0], [0, 0.5, 0.5, 0], [0.25] * 4]), 40)
MEME = meme_text([MATRIX], [-500.5], np.full(4, 0.25), "ACGT", True)
JASPAR = jaspar_text([MATRIX])


@pytest.mark.parametrize(
    "text",
    [MEME, MEME.lower(), MEME.replace("\n", " \n\n"), JASPAR, JASPAR.lower(), "title\n" + JASPAR],
)
def test_what_is_written_is_read(text):
    (read,) = parse_matrices(text, "x")
    assert (read.name, read.label.upper(), read.sites) == ("m1", "ASN", 40)
    assert np.array_equal(read.probabilities, MATRIX.probabilities)


@pytest.mark.parametrize(("text", "kind"), [(MEME, "minimal"), (JASPAR, "jaspar")])
def test_biopython_reads_our_files(text, kind):
    (read,) = motifs.parse(io.StringIO(text), kind)
    assert [list(read.counts[x]) for x in "ACGT"] == (40 * MATRIX.probabilities.T).tolist()


def test_files_without_motifs_are_valid():
    assert parse_matrices(meme_text([], [], np.full(4, 0.25), "ACGT", True), "x") == []
    assert parse_matrices(jaspar_text([]), "x") == []


def test_powers_below_the_least_float():
    assert [power_text(x) for x in (0, -500.5, -2.0001)] == ["1.0e+00", "3.2e-501", "1.0e-02"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MEME.replace("w= 3", "w= 4"), "w= 4, but 3 rows"),
        (MEME.replace("1.000000", "-1"), "line 12"),
        (MEME.replace("= ACGT", "= ACDEFGHIKLMNPQRSTVWY"), "alphabet"),
        (">seq\nACGTACGT\n", "as in a matrix"),
        (JASPAR.rsplit("T", 1)[0], "rows A, C, G and T"),
        ("1 2 x 4\n" + "1 2 3 4\n" * 5, "line 1"),
        ("hello", "holds no matrix"),
    ],
)
def test_bad_files_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_matrices(text, "x")


def test_damage_gives_a_message_or_a_valid_matrix():
    rng = random.Random(0)
    for _ in range(3000):
        text = list(rng.choice([MEME, JASPAR]))
        for _ in range(3):
            at = rng.randrange(len(text))
            text[at : at + rng.randrange(9)] = rng.choice(["", "\n", " ", "nan", "-", ">", "9e999"])
        with contextlib.suppress(InputError):
            for matrix in parse_matrices("".join(text), "x"):
                assert np.allclose(matrix.probabilities.sum(axis=1), 1)


COUNTS = [[8, 0, 2, 0], [0, 10, 0, 0], [1, 1, 1, 7], [0, 0, 10, 0], [5, 5, 0, 0]]


def lines_of(rows, separator=" "):
    return [separator.join(map(str, row)) for row in rows]


@pytest.mark.parametrize("width", [4, 5])
@pytest.mark.parametrize("form", ["homer", "transfac", "pfm", "pfm by position", "meme 4.10"])
def test_other_formats_give_the_same_matrix(form, width):
    counts = np.array(COUNTS[:width])
    numbered = [f"{k:02}  {row}  N" for k, row in enumerate(lines_of(counts), 1)]
    lines, name = {
        "homer": ([">ACTGM\tX(bZIP)/G\t6.1\t-40", *lines_of(counts / 10, "\t")], "X(bZIP)/G"),
        "transfac": (["VV", "//", "AC  M1", "XX", "ID  X", "P0  A C G T", *numbered, "//"], "M1"),
        "pfm": (lines_of(counts.T), "MA1.2"),
        "pfm by position": (lines_of(counts), "MA1.2"),
        "meme 4.10": (
            ["MEME version 4.10.0", "MOTIF  1 MEME\twidth = 5 sites = 10", "\tMotif 1 Description",
             "letter-probability matrix: alength= 4 nsites= 10", *lines_of(counts / 10)],
            "1",
        ),
    }[form]  # fmt: skip
    (matrix,) = parse_matrices("\n".join(lines), "folder/MA1.2.pfm")
    assert matrix.name == name
    assert matrix.probabilities == pytest.approx(counts / 10)


def test_a_square_homer_matrix_is_read_by_position():
    (matrix,) = parse_matrices("\n".join([">CGTA\tX\t5", *lines_of(np.eye(4)[[1, 2, 3, 0]])]), "x")
    assert matrix.probabilities.argmax(axis=1).tolist() == [1, 2, 3, 0]
