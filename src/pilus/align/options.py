"""The options of `refine`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from pilus.api.options import RunOptions
from pilus.errors import InputError, check_count, check_counts, check_option
from pilus.options import flag

if TYPE_CHECKING:
    from pilus.formats.alignments import Source

METHODS = "auto", "memetic", "progressive", "slides"
OBJECTIVES = "consistency", "sum-of-pairs"


@dataclass(frozen=True)
class AlignOptions(RunOptions):
    """The arguments of `refine`, and the flags of `pilus align`.

    Parameters
    ----------
    data
        Sequences or an alignment, as FASTA, PHYLIP, NEXUS, Clustal or Stockholm. In Python also a
        dict of rows by name, or a list of inputs that hold the same sequences.
    add
        Sequences or fragments to put into the alignment `data`, whose columns are kept.
    keep_length
        With `add`, leave out the residues that would need new columns.
    trim
        Also write trimmed.fa, with the columns that have at least this confidence, such as 0.7.
    reorient
        Whether to turn nucleotide rows to the strand that most rows are on.
    method
        "progressive" joins profiles, and "memetic" compares all sequences in pairs and then
        searches. "auto" searches only where that is cheap or the alignment is in doubt. "slides"
        is the plain genetic algorithm of Smedinghoff's lecture slides.
    objective
        "consistency", or "sum-of-pairs", which is the default for the slides' method.
    alphabet
        "dna", "rna" or "protein", where the letters alone would mislead.
    codon
        Align coding DNA by codons, in each row's own frame.
    genetic_code
        With `codon`, NCBI's number of the code, such as 2 for vertebrate mitochondria.
    matrix
        Of the sum of pairs: such as BLOSUM62, PAM250, NUC.4.4 or identity.
    gap_open
        Of the sum of pairs: the cost of a gap.
    gap_extend
        Of the sum of pairs: the further cost of each residue in a gap.
    population
        The members of each dish. By default, one for each alignment that the search starts from.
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
    add: Source | None = field(default=None, metadata=flag(Path, stored=False))
    keep_length: bool = field(default=False, metadata=flag(stored=False))
    trim: float | None = field(default=None, metadata=flag(stored=False))
    reorient: bool = True
    method: str = "auto"
    objective: str | None = None
    alphabet: str = "auto"
    codon: bool = False
    genetic_code: int = 1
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
        check_count("genetic_code", self.genetic_code)
        if self.genetic_code != 1 and not self.codon:
            raise InputError("a genetic code goes with --codon; add it")
        if self.keep_length and self.add is None:
            raise InputError("--keep-length goes with --add; give the sequences to add")
        if self.trim is not None and not (isinstance(self.trim, Real) and 0 <= self.trim <= 1):
            raise InputError(f"trim is a confidence from 0 to 1, not {self.trim!r}")
        if self.asks_for_search and (self.add is not None or self.method == "progressive"):
            raise InputError(
                "--add and the method progressive make no search; leave out the search's method, "
                "objective, population and dishes"
            )

    @property
    def asks_for_search(self) -> bool:
        """Whether an option is set that only a search can follow."""
        shaped = self.objective or self.population or self.dishes > 1
        return bool(shaped) or self.method in ("memetic", "slides")

    @property
    def scored_by(self) -> str:
        """The objective that is named, or the method's own."""
        return self.objective or OBJECTIVES[self.method == "slides"]
