"""Which clusters to join next, found without comparing all pairs."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from pilus.align.pairs.guide import linkage
from pilus.align.pairs.words import Words
from pilus.numerics.arrays import Array, Ints

BUCKET = 2000
"""The most clusters among which all pairs are compared."""
PIVOTS = 32
SHARE = 0.5
"""The share of the joins that are made in one round, the closest first."""


def buckets(words: Words, sketches: Array, turn: int) -> list[Ints]:
    """Sort sketches into buckets of like ones, by the nearest of some pivots.

    Each turn has other pivots, so neighbours that are parted once meet later.
    """
    done, pending = [], [np.arange(len(sketches))]
    while pending:
        members = pending.pop()
        if len(members) <= BUCKET:
            done.append(members)
            continue
        count = min(PIVOTS, 2 * len(members) // BUCKET)
        spaced = (np.arange(count) + turn * 0.6180339887498949 % 1) * len(members) / count
        pivots = sketches[members[spaced.astype(np.int64)]]
        nearest = words.distances(sketches[members], pivots).argmin(axis=1)
        parts = [members[nearest == pivot] for pivot in np.unique(nearest)]
        alike = max(map(len, parts)) > 0.9 * len(members)
        pending += np.array_split(members[nearest.argsort(kind="stable")], 2) if alike else parts
    return done


def bucket_tree(words: Words, sketches: Array, members: Ints, memory: object) -> list[Array]:
    """A task: a bucket's members in the order of their tree, and the height between each two."""
    own = sketches[members]
    tree, heights = linkage(words.distances(own, own))
    between = np.empty(len(heights))
    between[tree.joins[:, 1] - 1] = heights
    return [members[tree.order], between]


def groups(trees: list[list[Array]], most: int) -> list[Ints]:
    """The clades of two or more that the closest joins make, cut up to hold at `most` so many."""
    heights = np.sort(np.concatenate([between for _, between in trees]))
    limit = heights[int(SHARE * len(heights))]
    found = []
    for order, between in trees:
        cuts = np.flatnonzero(np.concatenate([[True], between > limit, [True]])).tolist()
        pending = list(pairwise(cuts))
        while pending:
            start, end = pending.pop()
            if end - start > most:
                # Cutting near the middle keeps a ladder from shedding one leaf at a time.
                edge = max((end - start) // 8, 1)
                cut = start + edge + int(between[start + edge - 1 : end - edge].argmax())
                pending += [(start, cut), (cut, end)]
            elif end - start > 1:
                found.append(order[start:end])
    return found
