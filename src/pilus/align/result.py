"""What `refine` returns, and the files that it writes."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pilus.align.accuracy import agreement
from pilus.align.data.family import Family
from pilus.api.result import Record, Result
from pilus.errors import check_option
from pilus.formats.alignments import SUFFIXES, alignment_text
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.numerics.arrays import Array, Flags, Floats
from pilus.options import documented

if TYPE_CHECKING:
    from pilus.report.page import Section


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class AlignResult(Result):
    """An alignment: `best` holds its rows by name, and `fitness` its score.

    Attributes
    ----------
    confidence
        For each column, the mean probability that two of its residues belong together.
    input_scores
        The score of each input alignment.
    columns
        Each residue's (or codon's) column, through all rows in order.
    family, format
        The input, and what `save` writes beside FASTA.
    compared
        False if the run stopped while it was comparing pairs of sequences. The alignment is then
        an input or a rough one, its score a sum of pairs, and its confidence 0.
    """

    tool: ClassVar[str] = "align"
    files = ("alignment.fa", "alignment.aln", "alignment.phy", "alignment.sto", "confidence.tsv")

    confidence: Floats
    input_scores: list[float]
    columns: Array
    family: Family
    format: str
    compared: bool

    def write(self, path: str | os.PathLike[str], format: str = "fasta") -> None:
        """Write the alignment as fasta, clustal, phylip or stockholm."""
        check_option("format", format, SUFFIXES)
        rows = self.family.written(self.columns)
        write_text(Path(path), alignment_text(rows, format, self.confidence.tolist()))

    def details(self) -> Record:
        confidence = self.confidence[:: 3 if self.family.codon else 1]
        return {
            "fitness": self.fitness,
            "objective": self.settings["objective"] if self.compared else "sum-of-pairs",
            "compared": self.compared,
            "alphabet": self.family.alphabet,
            "sequences": len(self.family),
            "columns": len(self.confidence),
            "mean_confidence": float(confidence[self.columns].mean()),
            "input_scores": self.input_scores,
            "input_pairs_kept": [agreement(self.columns, old).sp for old in self.family.given],
        }

    def headline(self) -> list[str]:
        facts = self.details()
        lines = [
            f"{facts['sequences']:,} {facts['alphabet']} sequences in {facts['columns']:,} columns"
            f"; mean confidence {facts['mean_confidence']:.2f}",
            f"score ({facts['objective']}): {self.fitness:,.1f}",
        ]
        lines += ["the comparison of pairs was cut short, so this is rough"] * (not self.compared)
        pairs = zip(self.input_scores, facts["input_pairs_kept"], strict=True)
        return lines + [
            f"input alignment {k}: score {score:,.1f}; {kept:.1%} of its residue pairs are kept"
            for k, (score, kept) in enumerate(pairs, 1)
        ]

    def write_files(self, folder: Path) -> None:
        for kind in dict.fromkeys(("fasta", self.format)):
            self.write(folder / f"alignment{SUFFIXES[kind]}", kind)
        depths = np.repeat(np.bincount(self.columns), 3 if self.family.codon else 1)
        rows = zip(range(1, len(depths) + 1), depths, self.confidence.round(4), strict=True)
        write_table(folder / "confidence.tsv", ("column", "residues", "confidence"), rows, "\t")

    def figure_data(self) -> Record:
        data = {"names": list(self.best), "rows": list(self.best.values())}
        data["confidence"] = self.confidence.round(3).tolist()
        if len(self.family.given):
            moved = np.repeat(self._moved(), 3 if self.family.codon else 1)
            data["moved"] = np.flatnonzero(moved).tolist()
        return data

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.align.figures import sections

        return sections(record, data)

    def _moved(self) -> Flags:
        """Residues apart from the largest group of their column, here or in the first input."""
        cells = self.columns.astype(np.int64) << 32 | self.family.given[0]
        groups, members, sizes = np.unique(cells, return_inverse=True, return_counts=True)
        stayed = np.ones(len(groups), np.bool_)
        for column in groups >> 32, groups & 0xFFFFFFFF:
            order = np.lexsort((-sizes, column))
            stayed[order[1:]] &= np.diff(column[order]) > 0
        return np.asarray(~stayed[members])
