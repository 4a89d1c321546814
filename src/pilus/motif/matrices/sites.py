"""A motif's sites in a set of sequences, in the sequences' coordinates and in a genome's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pilus.formats.bed import Interval
from pilus.formats.csv_out import table_text
from pilus.motif.data.inputs import Records
from pilus.motif.matrices.weights import BIT, Hits
from pilus.numerics.arrays import Array, Flags, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    "motif", "sequence", "start", "end", "strand", "score", "p_value", "match",
    "chromosome", "genome_start", "genome_end", "genome_strand",
)  # fmt: skip
_STRANDS = np.array(["+", "-"], object)


class Sites(NamedTuple):
    """Some sites of one motif; for a scan, with their p-values."""

    motif: str
    width: int
    hits: Hits
    p_values: Floats | None = None


class Placed(NamedTuple):
    """Sites' sequences and starts in them; and their starts and strands in the genome.

    The last two repeat those in the sequence where its own place is not known.
    """

    rows: Ints
    starts: Ints
    genome_starts: Ints
    genome_reverse: Flags


@dataclass(frozen=True, eq=False)
class SiteWriter:
    """Lists sites in some records, a column at a time."""

    records: Records

    def frame(self, motifs: Iterable[Sites]) -> pd.DataFrame:
        """A row for each site, with the COLUMNS."""
        import pandas as pd

        nothing = Hits(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.bool_))
        found = list(motifs) or [Sites("", 1, nothing)]
        hits = Hits(*map(np.concatenate, zip(*(x.hits for x in found), strict=True)))
        which = np.repeat(np.arange(len(found)), [len(x.hits.places) for x in found])
        widths = np.array([x.width for x in found])[which]
        rows, starts, firsts, reverse = self._placed(hits, widths)
        p_values = [
            np.full(len(x.hits.places), np.nan) if x.p_values is None else x.p_values for x in found
        ]
        known = self._located[rows]

        def spelt(texts: Any, picks: Array) -> Any:
            return pd.Series(texts).array.take(picks)

        def located(values: Any) -> Any:
            return values if known.all() else pd.Series(values).where(known)

        columns = (
            spelt([x.motif for x in found], which), spelt(self.records.labels, rows), starts,
            starts + widths, spelt(_STRANDS, hits.reverse.view(np.uint8)), hits.scores / BIT,
            np.concatenate(p_values), [match for x in found for match in self._matches(x)],
        )  # fmt: skip
        genomic: Iterable[Any] = [None] * 4
        if known.any():
            names, strands = spelt(self._names, rows), spelt(_STRANDS, reverse.view(np.uint8))
            genomic = map(located, (names, firsts, firsts + widths, strands))
        return pd.DataFrame(dict(zip(COLUMNS, (*columns, *genomic), strict=True)), copy=False)

    def table(self, sites: Sites) -> str:
        """Tab-separated lines with the COLUMNS of a scan."""
        assert sites.p_values is not None
        hits, width = sites.hits, sites.width
        rows, starts, firsts, reverse = self._placed(hits, width)
        (motif,), (labels, names) = _cells([sites.motif]), self._cells
        _, some, levels = np.unique(2 * hits.scores + hits.reverse, True, True)
        columns = _STRANDS[hits.reverse[some].view(np.uint8)], hits.scores[some] / BIT
        kinds = zip(*(x.tolist() for x in (*columns, sites.p_values[some])), strict=True)
        measures = np.array([f"{strand}\t{score}\t{p}" for strand, score, p in kinds], object)
        ends: Iterable[str] = repeat("\t\t\t", len(rows))
        if self._located.any():
            places = (names[rows], firsts, _STRANDS[reverse.view(np.uint8)], self._located[rows])
            ends = [
                f"{name}\t{first}\t{first + width}\t{strand}" if known else "\t\t\t"
                for name, first, strand, known in zip(*(x.tolist() for x in places), strict=True)
            ]
        matches = self._matches(sites)
        own = labels[rows].tolist(), starts.tolist(), measures[levels].tolist()
        return "".join([
            f"{motif}\t{label}\t{start}\t{start + width}\t{measure}\t{match}\t{end}\n"
            for label, start, measure, match, end in zip(*own, matches, ends, strict=True)
        ])  # fmt: skip

    def bed(self, sites: Sites) -> str:
        """Lines of BED, in the genome if possible. The score is 10 to a bit, from 0 to 1000."""
        motif, width = sites.motif, sites.width
        rows, _, starts, reverse = self._placed(sites.hits, width)
        scores = np.rint(sites.hits.scores / (BIT / 10)).clip(0, 1000).astype(np.int64)
        columns = self._names[rows], starts, scores, _STRANDS[reverse.view(np.uint8)]
        return "".join([
            f"{name}\t{start}\t{start + width}\t{motif}\t{score}\t{strand}\n"
            for name, start, score, strand in zip(*(x.tolist() for x in columns), strict=True)
        ])  # fmt: skip

    def _placed(self, hits: Hits, widths: Ints | int) -> Placed:
        rows = self.records.bases.rows_at(hits.places)
        starts = hits.places - self.records.bases.starts[rows]
        first, end, reverse = self._spans[:, rows]
        firsts = np.where(reverse, end - starts - widths, first + starts)
        return Placed(rows, starts, firsts, hits.reverse != reverse)

    def _matches(self, sites: Sites) -> list[str]:
        """The bases of each site, read along the motif."""
        if not len(sites.hits.places):
            return []
        # The base after a site stands in for a line end.
        codes = sliding_window_view(self.records.bases.codes, sites.width + 1)[sites.hits.places]
        codes[sites.hits.reverse, :-1] = 3 - codes[sites.hits.reverse, -2::-1]
        codes[:, -1] = 4
        letters = b"ACGU\n" if self.records.rna else b"ACGT\n"
        return codes.tobytes().translate(letters.ljust(256)).decode().split()

    @cached_property
    def _located(self) -> Flags:
        return np.array([peak is not None for peak in self.records.intervals], np.bool_)

    @cached_property
    def _spans(self) -> Ints:
        peaks = (peak or Interval("", 0, 0) for peak in self.records.intervals)
        return np.array([peak[1:4] for peak in peaks], np.int64).reshape(-1, 3).T

    @cached_property
    def _names(self) -> Array:
        """Each sequence's chromosome, or else its own label."""
        pairs = zip(self.records.intervals, self.records.labels, strict=True)
        return np.array([peak.chromosome if peak else label for peak, label in pairs], object)

    @cached_property
    def _cells(self) -> tuple[Array, Array]:
        return _cells(self.records.labels), _cells(self._names)


def _cells(texts: Iterable[str]) -> Array:
    """Texts without white space, as a table must write them."""
    return np.array(table_text([""], zip(texts), "\t").split("\n")[1:-1], object)


def in_parts(sites: Sites, size: int = 100_000) -> Iterator[Sites]:
    """So that the text of very many sites is never held at once."""
    for first in range(0, len(sites.hits.places), size):
        part = slice(first, first + size)
        p_values = None if sites.p_values is None else sites.p_values[part]
        yield sites._replace(hits=Hits._make(x[part] for x in sites.hits), p_values=p_values)
