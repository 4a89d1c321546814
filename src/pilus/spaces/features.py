"""Genomes as points between which distances mean something."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Flags, Floats
from pilus.spaces.mixed import Mixed
from pilus.spaces.subset import Subset
from pilus.spaces.vectors import Rows, Vector


class Features(NamedTuple):
    """A row for each genome, in shares of each gene's range; `nominal` genes are only labels."""

    places: Floats
    nominal: Flags

    def mean_squares(self, row: int) -> Floats:
        """The mean squared difference of each genome from one; two labels differ by 1."""
        gaps = self.places - self.places[row]
        return np.asarray((np.where(self.nominal, gaps != 0, gaps) ** 2).mean(axis=1))


def features(space: Rows, genes: Array, spanned: bool = False) -> Features:
    """Place some genomes. With `spanned`, a gene's range is that of these genomes."""
    genes = space.canonical(genes)
    if isinstance(space, Subset):
        chosen = genes.argsort(axis=1) < space.k
        return Features(chosen.astype(np.float64), np.ones(space.size, np.bool_))
    if not isinstance(space, Vector):
        return Features(genes.astype(np.float64), np.ones(space.size, np.bool_))
    genes = genes.astype(np.float64)
    width = space.high - space.low
    if isinstance(space, Mixed):
        for part, block in space.blocks(genes):
            if isinstance(part, Subset):
                block[:] = (block < part.k) * (part.size - 1)
    if spanned:
        width = np.ptp(genes, axis=0)
    elif space.guess:
        width = np.where(np.isinf(width), 4 * space.guess.sigma, width)
    return Features(genes / np.where(width > 0, width, 1.0), space.nominal)
