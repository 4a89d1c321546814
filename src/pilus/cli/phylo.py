"""`pilus phylo`."""

from __future__ import annotations

from pathlib import Path

from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search


def phylo(
    alignment: Path,
    /,
    *,
    model: str = "auto",
    alphabet: str = "auto",
    outgroup: str | None = None,
    bootstrap: int = 0,
    no_alrt: bool = False,
    tree: Path | None = None,
    score: bool = False,
    fixed_lengths: bool = False,
    method: str = "default",
    start: str | None = None,
    dishes: int | None = None,
    stall: int | None = None,
    no_transfer: bool = False,
    limits: Limits = LIMITS,
    common: Common = COMMON,
) -> int:
    """Infer a maximum-likelihood tree, and write it to best.nwk.

    Parameters
    ----------
    alignment
        Aligned DNA, RNA or protein: FASTA, PHYLIP, NEXUS, Clustal or Stockholm.
    model
        JC, K80, HKY, GTR, LG, WAG or JTT, then any of +F, +FQ, +I, +G4 and +ASC. Braces fix a
        value, as in HKY{4.0}+G4{0.5}. With auto, the best by BIC.
    alphabet
        dna, rna or protein, where the letters alone would mislead.
    outgroup
        The taxa to root the tree on, with commas between them. Without them it is unrooted.
    bootstrap
        The number of bootstrap replicates.
    no_alrt
        Skip the SH-aLRT support values.
    tree
        A Newick file of trees to start from.
    score
        Do not search: fit the lengths and the model on that tree.
    fixed_lengths
        With --score, keep the tree's branch lengths too.
    method
        default, gaml or garli.
    start
        How start trees are made: parsimony, or as for gaml random.
    dishes
        The number of populations.
    stall
        The generations without a gain that end the search; raise it to search harder.
    no_transfer
        Pass no clades between trees or dishes.
    """
    from pilus.phylo import infer

    return search(
        common,
        limits,
        [alignment, tree] if tree else [alignment],
        lambda options: infer(
            alignment, model=model, alphabet=alphabet, method=method, tree=tree, score=score,
            fixed_lengths=fixed_lengths, start=start, dishes=dishes, stall=stall,
            transfer=not no_transfer, alrt=not no_alrt, bootstrap=bootstrap,
            outgroup=outgroup or (), **options,
        ),
    )  # fmt: skip
