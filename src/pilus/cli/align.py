"""`pilus align` and `pilus align score`."""

from __future__ import annotations

from json import dumps
from pathlib import Path

from cyclopts import App

from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search

app = App(name="align")


@app.default
def align(
    file: Path,
    /,
    *more: Path,
    format: str = "fasta",
    alphabet: str = "auto",
    codon: bool = False,
    method: str = "memetic",
    objective: str | None = None,
    matrix: str | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    population: int | None = None,
    dishes: int = 1,
    no_transfer: bool = False,
    limits: Limits = LIMITS,
    common: Common = COMMON,
) -> int:
    """Improve a multiple alignment, combine several, or align unaligned sequences.

    Parameters
    ----------
    file
        Sequences or an alignment, as FASTA, PHYLIP, NEXUS, Clustal or Stockholm.
    more
        Further alignments of the same sequences.
    format
        Also write the alignment as clustal, phylip or stockholm.
    alphabet
        dna, rna or protein, where the letters alone would mislead.
    codon
        Keep coding DNA in frame.
    method
        memetic, or slides for the plain genetic algorithm of the lecture slides.
    objective
        consistency, or sum-of-pairs (the default of the slides' method).
    matrix
        Of the sum of pairs: such as BLOSUM62, PAM250, NUC.4.4 or identity.
    gap_open
        Of the sum of pairs: the cost of a gap.
    gap_extend
        Of the sum of pairs: the further cost of each residue in a gap.
    population
        The members of each dish.
    dishes
        The number of dishes.
    no_transfer
        Pass no blocks of columns between dishes.
    """
    from pilus.align import refine

    return search(
        common,
        limits,
        [file, *more],
        lambda options: refine(
            [file, *more], method=method, objective=objective, alphabet=alphabet, codon=codon,
            matrix=matrix, gap_open=gap_open, gap_extend=gap_extend, population=population,
            dishes=dishes, transfer=not no_transfer, format=format, **options,
        ),
    )  # fmt: skip


@app.command
def score(test: Path, /, *, reference: Path, json: bool = False) -> int:
    """Give an alignment's accuracy (SP and TC) against a reference.

    Parameters
    ----------
    test
        The alignment to judge.
    reference
        An alignment of the same sequences. If it has both cases, only upper case counts.
    json
        Print the result as JSON.
    """
    from pilus.align import score

    found = score(test, reference)
    if json:
        print(dumps(found._asdict()))
    else:
        print(f"SP: {found.sp:.4f} of {found.pairs:,} pairs")
        print(f"TC: {found.tc:.4f} of {found.columns:,} columns")
    return 0
