"""A motif's sites in a set of sequences, in the sequences' coordinates and in a genome's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pilus.motif.data.inputs import Records
from pilus.motif.matrices.weights import BIT, Hits


class Site(NamedTuple):
    """One site.

    Attributes
    ----------
    sequence, start, end, strand
        Its place in the sequence as given, from 0 and without `end`.
    score, p_value
        Log odds in bits, and for a scan the chance that a window of background scores as much.
    match
        Its bases, read along the motif.
    chromosome, genome_start, genome_end, genome_strand
        Its place in the genome; None unless the sequence's own is known.
    """

    motif: str
    sequence: str
    start: int
    end: int
    strand: str
    score: float
    p_value: float | None
    match: str
    chromosome: str | None = None
    genome_start: int | None = None
    genome_end: int | None = None
    genome_strand: str | None = None

    def bed_line(self) -> str:
        """A line of BED, in the genome if possible. The score is 10 to a bit, from 0 to 1000."""
        name, start, end, strand = self[8:] if self.chromosome else self[1:5]
        score = min(max(round(10 * self.score), 0), 1000)
        return f"{name}\t{start}\t{end}\t{self.motif}\t{score}\t{strand}\n"


def sites_of(
    records: Records, motif: str, width: int, hits: Hits, p_values: list[float] | None = None
) -> Iterator[Site]:
    bases = records.bases
    rows = bases.starts.searchsorted(hits.places, "right") - 1
    codes = bases.codes[hits.places[:, None] + np.arange(width)]
    codes = np.where(hits.reverse[:, None], 3 - codes[:, ::-1], codes)
    letters = codes.tobytes().translate((b"ACGU" if records.rna else b"ACGT").ljust(256)).decode()
    columns = rows, hits.places - bases.starts[rows], hits.reverse, hits.scores / BIT
    labels, intervals = records.labels, records.intervals
    for i, (row, start, reverse, score) in enumerate(
        zip(*(x.tolist() for x in columns), strict=True)
    ):
        own = (
            motif, labels[row], start, start + width, "+-"[reverse], score,
            p_values[i] if p_values else None, letters[i * width : (i + 1) * width],
        )  # fmt: skip
        if (peak := intervals[row]) is None:
            yield Site(*own)
        else:
            first = peak.end - start - width if peak.reverse else peak.start + start
            yield Site(*own, peak.chromosome, first, first + width, "+-"[reverse != peak.reverse])
