import pytest

from pilus.numerics.alphabets import guess_alphabet


@pytest.mark.parametrize(
    ("sequences", "alphabet"),
    [
        (["acgt-acgt", "ACGTNNNN?"], "dna"),
        (["ACGUACGU"], "rna"),
        (["RYSWKMBDHVNRYKMSWACRY" * 8], "dna"),
        (["ACGT" * 30 + "E"], "dna"),
        (["----", ""], "dna"),
        (["MKVLAAGIVGLLLAQPSEF"], "protein"),
        (["mkwvhrdsy"], "protein"),
        (["MKVHAGSTW", "MRVDAGSTY"] * 20, "protein"),
        (["GTGYCAGCMGCCGCGGTAA", "GGACTACHVGGGTWTCTAAT"], "dna"),
    ],
)
def test_the_alphabet_is_told_from_the_letters(sequences, alphabet):
    assert guess_alphabet(sequences) == alphabet
