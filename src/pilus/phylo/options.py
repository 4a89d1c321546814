"""The options of `infer`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pilus.api.options import RunOptions
from pilus.errors import InputError, check_counts, check_option
from pilus.options import flag

if TYPE_CHECKING:
    from pilus.formats.alignments import Source

METHODS = "default", "gaml", "garli"
STARTS = "parsimony", "random"
MOST_REPLICATES, MOST_DISHES = 10_000, 1000


@dataclass(frozen=True)
class PhyloOptions(RunOptions):
    """The arguments of `infer`, and the flags of `pilus phylo`.

    Parameters
    ----------
    alignment
        Aligned DNA, RNA or protein: FASTA, PHYLIP, NEXUS, Clustal or Stockholm. In Python also a
        dict from names to sequences.
    model
        JC, K80, HKY, GTR, LG, WAG or JTT, then any of +F, +FQ, +I, +G4 and +ASC. Braces fix a
        value, as in HKY{4.0}+G4{0.5}. With "auto", the best by BIC.
    alphabet
        "dna", "rna" or "protein", where the letters alone would mislead.
    outgroup
        The taxa to root the tree on, with commas between them. Without them it is unrooted.
    bootstrap
        The number of bootstrap replicates.
    alrt
        Whether to give SH-aLRT support values.
    tree
        A Newick file of trees to start from; or in Python its text.
    score
        Do not search: fit the lengths and the model on that tree.
    fixed_lengths
        When scoring, keep the tree's branch lengths too.
    method
        "default", "gaml" or "garli".
    start
        How start trees are made: "parsimony", or as for gaml "random".
    dishes
        The number of populations.
    stall
        The generations without a gain that end the search; raise it to search harder.
    transfer
        Whether clades pass between trees and between dishes.
    """

    alignment: Source = field(metadata=flag(Path, stored=False))
    _: KW_ONLY
    model: str = "auto"
    alphabet: str = "auto"
    outgroup: str | Sequence[str] | None = field(default=None, metadata=flag(str, stored=False))
    bootstrap: int = 0
    alrt: bool = field(default=True, metadata=flag(stored=False))
    tree: str | os.PathLike[str] | None = field(default=None, metadata=flag(Path, stored=False))
    score: bool = False
    fixed_lengths: bool = False
    method: str = "default"
    start: str | None = None
    dishes: int | None = None
    stall: int | None = None
    transfer: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("method", self.method, METHODS)
        check_option("start", self.start_trees, STARTS)
        check_counts(self, bootstrap=0, dishes=1, stall=1)
        if self.bootstrap > MOST_REPLICATES or (self.dishes or 0) > MOST_DISHES:
            raise InputError(
                f"the limits are {MOST_REPLICATES:,} replicates and {MOST_DISHES:,} dishes"
            )
        if self.score and self.tree is None:
            raise InputError("score evaluates a given tree; name one with the option tree")
        if self.fixed_lengths and not self.score:
            raise InputError(
                "lengths can be fixed only when a tree is scored; add the option score"
            )

    @property
    def start_trees(self) -> str:
        """The kind of start that is named, or the method's own."""
        return STARTS[self.method == "gaml"] if self.start is None else self.start
