"""Which clusters to join next, found without comparing all pairs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pilus.align.pairs.guide import GuideTree, linkage
from pilus.align.pairs.words import Words, size_of
from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

BUCKET = 2000
"""The most clusters among which all pairs are compared."""
PIVOTS = 1000
REMOTE, CANDIDATES = 0.25, 6
"""Past this word distance, so many of a cluster's neighbours are compared by their profiles."""
FRAGMENT = 2
"""A sequence with this many times fewer words than another counts as a fragment."""
SHARE = 0.5
"""The share of the joins that are made in one round, the closest first."""


def buckets(words: Words, sketches: Array, turn: int) -> list[Ints]:
    """Sort sketches into buckets: each goes with its nearest pivot, and the pivots by their tree.

    Each turn has other pivots, so neighbours that are parted once meet later.
    """
    count = len(sketches)
    if count <= BUCKET:
        return [np.arange(count)]
    spaced = np.arange(turn * 0.6180339887498949 % 1, min(PIVOTS, BUCKET // 2))
    pivots = (spaced * count / len(spaced)).astype(np.int64)
    pivots, between = bucket_tree(words, sketches, pivots, None)
    parts, own = np.array_split(sketches, 1 + 4 * count // BUCKET), sketches[pivots]
    nearest = np.concatenate(side_by_side(lambda x: words.distances(x, own).argmin(axis=1), parts))
    order = nearest.argsort(kind="stable")
    steps = np.flatnonzero(np.diff(nearest[order]))
    apart = np.zeros(count - 1)
    apart[steps] = between[nearest[order[steps]]]
    return _cut_up(order, apart, [(0, count)], BUCKET)


def bucket_tree(words: Words, sketches: Array, members: Ints, memory: object) -> list[Array]:
    """A task: the tree of a bucket, by its words."""
    own = sketches[members]
    return _in_order(members, *linkage(words.distances(own, own), leaf_weights(own)))


@kernel
def leaf_weights(sketches: Array) -> Floats:
    """Weights under which a clade's distances are mostly those of its long members.

    Fragments then join a sequence that holds them, and not each other.
    """
    weights, most = np.empty(len(sketches)), 1.0
    for k in range(len(sketches)):
        weights[k] = size_of(sketches, k) + 1
        most = max(most, weights[k])
    for k in range(len(sketches)):
        weights[k] = min(FRAGMENT * weights[k] / most, 1.0) ** 4.0
    return weights


def sizes_of(sketches: Array) -> Floats:
    """One more than the words in each sketch."""
    return np.asarray(np.bitwise_count(sketches).sum(axis=1) + 1.0)


def _in_order(members: Ints, tree: GuideTree, heights: Floats) -> list[Array]:
    """Some clusters in the order of their tree, and the height between each two."""
    between = np.empty(len(heights))
    between[tree.joins[:, 1] - 1] = heights
    return [members[tree.order], between]


def doubtful_pairs(words: Words, sketches: Array) -> Ints:
    """Each cluster with its nearest by words, if those are so few that they may mislead."""
    distances, rows = words.distances(sketches, sketches), np.arange(len(sketches))
    np.fill_diagonal(distances, np.inf)
    found: list[Ints] = []
    if np.median(distances.min(axis=1)) <= REMOTE:
        return np.zeros((0, 2), np.int64)
    for _ in range(min(CANDIDATES, len(rows) - 1)):
        found.append(np.column_stack([rows, nearest := distances.argmin(axis=1)]))
        distances[rows, nearest] = np.inf
    pairs = np.unique(np.sort(np.concatenate(found), axis=1) @ [len(rows), 1])
    return np.column_stack(np.divmod(pairs, len(rows)))


def scored_tree(count: int, pairs: Ints, scores: Array) -> list[Array]:
    """The tree from the similarity of some pairs; all others count as nearly the least similar."""
    apart = np.full((count, count), -np.quantile(scores, 0.1), np.float32)
    apart[pairs[:, 0], pairs[:, 1]] = apart[pairs[:, 1], pairs[:, 0]] = -scores
    return _in_order(np.arange(count), *linkage(apart, np.ones(count)))


def spanning(distances: Array, root: int) -> Iterator[tuple[int, int]]:
    """Each further node of the shortest spanning tree with its parent, parents first (Prim)."""
    apart, parents = distances[:, root].copy(), np.full(len(distances), root)
    linked = np.arange(len(distances)) == root
    for _ in range(len(distances) - 1):
        node = int(np.where(linked, np.inf, apart).argmin())
        yield node, int(parents[node])
        linked[node], parents[distances[:, node] < apart] = True, node
        apart = np.minimum(apart, distances[:, node])


def groups(trees: list[list[Array]], sizes: Floats, most: int) -> list[Ints]:
    """The clades of two or more that the closest joins make, cut up to hold at `most` so many."""
    heights = np.sort(np.concatenate([between for _, between in trees]))
    limit = heights[int(SHARE * len(heights))]
    found = []
    for order, between in trees:
        cuts = np.flatnonzero(np.concatenate([[True], between > limit, [True]])).tolist()
        for start, end in pairwise(cuts):
            if 1 < end - start <= most:
                found.append(order[start:end])
            elif end - start > most:
                pieces = _cut_up(order, between, [(start, end)], most)
                # Fragments that are cut off from their long sequence wait for another round.
                least = sizes[order[start:end]].max() / FRAGMENT**2
                found += [piece for piece in pieces if sizes[piece].max() > least] or pieces
    return found


def _cut_up(order: Ints, between: Array, pending: list[tuple[int, int]], most: int) -> list[Ints]:
    """Some stretches of a tree's leaves, parted at high joins into pieces of 2 up to `most`."""
    found = []
    while pending:
        start, end = pending.pop()
        if end - start > most:
            # Cutting away from the ends keeps a ladder from shedding one leaf at a time.
            edge = max((end - start) // 8, 1)
            cut = start + edge + int(between[start + edge - 1 : end - edge].argmax())
            pending += [(start, cut), (cut, end)]
        elif end - start > 1:
            found.append(order[start:end])
    return found
