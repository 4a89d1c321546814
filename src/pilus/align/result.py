"""What `refine` returns, and the files that it writes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pilus.align.accuracy import agreement
from pilus.align.data.family import Family
from pilus.align.data.frames import Frame
from pilus.api.result import Record, Result
from pilus.errors import check_option
from pilus.formats.alignments import SUFFIXES, alignment_text, listed
from pilus.formats.atomic import replacing, write_text
from pilus.formats.csv_out import write_table
from pilus.formats.fasta import Sequences
from pilus.numerics.arrays import Array, Flags, Floats
from pilus.options import documented

if TYPE_CHECKING:
    from pilus.report.page import Section

_PIECE, _FIGURE_CELLS, _FIRST_ROWS = 2**22, 2**23, 50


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
    turned
        The rows that were on the other strand, and are given as their reverse complements.
    frames
        With `codon`, by name, the rows that are not read from their first base in whole codons:
        the `start` of the first whole codon, and the bases at which the frame `shifts`.
    unrelated
        The rows that show no homology to the others.
    method
        What gave the alignment: "progressive", "memetic", "slides" or "add"; or "rough" if the
        run was cut short before any of them had an answer.
    objective
        The name of the score.
    columns, shown
        Each residue's (or codon's) column, through all rows in order; and which columns are in
        `best`, which is all of them but with `keep_length`.
    family, format, trim
        The input, and what `save` writes beside FASTA.
    """

    tool: ClassVar[str] = "align"
    files = (
        "alignment.fa", "alignment.aln", "alignment.phy", "alignment.sto", "confidence.tsv",
        "trimmed.fa", "insertions.tsv",
    )  # fmt: skip

    confidence: Floats
    input_scores: list[float]
    turned: list[str]
    frames: dict[str, Frame]
    unrelated: list[str]
    method: str
    objective: str
    columns: Array
    shown: Flags
    family: Family
    format: str
    trim: float | None

    @property
    def compared(self) -> bool:
        """False if the run was cut short so early that the alignment is an input or a rough one."""
        return self.method != "rough"

    def write(self, path: str | os.PathLike[str], format: str = "fasta") -> None:
        """Write the alignment as fasta, clustal, phylip or stockholm."""
        check_option("format", format, SUFFIXES)
        self._write(Path(path), self.best, format)

    def trimmed(self, confidence: float) -> dict[str, str]:
        """The columns of at least this confidence, less the rows that have no residue in them."""
        kept = np.flatnonzero(self.confidence >= confidence)
        cut = (np.frombuffer(row.encode(), np.uint8)[kept].tobytes() for row in self.best.values())
        pairs = zip(self.best, cut, strict=True)
        return {name: row.decode() for name, row in pairs if row.strip(b"-")}

    def details(self) -> Record:
        depths, unit = self._depths, self.family.unit
        facts = {
            "fitness": self.fitness,
            "objective": self.objective,
            "method": self.method,
            "compared": self.compared,
            "alphabet": self.family.alphabet,
            "sequences": len(self.family),
            "columns": len(self.confidence),
            "mean_confidence": float(np.average(self.confidence, weights=depths)),
            "input_scores": self.input_scores,
            "input_pairs_kept": self._pairs_kept,
            "turned": self.turned,
            "unrelated": self.unrelated,
            "frames": {name: frame._asdict() for name, frame in self.frames.items()},
        }
        if self.family.fixed_rows:
            facts["added"] = len(self.family) - len(self.family.fixed_rows)
            facts["residues_left_out"] = unit * len(self.columns) - int(depths.sum())
        if self.trim is not None:
            kept = self.confidence >= self.trim
            held = np.zeros(len(self.shown), np.bool_)
            held[self.shown] = kept[::unit]
            rows = np.logical_or.reduceat(held[self.columns], self.family.offsets[:-1])
            facts["trimmed_columns"] = int(kept.sum())
            facts["trimmed_away"] = [self.family.rows.names[k] for k in np.flatnonzero(~rows)]
        return facts

    def headline(self) -> list[str]:
        facts = self.details()
        lines = [
            f"{facts['sequences']:,} {facts['alphabet']} sequences in {facts['columns']:,} columns"
            f"; mean confidence {facts['mean_confidence']:.2f}",
            f"score ({facts['objective']}): {self.fitness:,.1f}",
        ]
        lines += ["the run was cut short, so this is rough"] * (not self.compared)
        if left_out := facts.get("residues_left_out"):
            lines.append(f"{left_out:,} inserted residues are left out; see insertions.tsv")
        if self.trim is not None:
            count = facts["trimmed_columns"]
            where = "trimmed.fa" if count else "nothing, so trimmed.fa is empty"
            lines.append(f"{count:,} columns of confidence {self.trim:g} or more go to {where}")
        for what, names in (
            ("turned to the other strand", self.turned),
            ("homologous to no other row", self.unrelated),
            ("read in another frame", [k for k, frame in self.frames.items() if frame.start > 1]),
            ("with a frameshift", [k for k, frame in self.frames.items() if frame.shifts]),
            ("empty once trimmed, and left out", facts.get("trimmed_away")),
        ):
            lines += [f"{what}: {listed(names)}"] if names else []
        pairs = zip(self.input_scores, facts["input_pairs_kept"], strict=True)
        return lines + [
            f"input alignment {k}: score {score:,.1f}; {kept:.1%} of its residue pairs are kept"
            for k, (score, kept) in enumerate(pairs, 1)
        ]

    def write_files(self, folder: Path) -> None:
        for kind in dict.fromkeys(("fasta", self.format)):
            self.write(folder / f"alignment{SUFFIXES[kind]}", kind)
        depths, confidence = self._depths.tolist(), self.confidence.round(4).tolist()
        lines = map("{}\t{}\t{}\n".format, range(1, len(depths) + 1), depths, confidence)
        write_text(folder / "confidence.tsv", "column\tresidues\tconfidence\n" + "".join(lines))
        if self.trim is not None:
            self._write(folder / "trimmed.fa", self.trimmed(self.trim), "fasta")
        if not self.shown.all():
            header = "name", "after_column", "residues"
            write_table(folder / "insertions.tsv", header, self._insertions(), "\t")

    @cached_property
    def _depths(self) -> Array:
        """The residues in each column of `best`."""
        depths = np.zeros(len(self.shown), np.int64)
        np.add.at(depths, self.columns, 1)
        return np.repeat(depths[self.shown], self.family.unit)

    @cached_property
    def _pairs_kept(self) -> list[float]:
        return [agreement(self.columns, old).sp for old in self.family.given]

    def _write(self, path: Path, rows: dict[str, str], kind: str) -> None:
        notes = dict(zip(self.family.rows.names, self.family.rows.descriptions, strict=True))
        names, confidence = list(rows), self.confidence.tolist()
        # FASTA goes in pieces, since its lines take several times the memory of the rows.
        most = 1 + _PIECE // len(confidence) if kind == "fasta" else len(names)
        with replacing(path) as file:
            for piece in (names[k : k + most] for k in range(0, len(names), most)):
                part = Sequences(piece, [rows[k] for k in piece], [notes[k] for k in piece])
                file.write(alignment_text(part, kind, confidence).encode())

    def _insertions(self) -> Iterator[tuple[str, int, str]]:
        """Each run of residues that is left out, with its row and the column before it."""
        family, unit = self.family, self.family.unit
        lost = np.flatnonzero(~self.shown[self.columns])
        rows = family.offsets.searchsorted(lost, "right") - 1
        after = unit * self.shown.cumsum()[self.columns[lost]]
        starts = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(after, prepend=-1))
        for start, count in zip(starts, np.diff(starts, append=len(lost)), strict=True):
            letters = family.text[unit * lost[start] : unit * (lost[start] + count)]
            name = family.rows.names[rows[start]]
            yield name, int(after[start]), letters.tobytes().decode().replace("-", "")

    def figure_data(self) -> Record:
        # A large alignment is shown by its first rows, and by some from all through the rest.
        count = len(self.best)
        most = max(_FIRST_ROWS, _FIGURE_CELLS // len(self.confidence))
        rest = np.linspace(_FIRST_ROWS, count - 1, max(most - _FIRST_ROWS, 0)).astype(np.int64)
        chosen = range(count) if count <= most else [*range(_FIRST_ROWS), *rest]
        names = [self.family.rows.names[k] for k in chosen]
        data: Record = {"names": names, "rows": [self.best[name] for name in names]}
        data["confidence"] = self.confidence.round(3)
        if len(self.family.given) and count <= most:
            moved = np.repeat(self._moved(), self.family.unit)[self.family.text != ord("-")]
            data["moved"] = np.flatnonzero(moved)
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
