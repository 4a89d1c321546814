"""A few patterns that stand for all those of near-identical sequences while a model is fitted.

On very short branches a site with one change or none depends on the model only through its bases.
Where that change lies is a constant factor. So a few such sites of each kind, weighted, give nearly
the same gradient as all of them.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.phylo.likelihood.partition import PartitionLikelihood
from pilus.phylo.likelihood.sweep import Joins

STRATA = 8
"""The patterns that stand for each kind, from those with few unknown letters to those with many."""
RARE = 0.1
"""A change in more than this share of the tips stands for itself."""


def condensed(part: PartitionLikelihood, joins: Joins, weights: Floats) -> PartitionLikelihood:
    """The partition with few patterns, for one tree's shape and some weights."""
    patterns = part.padded
    counts = np.array([(patterns.codes == 1 << base).sum(axis=0) for base in range(4)])
    known, bases = counts.sum(axis=0), (counts > 0).sum(axis=0)
    simple = (_changes(patterns.codes, joins.children) == bases - 1) & (bases <= 2)
    simple &= known - counts.max(axis=0) <= RARE * known
    kinds = 16 * counts.argmax(axis=0) + (1 << np.arange(4)) @ (counts > 0)
    new = weights * ~simple
    for kind in np.unique(kinds[simple]):
        own = np.flatnonzero(simple & (kinds == kind) & (weights > 0))
        if len(own) <= STRATA:
            new[own] = weights[own]
            continue
        own = own[known[own].argsort(kind="stable")]
        ends = weights[own].cumsum()
        strata = (STRATA * (ends - weights[own]) / ends[-1]).astype(np.int64)
        for members in np.split(own, np.flatnonzero(np.diff(strata)) + 1):
            mean = np.average(known[members], weights=weights[members])
            new[members[abs(known[members] - mean).argmin()]] = weights[members].sum()
    kept = np.flatnonzero(new)
    few = dataclasses.replace(
        patterns, codes=patterns.codes.take(kept, axis=1), weights=new[kept],
        shared=patterns.shared[kept], first=kept,
    )  # fmt: skip
    return PartitionLikelihood(dataclasses.replace(part.partition, patterns=few), 0)


@kernel
def _changes(codes: Array, children: Ints) -> Array:
    """Each pattern's fewest changes on a tree (Fitch 1971)."""
    sets, changes = (
        np.empty((len(children), codes.shape[1]), np.uint8),
        np.empty(codes.shape[1], np.int32),
    )
    changes[:] = 0
    for join in range(len(children)):
        a, b, out = children[join, 0] - len(codes), children[join, 1] - len(codes), sets[join]
        x, y = codes[a] if a < 0 else sets[a], codes[b] if b < 0 else sets[b]
        for k in range(len(changes)):
            common = x[k] & y[k]
            out[k] = common if common else x[k] | y[k]
            changes[k] += common == 0
    return changes
