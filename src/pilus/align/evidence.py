"""From sequences to the library: which residues are likely to belong together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from pilus.align import model as models
from pilus.align.consistency import Consistency
from pilus.align.family import Family
from pilus.align.guide import (
    Tree,
    pair_weights,
    sampled_partners,
    upgma,
    weights_of,
    word_distances,
)
from pilus.align.library import Entries, Library, gather, relax
from pilus.align.pairhmm import new_scratch, posteriors
from pilus.errors import check_memory
from pilus.numerics.arrays import Array, Flags, Floats

CUTOFF = 0.01
"""The least posterior probability that is kept; half of it after consistency."""
ROUNDS = 2
PATHS = 32
VOTE = 0.1
"""The weight of each input alignment beside the pair models' 1."""
PARTNERS = 12, 32
CELLS = 4e9
"""Partners are fewer where more would take over this many cells of dynamic programming."""
CLOSE = 0.28
"""The word distance of nucleotide sequences that are about 80% identical."""

_Map: TypeAlias = Callable[[Callable[[int], Any], range], Iterator[Any]]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What comparing the sequences in pairs has shown.

    Attributes
    ----------
    consistency
        Holds each probability times its pair's weight, under both of its residues.
    direct
        The probabilities before consistency, which ranks pairs better but understates them.
    chosen
        Whether the row's sequence has the column's as a partner in `direct`.
    """

    consistency: Consistency
    direct: Library
    chosen: Flags
    distances: Array
    tree: Tree

    def confidence(self, family: Family, columns: Array) -> Floats:
        """The mean probability of each column's pairs; 0 for a column without one."""
        present = np.zeros((len(family), int(columns.max()) + 1), np.bool_)
        present[family.owners, columns] = True
        pairs = np.zeros(present.shape[1])
        for row in range(len(family)):
            own = columns[family.span(row)]
            pairs[own] += present[np.ix_(self.chosen[row], own)].sum(axis=0) / 2
        return np.minimum(
            Consistency(self.direct).column_scores(columns) / np.maximum(pairs, 0.5), 1
        )


def compare(family: Family, threads: int = 1) -> Evidence:
    """Compare all pairs of sequences, or a sample in a large family, and make them consistent."""
    count, residues = len(family), len(family.codes)
    partners = int(np.clip(CELLS * count / residues**2, *PARTNERS))
    sampled = count > 2 * partners
    check_memory(f"aligning {count:,} sequences", 120 * residues * (partners if sampled else count))
    distances = word_distances(family) if sampled else np.zeros((count, count), np.float32)
    chosen = sampled_partners(distances, partners) if sampled else ~np.eye(count, dtype=np.bool_)
    with _mapping(threads) as each:
        library = direct = _posteriors(family, chosen, None if sampled else distances, each)
        trust = weights_of(distances)
        for _ in range(ROUNDS):
            library = _relaxed(family, library, chosen, trust, each)
    tree = upgma(distances)
    weights = pair_weights(tree, chosen | chosen.T)
    shares = np.where(chosen.T, weights / 2, weights)  # where both have the pair, each gives half
    parts = [_strong(family, library, row, shares[row]) for row in range(count)]
    del library
    parts += [(other, own, given) for own, other, given in parts]
    return Evidence(Consistency(gather(parts, residues)), direct, chosen, distances, tree)


@contextmanager
def _mapping(threads: int) -> Iterator[_Map]:
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _model(family: Family) -> models.Model:
    """RNA's model suits whole, diverged molecules; it would stretch fragments of close ones."""
    if family.protein:
        return models.PROTEIN
    if family.alphabet == "rna" and len(family) > 1:
        distances = word_distances(family)[np.triu_indices(len(family), 1)]
        return models.RNA if np.median(distances) > CLOSE else models.DNA
    return models.DNA


def _posteriors(family: Family, chosen: Flags, distances: Array | None, each: _Map) -> Library:
    """Each residue's probabilities with its sequence's chosen partners. It fills `distances`."""
    model = _model(family)
    longest = int(family.lengths.max())
    match, gaps, ends = model.ensemble(family.protein, longest)
    spans = [family.span(row) for row in range(len(family))]
    openness = [model.openness(family.codes[span]) for span in spans]
    share = np.float32(1 / (1 + VOTE * len(family.given)))

    def pair(x: int, y: int, scratch: Floats) -> Iterator[Entries]:
        i, j, chances = posteriors(
            family.codes[spans[x]], family.codes[spans[y]], openness[x], openness[y],
            match, gaps, ends, CUTOFF, scratch,
        )  # fmt: skip
        if distances is not None:
            sure = np.square(chances).sum() / min(family.lengths[x], family.lengths[y])
            distances[x, y] = distances[y, x] = 1 - sure
        yield i + int(spans[x].start), j + int(spans[y].start), chances * share
        for columns in family.given:
            ours, theirs = columns[spans[x]], columns[spans[y]]
            j = theirs[:-1].searchsorted(ours)
            i = np.flatnonzero(theirs[j] == ours)
            own, other = (i + spans[x].start).astype(np.int32), j[i] + spans[y].start
            yield own, other.astype(np.int32), np.full(len(i), VOTE * share, np.float32)

    def row(x: int) -> list[Entries]:
        scratch, parts = new_scratch(longest), []
        mutual = chosen[x] & chosen[:, x]
        for others, mirrored in (mutual[:x], True), (chosen[x] & ~mutual, False):
            partners = np.flatnonzero(others).tolist()
            if found := [part for y in partners for part in pair(x, y, scratch)]:
                own, other, weights = map(np.concatenate, zip(*found, strict=True))
                parts += [(own, other, weights), (other, own, weights)][: 1 + mirrored]
        return parts

    parts = [part for parts in each(row, range(len(family))) for part in parts]
    return gather(parts, len(family.codes))


def _relaxed(family: Family, library: Library, chosen: Flags, trust: Floats, each: _Map) -> Library:
    weights = np.empty_like(library.weights)
    shared = *library, family.offsets, family.owners, chosen, trust, PATHS, weights
    list(each(partial(relax, *shared), range(len(family))))
    return library._replace(weights=weights)


def _strong(family: Family, library: Library, row: int, shares: Array) -> Entries:
    """A sequence's entries that are worth keeping, each times the share of its partner."""
    span = family.span(row)
    starts = library.starts[span.start : span.stop + 1]
    own = np.repeat(np.arange(span.start, span.stop, dtype=np.int32), np.diff(starts))
    kept = np.flatnonzero(library.weights[starts[0] : starts[-1]] > CUTOFF / 2)
    partners, weights = library.partners[starts[0] + kept], library.weights[starts[0] + kept]
    return own[kept], partners, weights * shares[family.owners[partners]]
