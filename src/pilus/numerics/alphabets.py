"""The letters of DNA, RNA and protein, with their ambiguity codes (IUPAC)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import numpy as np

Alphabet = Literal["dna", "rna", "protein"]

BASES = "ACGT"
AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
"""In the order of published substitution matrices."""

GAPS = "-.~"
UNKNOWN = "?*X"
"""Letters that stand for any residue, in either alphabet."""

IUPAC = {
    "A": "A", "C": "C", "G": "G", "T": "T", "U": "T",
    "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC",
    "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": BASES,
}  # fmt: skip
"""The bases that each nucleotide letter stands for."""

AMINO_CODES = {letter: letter for letter in AMINO_ACIDS} | {
    "B": "ND", "Z": "QE", "J": "IL", "U": AMINO_ACIDS, "O": AMINO_ACIDS, "X": AMINO_ACIDS,
}  # fmt: skip
"""The standard amino acids that each protein letter may stand for."""


def guess_alphabet(sequences: Iterable[str]) -> Alphabet:
    """Tell nucleotides from protein, whatever the case.

    A third of a protein's residues are E, F, I, L, P or Q, which are no nucleotide codes. So
    sequences without them are nucleotides however ambiguous, unless they are short and plain bases
    are too rare, as in peptides. A few stray letters among plain bases do not make a protein.
    """
    counts, longest = np.zeros(256, np.int64), 0
    for sequence in sequences:
        letters = np.frombuffer(sequence.encode("ascii", "replace").upper(), np.uint8)
        counts += np.bincount(letters, minlength=256)
        longest = max(longest, len(sequence))

    def total(letters: str) -> int:
        return int(counts[list(letters.encode())].sum())

    plain, foreign = total("ACGTU"), total("EFIJLOPQZ")
    known = plain + foreign + total("RYSWKMBDHV")
    if foreign:
        protein = foreign > 0.1 * known or (foreign > 0.02 * known and plain < 0.9 * known)
    else:
        peptides = longest <= 30 and not total("B") and total("DHV") >= 0.1 * known
        protein = plain < (0.6 if peptides else 0.25 if known < 100 else 0) * known
    if protein:
        return "protein"
    return "rna" if total("U") > total("T") else "dna"
