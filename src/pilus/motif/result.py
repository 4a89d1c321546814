"""What `discover` returns, and its files."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pilus.api.result import Record, Result
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.formats.motifs import Matrix, jaspar_text, meme_text, power_text
from pilus.motif.data.inputs import Records
from pilus.motif.data.repeats import Repeats
from pilus.motif.matrices.sites import Sites, SiteWriter
from pilus.motif.matrices.weights import BIT, Hits, all_sites, apart
from pilus.numerics.arrays import Floats, Ints
from pilus.options import documented

if TYPE_CHECKING:
    import pandas as pd

    from pilus.report.page import Section

TABLE = (
    "name", "consensus", "width", "sites", "test_share", "control_share",
    "p_value", "log10_p", "threshold_bits", "known", "correlation", "known_e_value",
    "strands", "variants",
)  # fmt: skip
POSITION_BINS = 25


@dataclass(frozen=True, kw_only=True, eq=False)
class Motif:
    """A motif that `discover` found.

    Attributes
    ----------
    name, consensus
        Its name in the files, and its consensus in IUPAC letters.
    probabilities
        The matrix, with a row for each position and columns for A, C, G and T.
    sites
        The number of test sequences that hold it. Each gave its best site to the matrix.
    test_share, control_share
        The shares of sequences that hold it, once the motifs found earlier are erased. That of the
        control is scaled to sequences with as many searchable bases as the test set's.
    log10_p
        The logarithm of the p-value, corrected for the search; None if the method tests nothing.
    known, correlation, known_e_value
        The known motif that is most like it, Pearson's r with that, and how many of the known
        motifs would be as like it by chance. None if none is like it.
    both_strands
        False if it was searched on one strand, or lies on one only.
    variants
        The consensus of each further significant matrix that was taken for this motif.
    weights, threshold
        A window is a site if its weights sum to the threshold; both in hundredths of a bit.
    """

    name: str
    consensus: str
    probabilities: Floats = field(repr=False)
    sites: int
    test_share: float
    control_share: float
    log10_p: float | None
    known: str | None
    correlation: float | None
    known_e_value: float | None = None
    both_strands: bool = True
    variants: tuple[str, ...] = ()
    weights: Ints = field(repr=False)
    threshold: int = field(repr=False)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.probabilities)

    @property
    def p_value(self) -> float | None:
        """The corrected p-value. It is 0.0 below about 1e-323, where `log10_p` still tells."""
        return None if self.log10_p is None else 10**self.log10_p

    @property
    def strands(self) -> str:
        """Either "both" or "one"."""
        return "both" if self.both_strands else "one"

    @property
    def threshold_bits(self) -> float:
        """The least score of a site, in bits."""
        return self.threshold / BIT

    @property
    def matrix(self) -> Matrix:
        """The motif as the files hold it."""
        return Matrix(self.name, self.consensus, self.probabilities, max(self.sites, 1))

    def record(self) -> Record:
        """What result.json holds of the motif."""
        return {name: getattr(self, name) for name in (*TABLE, "probabilities")}

    def line(self) -> str:
        """The motif as it is printed."""
        line = f"{self.name}  {self.consensus}  in {self.test_share:.1%} of test, "
        line += f"{self.control_share:.1%} of control"
        line += "" if self.log10_p is None else f"  p = {power_text(self.log10_p)}"
        if self.known:
            line += f"  like {self.known} (r = {self.correlation:.2f}, "
            line += f"E = {self.known_e_value:.1g})"
        return line


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class MotifResult(Result):
    """The motifs that were found. `best` and `fitness` are those of the fittest string.

    Attributes
    ----------
    test, both_strands
        The test sequences, and whether both of their strands were searched.
    motifs, rejected
        Those that passed the test, best first; and the near misses, which did not.
    used
        The number of test sequences that are neither empty nor near copies of another.
    background
        The test set's shares of A, C, G and T.
    repeats
        The simple repeats, and the shares of the test set's bases that were masked.
    notes
        Messages about peaks that were left out or clipped, and about a drawn control.
    """

    tool: ClassVar[str] = "motif"
    files = ("motifs.meme", "motifs.jaspar", "motifs.tsv", "sites.bed")

    motifs: list[Motif]
    rejected: list[Motif]
    test: Records
    used: int
    both_strands: bool
    background: Floats
    repeats: Repeats
    notes: list[str]

    @cached_property
    def sites(self) -> pd.DataFrame:
        """Every site in the test sequences, with the columns of `scan` but its p-value."""
        return SiteWriter(self.test).frame(self._sites()).drop(columns="p_value")

    @property
    def near_misses(self) -> list[Motif]:
        """The rejected motifs that came anywhere near passing."""
        return [motif for motif in self.rejected if (motif.p_value or 0.0) < 0.5]

    def details(self) -> Record:
        return super().details() | {
            "motifs": [motif.record() for motif in self.motifs],
            "rejected": [motif.record() for motif in self.rejected],
            "sequences": len(self.test.names),
            "sequences_used": self.used,
            "alphabet": "ACGU" if self.test.rna else "ACGT",
            "background": self.background,
            "simple_repeats": [unit._asdict() for unit in self.repeats.units],
            "masked": {"simple_repeats": self.repeats.simple, "copies": self.repeats.copied},
            "decayed_repeats": self.repeats.decayed,
            "notes": self.notes,
        }

    def headline(self) -> list[str]:
        lines = [
            motif.line() + "  on the given strand only" * (motif.both_strands < self.both_strands)
            for motif in self.motifs
        ] or ["no significant motif"]
        lines += [f"near miss, not significant: {motif.line()}" for motif in self.near_misses]
        if self.settings["method"] == "tutorial":
            lines.append(f"fitness: {self.fitness:.4g} (percentage of test less that of control)")
        if left := len(self.test.names) - self.used:
            lines.append(f"{left:,} test sequences were empty, all N or near copies, and left out")
        if self.repeats.simple + self.repeats.copied >= 0.001:
            units = [f"({x.unit})n in {x.test_share:.1%}" for x in self.repeats.units[:3]]
            lines.append(
                f"set aside: {self.repeats.copied:.1%} of test bases as copies of a repeat, and "
                f"{self.repeats.simple:.1%} as simple repeats"
                + f": {', '.join(units)} of sequences"
                * bool(units)
            )
        lines += [f"set aside as a decayed repeat: {text}" for text in self.repeats.decayed]
        return lines + self.notes

    def write_files(self, folder: Path) -> None:
        matrices = [motif.matrix for motif in self.motifs]
        log10_e = [motif.log10_p or 0.0 for motif in self.motifs]
        letters = "ACGU" if self.test.rna else "ACGT"
        text = meme_text(matrices, log10_e, self.background, letters, self.both_strands)
        write_text(folder / "motifs.meme", text)
        write_text(folder / "motifs.jaspar", jaspar_text(matrices))
        rows = []
        for motif in self.motifs:
            row = motif.record() | {"p_value": motif.p_value and power_text(motif.log10_p or 0.0)}
            row["variants"] = " ".join(motif.variants)
            row["known_e_value"] = motif.known and f"{motif.known_e_value:.2g}"
            rows.append([round(x, 4) if isinstance(x, float) else x for x in map(row.get, TABLE)])
        write_table(folder / "motifs.tsv", TABLE, rows, "\t")
        write_text(folder / "sites.bed", "".join(map(SiteWriter(self.test).bed, self._sites())))

    def figure_data(self) -> Record:
        """For each motif, its sites by their place from a sequence's start to its end."""
        bases, positions = self.test.bases, []
        for motif, hits in zip(self.motifs, self._hits, strict=True):
            rows = bases.rows_at(hits.places)
            windows = bases.lengths[rows] - motif.width + 1
            bins = (hits.places - bases.starts[rows] + 0.5) / windows * POSITION_BINS
            positions.append(np.bincount(bins.astype(np.int64), minlength=POSITION_BINS))
        return {"positions": positions}

    @staticmethod
    def sections(record: Record, data: Record) -> list[Section]:
        from pilus.motif.figures import sections

        return sections(record, data)

    @cached_property
    def _hits(self) -> list[Hits]:
        return [
            apart(all_sites(self.test.bases, x.weights, x.threshold, x.both_strands), x.width)
            for x in self.motifs
        ]

    def _sites(self) -> list[Sites]:
        pairs = zip(self.motifs, self._hits, strict=True)
        return [Sites(motif.name, motif.width, hits) for motif, hits in pairs]
