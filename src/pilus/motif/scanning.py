"""Finding given motifs in new sequences."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pilus.engine.workers.threads import on_threads
from pilus.errors import InputError, check_positive, check_rate
from pilus.formats.motifs import Matrix, read_matrices
from pilus.motif.data.bases import composition
from pilus.motif.data.inputs import File, Reader, Records, both_strands
from pilus.motif.matrices.sites import Sites, SiteWriter
from pilus.motif.matrices.weights import MAX_WIDTH, all_sites, log_odds, score_tails
from pilus.motif.options import ScanOptions
from pilus.motif.result import Motif
from pilus.numerics.arrays import Floats, Ints
from pilus.options import front_door

if TYPE_CHECKING:
    import pandas as pd


@front_door(ScanOptions)
def scan(options: ScanOptions) -> pd.DataFrame:
    """Find the sites of some motifs.

    Returns
    -------
    pandas.DataFrame
        A row for each site, with the background in ``attrs``. `start` and `end` are positions in
        the sequence, counted from 0 and excluding the end. `score` is in bits, and `match` is read
        along the motif. The genomic columns are empty unless the sequence's own place is known.
    """
    scanner = scanner_of(options)
    for message in *scanner.records.notes, *scanner.warnings():
        warnings.warn(message, stacklevel=3)
    with on_threads(1 if options.workers is None else options.workers):
        frame = SiteWriter(scanner.records).frame(scanner.sites())
    frame.attrs["background"] = dict(zip("ACGT", scanner.background.tolist(), strict=True))
    return frame


def scanner_of(options: ScanOptions) -> Scanner:
    """Read the sequences and the motifs."""
    records = Reader(options.genome, None, options.mask_lowercase)(options.sequences)
    return Scanner.of(options.motifs, records, options.p_value, options.background, options.strands)


def matrices_of(motifs: File | Iterable[Motif]) -> list[Matrix]:
    """Those of a file, or of a result's motifs."""
    if isinstance(motifs, str | os.PathLike):
        matrices = read_matrices(motifs)
    else:
        matrices = [motif.matrix for motif in motifs]
    for matrix in matrices:
        if len(matrix.probabilities) > MAX_WIDTH:
            raise InputError(f"motif {matrix.name} is wider than the limit of {MAX_WIDTH}")
    return matrices


@dataclass(frozen=True, eq=False)
class Scanner:
    """A checked scan, whose sites come motif by motif."""

    matrices: list[Matrix]
    records: Records
    p_value: float
    background: Floats
    both: bool

    @classmethod
    def of(
        cls,
        motifs: File | Iterable[Motif],
        records: Records,
        p_value: float,
        background: str | Sequence[float],
        strands: str | None,
    ) -> Scanner:
        check_positive("the p-value", p_value)
        check_rate("the p-value", p_value)
        matrices = matrices_of(motifs)
        both = both_strands(strands, usual=not records.rna)
        return cls(matrices, records, p_value, _background(background, records, both), both)

    def statement(self) -> str:
        shares = ", ".join(f"{x} {p:.4f}" for x, p in zip("ACGT", self.background, strict=True))
        strands = "both strands" if self.both else "one strand"
        return f"sites at p <= {self.p_value:g} on {strands}, against independent bases {shares}"

    def warnings(self) -> Iterator[str]:
        """Name the motifs whose best match is too common for the p-value."""
        for matrix in self.matrices:
            weights = self._weights(matrix)
            best = weights == weights.max(axis=1, keepdims=True)
            if (chance := (best * self.background).sum(axis=1).prod()) > self.p_value:
                yield f"{matrix.name} can have no site below a p-value of {chance:.2g}; raise it"

    def sites(self) -> Iterator[Sites]:
        """Those of each motif, in the order of the sequences."""
        for matrix in self.matrices:
            weights = self._weights(matrix)
            least, tails = score_tails(weights, self.background)
            threshold = least + int(np.count_nonzero(tails > self.p_value))
            hits = all_sites(self.records.bases, weights, threshold, self.both)
            chances = np.maximum(tails[hits.scores - least], 1e-300)
            scales = 10 ** (3 - np.floor(np.log10(chances)))  # to keep four digits
            yield Sites(matrix.name, len(weights), hits, np.rint(chances * scales) / scales)

    def _weights(self, matrix: Matrix) -> Ints:
        return log_odds(matrix.probabilities * matrix.sites, self.background)


def _background(given: str | Sequence[float], records: Records, both: bool) -> Floats:
    if isinstance(given, str) and given == "sequences":
        return composition(records.bases.tallies, both)
    try:
        if isinstance(given, str):
            shares = np.array(given.replace("uniform", "1,1,1,1").split(","), np.float64)
        else:
            shares = np.array(given, np.float64)
    except (TypeError, ValueError):
        shares = np.zeros(0)
    if shares.shape != (4,) or not np.isfinite(shares).all() or shares.min() <= 1e-6 * shares.max():
        raise InputError(
            "the background must be sequences, uniform, or four numbers above 0 for A, C, G and T"
        )
    shares = shares + shares[::-1] if both else shares
    scaled: Floats = shares / shares.sum()
    return scaled
