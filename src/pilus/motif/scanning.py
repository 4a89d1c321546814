"""Finding given motifs in new sequences."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pilus.errors import InputError, check_option, check_positive, check_rate
from pilus.formats.motifs import Matrix, read_matrices
from pilus.motif.data.bases import composition
from pilus.motif.data.inputs import File, Reader, Records
from pilus.motif.matrices.sites import Site, sites_of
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
    A row for each site, with the columns of `Site`, and the background in ``attrs``.
    """
    import pandas as pd

    scanner = scanner_of(options)
    for message in scanner.warnings():
        warnings.warn(message, stacklevel=3)
    frame = pd.DataFrame(list(scanner.sites()), columns=Site._fields)
    frame.attrs["background"] = dict(zip("ACGT", scanner.background.tolist(), strict=True))
    return frame


def scanner_of(options: ScanOptions) -> Scanner:
    """Read the sequences and the motifs."""
    records = Reader(options.genome, None, options.mask_lowercase)(options.sequences)
    return Scanner.of(options.motifs, records, options.p_value, options.background, options.strands)


def both_strands(strands: str | None, usual: bool) -> bool:
    if strands is None:
        return usual
    check_option("strands", strands, ("both", "one"))
    return strands == "both"


@dataclass(frozen=True, eq=False)
class Scanner:
    """A checked scan, whose sites come one by one."""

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
        if isinstance(motifs, str | os.PathLike):
            matrices = read_matrices(motifs)
        else:
            matrices = [motif.matrix for motif in motifs]
        for matrix in matrices:
            if len(matrix.probabilities) > MAX_WIDTH:
                raise InputError(f"motif {matrix.name} is wider than the limit of {MAX_WIDTH}")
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

    def sites(self) -> Iterator[Site]:
        """By motif, and then in the order of the sequences."""
        for matrix in self.matrices:
            weights = self._weights(matrix)
            least, tails = score_tails(weights, self.background)
            threshold = least + int(np.count_nonzero(tails > self.p_value))
            hits = all_sites(self.records.bases, weights, threshold, self.both)
            p_values = [float(f"{p:.4g}") for p in tails[hits.scores - least].tolist()]
            yield from sites_of(self.records, matrix.name, len(weights), hits, p_values)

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
