"""What `infer` found."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pilus.api.result import Record, Result
from pilus.formats.atomic import write_text
from pilus.options import documented

if TYPE_CHECKING:
    from pilus.report.page import Section

PRINTED_CHARACTERS = 2000
_STAGES = {
    "model": "the choice of model", "search": "the search", "polish": "the last fit",
    "bootstrap": "the bootstrap", "support": "the SH-aLRT test",
}  # fmt: skip


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class PhyloResult(Result):
    """A tree. `best` and `newick` are its text, and `fitness` is its `log_likelihood`.

    Attributes
    ----------
    model, fitted_model, parameters
        The model's name; the same with its values in braces, which `infer` reads back; and those
        values by name.
    models
        Each model that "auto" tried, best first: its log-likelihood, parameters and BIC.
    tree_length, taxa, outgroup
        The sum of the branch lengths, the number of taxa, and those that the tree is rooted on.
    sites
        The columns that count: not those of gaps alone, nor under +ASC the constant ones.
    support
        What the labels of the inner branches are, in their order: "SH-aLRT", "bootstrap".
    bootstrap_trees
        The finished replicates, in Newick.
    unfinished
        The stage that a stop cut short, if any: "model", "search", "polish", "bootstrap" or
        "support".
    """

    tool: ClassVar[str] = "phylo"
    files = ("best.nwk", "bootstrap.nwk")

    model: str
    fitted_model: str
    parameters: dict[str, float]
    models: list[Record]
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
            "sites support outgroup unfinished"
        )
        details = {name: getattr(self, name) for name in names.split()}
        return details | {"replicates": len(self.bootstrap_trees)}

    def headline(self) -> list[str]:
        root = f"rooted on {', '.join(self.outgroup)}" if self.outgroup else "unrooted"
        length = f"length {self.tree_length:.5g}"
        lines = [
            f"log-likelihood: {self.log_likelihood:.4f}",
            f"model: {self.model}" + f" (best of {len(self.models)} by BIC)" * bool(self.models),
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
        else:
            (folder / "bootstrap.nwk").unlink(missing_ok=True)  # it would be an earlier run's

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.phylo.figures import sections

        return sections(record)
