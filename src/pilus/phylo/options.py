"""The options of `infer`."""

from __future__ import annotations

import os
import re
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
        dict from names to sequences, or a list of alignments. Several are joined by name, each as
        a partition.
    model
        A matrix such as HKY, TN, GTR, LG, mtMAM or a PAML file, then any of +F, +FO, +FQ, +I, +G4,
        +R3 and +ASC. Braces fix a value, as in HKY{4.0}+G4{0.5}. With "auto", the one that the
        partitions' file names, or else the best by BIC.
    partitions
        A RAxML or NEXUS file of partitions. Without it the alignment's own charsets are used, and
        with "none" they are not.
    codon_positions
        Divide each partition of DNA into its three codon positions.
    merge
        Merge alike partitions for as long as the BIC falls.
    constant_sites
        For an alignment of SNPs, the counts of the constant sites A, C, G and T that it leaves
        out, with commas between them.
    alphabet
        "dna", "rna" or "protein", where the letters alone would mislead.
    outgroup
        The taxa to root the tree on, with commas between them. Without them it is unrooted.
    constraint
        A tree whose clades must be kept. It may lack taxa, and have nodes of many branches.
    fast
        Search by a single quick climb.
    ufboot
        The number of ultrafast bootstrap replicates; 1000 is usual.
    bootstrap
        The number of standard bootstrap replicates.
    alrt
        Whether to give SH-aLRT support values.
    tree
        A Newick or NEXUS file of trees to start from; or in Python also Newick text.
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

    alignment: Source | Sequence[Source] = field(
        metadata=flag(Path, stored=False, more="Further alignments.")
    )
    _: KW_ONLY
    model: str = "auto"
    partitions: str | os.PathLike[str] | None = field(
        default=None, metadata=flag(Path, stored=False)
    )
    codon_positions: bool = False
    merge: bool = False
    constant_sites: str | Sequence[int] | None = field(
        default=None, metadata=flag(str, stored=False)
    )
    alphabet: str = "auto"
    outgroup: str | Sequence[str] | None = field(default=None, metadata=flag(str, stored=False))
    constraint: str | os.PathLike[str] | None = field(
        default=None, metadata=flag(Path, stored=False)
    )
    fast: bool = False
    ufboot: int = 0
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
        check_counts(self, bootstrap=0, ufboot=0, dishes=1, stall=1)
        if max(self.bootstrap, self.ufboot) > MOST_REPLICATES or (self.dishes or 0) > MOST_DISHES:
            raise InputError(
                f"the limits are {MOST_REPLICATES:,} replicates and {MOST_DISHES:,} dishes"
            )
        if self.method != "default" and (self.fast or self.constraint is not None):
            raise InputError(f"fast and constraint are for the default method, not {self.method}")
        if self.ufboot and (self.bootstrap or self.fixed_lengths):
            raise InputError("ufboot goes with neither bootstrap nor fixed lengths; choose one")
        if not isinstance(self.model, str):
            raise InputError(f"model must be text, such as 'GTR+F+G4'; not {self.model!r:.80}")
        if self.score and self.tree is None:
            raise InputError("score evaluates a given tree; name one with the option tree")
        if self.fixed_lengths and not self.score:
            raise InputError(
                "lengths can be fixed only when a tree is scored; add the option score"
            )

    @property
    def constant_counts(self) -> list[int]:
        """The four counts of constant sites, if they are given."""
        if (given := self.constant_sites) is None:
            return []
        words = given.replace(",", " ").split() if isinstance(given, str) else list(map(str, given))
        if len(words) != 4 or not all(re.fullmatch("[0-9]{1,10}", word) for word in words):
            raise InputError(
                f"constant_sites takes four counts, as in 9000,8000,8500,9100; not {given!r:.80}"
            )
        return list(map(int, words))

    @property
    def start_trees(self) -> str:
        """The kind of start that is named, or the method's own."""
        return STARTS[self.method == "gaml"] if self.start is None else self.start
