"""What `enrich` returns, and its files."""

from __future__ import annotations

import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pilus.api.result import Record, write_summary
from pilus.engine.storage.describe import plain
from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.formats.motifs import power_text
from pilus.numerics.arrays import Floats, Ints
from pilus.options import documented

if TYPE_CHECKING:
    import pandas as pd

TABLE = (
    "id", "name", "group", "p_value", "q_value", "log10_p", "log10_q", "test_share",
    "control_share", "enrichment", "threshold_bits", "central_p_value", "central_log10_p",
)  # fmt: skip
PRINTED, DRAWN = 15, 30
"""The groups that are printed, and those that the report draws."""


@dataclass(frozen=True, kw_only=True, eq=False)
class EnrichedMotif:
    """A known motif, with the result of its test by `enrich`.

    Attributes
    ----------
    id, name
        As its file gives them.
    group
        The id of the most significant motif that is much like it, which may be its own.
    log10_p, log10_q, central_log10_p
        The logarithms of `p_value`, `q_value` and `central_p_value`.
    test_share, control_share, threshold_bits
        The shares of sequences that hold it, at the threshold that sets them furthest apart.
    probabilities, positions
        Its matrix; and its sites by their place from a sequence's start to its end.
    """

    id: str
    name: str
    group: str
    log10_p: float
    log10_q: float
    central_log10_p: float
    test_share: float
    control_share: float
    threshold_bits: float
    probabilities: Floats = field(repr=False)
    positions: Ints = field(repr=False)

    @property
    def p_value(self) -> float:
        """The p-value of the enrichment."""
        return 10**self.log10_p

    @property
    def q_value(self) -> float:
        """The p-value with Benjamini and Hochberg's correction."""
        return 10**self.log10_q

    @property
    def central_p_value(self) -> float:
        """The p-value of an excess of sites near the middle of the sequences."""
        return 10**self.central_log10_p

    @property
    def enrichment(self) -> float:
        """The ratio of the two shares; NaN if no control holds it."""
        return self.test_share / self.control_share if self.control_share else math.nan

    def record(self) -> Record:
        """The motif's row of enrichment.tsv."""
        return {name: getattr(self, name) for name in TABLE}


@documented
@dataclass(eq=False, repr=False)
class Enrichment:
    """The known motifs, most significant first.

    Attributes
    ----------
    motifs
        Every one that was tested.
    alpha
        The greatest q-value of one that is enriched.
    tests, controls
        The numbers of sequences compared. With no controls, shuffles stood in.
    rna
        Whether the test set is RNA.
    notes
        Messages about sequences that were left out or cropped, and about a drawn control.
    inputs
        The hashes of the files that a command read.
    """

    files: ClassVar[tuple[str, ...]] = "enrichment.tsv", "figures.json"

    motifs: list[EnrichedMotif]
    alpha: float
    tests: int
    controls: int
    rna: bool
    notes: list[str]
    inputs: dict[str, str] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each motif, as in enrichment.tsv."""
        import pandas as pd

        return pd.DataFrame([motif.record() for motif in self.motifs])

    @property
    def groups(self) -> list[list[EnrichedMotif]]:
        """The enriched motifs, with those that are alike together; each list is led by its best."""
        groups: dict[str, list[EnrichedMotif]] = {}
        for motif in self.motifs:
            if motif.q_value <= self.alpha:
                groups.setdefault(motif.group, []).append(motif)
        return list(groups.values())

    def lines(self) -> list[str]:
        """The printed result."""
        groups, lines = self.groups, []
        for best, *others in groups[:PRINTED]:
            line = f"{best.id} {best.name}  in {best.test_share:.1%} of test, "
            line += f"{best.control_share:.1%} of control  q = {power_text(best.log10_q)}"
            if best.central_p_value * len(groups) <= self.alpha:
                line += f"  central (p = {power_text(best.central_log10_p)})"
            lines.append(line + f"  and {len(others)} like it" * bool(others))
        against = f"{self.controls:,} controls" if self.controls else "their shuffles"
        lines.append(
            f"{sum(map(len, groups)):,} of {len(self.motifs):,} motifs, in {len(groups):,} groups, "
            f"are enriched at q <= {self.alpha:g} in {self.tests:,} sequences against {against}"
        )
        return lines + self.notes

    def record(self) -> Record:
        """What result.json holds."""
        record: Record = plain({
            "tool": "enrich", "summary": self.lines(), "alpha": self.alpha,
            "sequences_used": self.tests, "controls_used": self.controls, "notes": self.notes,
            "motifs": [motif.record() for motif in self.motifs], "inputs": self.inputs,
        })  # fmt: skip
        return record

    def html(self) -> str:
        """The report, as one self-contained page."""
        from pilus.motif.figures import enrichment_page

        return enrichment_page(self.record(), self._figure_data())

    def save(self, folder: str | os.PathLike[str], report: bool = True) -> None:
        """Write enrichment.tsv, result.json and report.html into a folder."""
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        write_table(folder / "enrichment.tsv", TABLE, map(_row, self.motifs), "\t")
        write_text(folder / "figures.json", json.dumps(self._figure_data()))
        write_summary(folder, self.record(), self.html if report else None)

    def _figure_data(self) -> Record:
        groups = [
            best.record()
            | {"probabilities": best.probabilities, "positions": best.positions}
            | {"others": [motif.name for motif in others]}
            for best, *others in self.groups[:DRAWN]
        ]
        return {"groups": plain(groups), "alphabet": "ACGU" if self.rna else "ACGT"}

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def _row(motif: EnrichedMotif) -> list[Any]:
    row = motif.record() | {
        "p_value": power_text(motif.log10_p),
        "q_value": power_text(motif.log10_q),
        "central_p_value": power_text(motif.central_log10_p),
    }
    return [round(x, 4) if isinstance(x, float) else x for x in row.values()]
