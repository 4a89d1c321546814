"""What `infer` found."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pilus.api.result import Record, Result
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.options import documented

if TYPE_CHECKING:
    from pilus.report.page import Section

PRINTED_CHARACTERS, PRINTED_ROWS = 2000, 30
TABLE = (
    "alignment",
    "taxa",
    "sites",
    "model",
    "log_likelihood",
    "bic",
    "tree_length",
    "fitted_model",
)
"""The columns of trees.tsv."""
_STAGES = {
    "model": "the choice of model", "search": "the search", "polish": "the last fit",
    "ufboot": "the ultrafast bootstrap", "bootstrap": "the bootstrap",
    "support": "the SH-aLRT test",
}  # fmt: skip


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class PhyloResult(Result):
    """A tree. `best` and `newick` are its text, and `fitness` is its `log_likelihood`.

    Attributes
    ----------
    model, fitted_model, parameters
        The model's name; the same with its values in braces, which `infer` reads back; and those
        values by name. With partitions the first two are as in a charpartition.
    partitions, partition_file
        If there are several: for each one after merging, its name, columns, sites, model, rate,
        log-likelihood and parameters; and a NEXUS file's text that holds them.
    models
        Each model that "auto" tried, best first: its log-likelihood, parameters and BIC, its
        partition, and whether it was "pruned" before its fit had converged.
    free_parameters, bic
        Of the final tree, with its branch lengths.
    methods
        What was done, in sentences for a paper.
    saturated, outgroup_is_clade
        The taxa that lie beyond a saturated branch, and whether the root is where it was asked for.
    tree_length, taxa, outgroup
        The sum of the branch lengths, the number of taxa, and those that the tree is rooted on.
    sites
        The columns that count: not those of gaps alone, nor under +ASC the constant ones.
    support
        What the labels of the inner branches are, in their order: "SH-aLRT", "UFBoot", "bootstrap".
    bootstrap_trees, consensus
        In Newick: the finished standard replicates, and the majority-rule consensus of either kind.
    unfinished
        The stage that a stop cut short, if any: "model", "search", "polish", "ufboot",
        "bootstrap" or "support".
    """

    tool: ClassVar[str] = "phylo"
    files = ("best.nwk", "bootstrap.nwk", "consensus.nwk", "partitions.nex")

    model: str
    fitted_model: str
    parameters: dict[str, float]
    partitions: list[Record]
    partition_file: str | None
    models: list[Record]
    free_parameters: int
    bic: float
    methods: str
    saturated: list[str]
    outgroup_is_clade: bool
    consensus: str | None
    tree_length: float
    taxa: int
    sites: int
    support: list[str]
    outgroup: list[str]
    bootstrap_trees: list[str]
    unfinished: str | None

    @property
    def newick(self) -> str:
        return str(self.best)

    @property
    def log_likelihood(self) -> float:
        return float(self.fitness)

    def details(self) -> Record:
        names = (
            "log_likelihood fitness newick model fitted_model parameters models tree_length taxa "
            "sites support outgroup unfinished partitions free_parameters bic methods saturated "
            "consensus"
        )
        details = {name: getattr(self, name) for name in names.split()}
        return details | {"replicates": len(self.bootstrap_trees)}

    def headline(self) -> list[str]:
        root = f"rooted on {', '.join(self.outgroup)}" if self.outgroup else "unrooted"
        length = f"length {self.tree_length:.5g}"
        model = f"model: {self.model}" + f" (best of {len(self.models)} by BIC)" * bool(self.models)
        if self.partitions:
            model = f"partitions: {len(self.partitions):,}, with BIC {self.bic:.2f}"
        lines = [
            f"log-likelihood: {self.log_likelihood:.4f}",
            model,
            *(
                f"  {x['name'][:60]}: {x['model']}, {x['sites']:,} sites, rate {x['rate']:.3g}"
                for x in self.partitions[:PRINTED_ROWS]
            ),
            f"tree: {self.taxa:,} taxa, {self.sites:,} sites, {length}, {root}",
        ]
        if self.support:
            count = len(self.bootstrap_trees)
            replicates = f" ({count:,} replicates)" * bool(count)
            lines.append(f"support in percent: {'/'.join(self.support)}{replicates}")
        if len(self.newick) <= PRINTED_CHARACTERS:
            lines.append(self.newick)
        if self.unfinished:
            lines.append(f"{_STAGES[self.unfinished]} was cut short")
        return lines

    def write_files(self, folder: Path) -> None:
        write_text(folder / "best.nwk", self.newick + "\n")
        if self.bootstrap_trees:
            write_text(folder / "bootstrap.nwk", "\n".join(self.bootstrap_trees) + "\n")
        if self.consensus:
            write_text(folder / "consensus.nwk", self.consensus + "\n")
        if self.partition_file:
            write_text(folder / "partitions.nex", self.partition_file)

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.phylo.figures import sections

        return sections(record)


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class GeneTrees(Result):
    """A tree for each alignment. `best` lists their texts, and `fitness` is their sum.

    Attributes
    ----------
    trees
        For each finished alignment, in the order given: its name as "alignment", and "newick",
        "log_likelihood", "model", "fitted_model", "bic", "taxa", "sites", "tree_length",
        "support", "saturated" and "consensus" as in `PhyloResult`.
    unfinished
        The alignments that a stop left without a tree.
    """

    tool: ClassVar[str] = "phylo"
    files = ("trees.nwk", "trees.tsv", "consensus.nwk")

    trees: list[Record]
    unfinished: list[str]

    def details(self) -> Record:
        return {"fitness": self.fitness, "trees": self.trees, "unfinished": self.unfinished}

    def headline(self) -> list[str]:
        lines = [
            f"{x['alignment']}: {x['log_likelihood']:.4f} under {x['model'][:60]}"
            for x in self.trees[:PRINTED_ROWS]
        ]
        lines.append(f"trees: {len(self.trees):,}")
        return lines + [f"{len(self.unfinished):,} alignments were cut short"] * bool(
            self.unfinished
        )

    def write_files(self, folder: Path) -> None:
        write_text(folder / "trees.nwk", "".join(tree["newick"] + "\n" for tree in self.trees))
        rows = ([tree[column] for column in TABLE] for tree in self.trees)
        write_table(folder / "trees.tsv", TABLE, rows, "\t")
        if agreed := [tree["consensus"] + "\n" for tree in self.trees if tree["consensus"]]:
            write_text(folder / "consensus.nwk", "".join(agreed))

    sections = staticmethod(PhyloResult.sections)
