"""The options of `refine`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pilus.api.options import RunOptions
from pilus.errors import InputError, check_count, check_counts, check_option
from pilus.options import flag

if TYPE_CHECKING:
    from pilus.formats.alignments import Source

METHODS = "memetic", "slides"
OBJECTIVES = "consistency", "sum-of-pairs"


@dataclass(frozen=True)
class AlignOptions(RunOptions):
    """The arguments of `refine`, and the flags of `pilus align`.

    Parameters
    ----------
    data
        Sequences or an alignment, as FASTA, PHYLIP, NEXUS, Clustal or Stockholm. In Python also a
        dict of rows by name, or a list of inputs that hold the same sequences.
    method
        "memetic", or "slides" for the plain genetic algorithm of Smedinghoff's lecture slides.
    objective
        "consistency", or "sum-of-pairs", which is the default for the slides' method.
    alphabet
        "dna", "rna" or "protein", where the letters alone would mislead.
    codon
        Align coding DNA by whole codons.
    matrix
        Of the sum of pairs: such as BLOSUM62, PAM250, NUC.4.4 or identity.
    gap_open
        Of the sum of pairs: the cost of a gap.
    gap_extend
        Of the sum of pairs: the further cost of each residue in a gap.
    population
        The members of each dish. One member in one dish is a hill-climb.
    dishes
        The number of dishes.
    transfer
        Whether the memetic method's dishes pass blocks of columns to each other.
    format
        Also write the alignment as "clustal", "phylip" or "stockholm".
    """

    data: Source | Sequence[Source] = field(
        metadata=flag(Path, stored=False, more="Further alignments of the same sequences.")
    )
    _: KW_ONLY
    method: str = "memetic"
    objective: str | None = None
    alphabet: str = "auto"
    codon: bool = False
    matrix: str | None = None
    gap_open: float | None = None
    gap_extend: float | None = None
    population: int | None = None
    dishes: int = 1
    transfer: bool = True
    format: str = field(default="fasta", metadata=flag(stored=False))

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("method", self.method, METHODS)
        check_option("objective", self.scored_by, OBJECTIVES)
        check_count("dishes", self.dishes)
        check_counts(self, population=1)
        costs = self.matrix, self.gap_open, self.gap_extend
        if self.scored_by == "consistency" and costs != (None, None, None):
            raise InputError("a matrix and gap costs go with the objective sum-of-pairs; choose it")

    @property
    def scored_by(self) -> str:
        """The objective that is named, or the method's own."""
        return self.objective or OBJECTIVES[self.method == "slides"]
