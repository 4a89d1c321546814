"""Choosing k items of n."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count
from pilus.numerics.arrays import Array, Ints
from pilus.spaces.permutation import Permutation


@stored_as("Subset")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Subset(Permutation):
    """`k` different numbers from 0 to `n` - 1, in rising order.

    The genes are an order of all items, with the chosen ones first.

    Parameters
    ----------
    n, k
        The number of items, and how many of them are chosen.
    """

    k: int

    def __init__(self, n: int, k: int) -> None:
        check_count("n", n)
        check_count("k", k)
        if k > n:
            raise InputError(f"a Subset cannot choose {k} of {n} items; give n first")
        super().__init__(int(n))
        vars(self).update(k=int(k))

    def __repr__(self) -> str:
        return f"Subset({self.size}, {self.k})"

    @property
    def direct(self) -> bool:
        return False

    @property
    def combinations(self) -> float:
        few = min(self.k, self.size - self.k) < 40 and self.size < 10**7
        return float(math.comb(self.size, self.k)) if few else 1e300

    def matrix(self, genes: Genes, rows: Ints) -> Any:
        return np.sort(genes[0][rows, : self.k].astype(np.int64), axis=1)

    def encode(self, genomes: Sequence[Any]) -> Genes:
        genes = np.empty((len(genomes), self.size), np.int32)
        for row, genome in enumerate(genomes):
            items = list(genome) if isinstance(genome, set | frozenset) else genome
            chosen = np.isin(np.arange(self.size), np.array(items, object).ravel().tolist())
            if np.size(items) != self.k or chosen.sum() != self.k:
                raise InputError(f"the genome {genome!r:.200} is not in the space {self!r}")
            genes[row] = np.argsort(~chosen, kind="stable")
        return (genes,)

    def canonical(self, genes: Array) -> Array:
        return np.hstack([np.sort(part, axis=1) for part in np.hsplit(genes, [self.k])])
