"""Joining a group of clusters into one, along the tree of their consensus sequences."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.align.pairs.guide import average_linkage
from pilus.align.pairs.words import Words, compare, sketch
from pilus.align.profiles.grouping import leaf_weights
from pilus.align.profiles.profile import (
    BEGINS,
    DEPTH,
    SURE,
    Aligner,
    Pairing,
    Placed,
    consensus,
    pair_up,
    prepared,
    profile_of,
)
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

BALANCE = 0.75
"""In a join, each cluster weighs its number of rows to this power."""
WIDEST, SPARSE = 1.5, 0.02
"""A cluster that is so much wider than its longest row stops aligning columns as sparse as this."""


class Clusters(NamedTuple):
    """Cluster k holds rows[starts[k] : starts[k + 1]]."""

    rows: Ints
    starts: Ints

    def __call__(self, k: int) -> Ints:
        return self.rows[self.starts[k] : self.starts[k + 1]]


class Joined(NamedTuple):
    """What becomes of some clusters. Their columns stand end to end.

    Attributes
    ----------
    shares, widths
        Each one's share of its new cluster's weight, and its number of columns.
    goals, confidence
        Where each column goes, or -1 if it is no longer aligned; and the confidence there.
    """

    shares: Floats
    widths: Ints
    goals: Array
    confidence: Floats

    def by_column(self) -> Floats:
        """The confidence of each column, if there is one new cluster."""
        found = np.zeros(self.goals.max() + 2)
        found[self.goals] = self.confidence
        return found[:-1]


def join(
    placed: Placed, clusters: Clusters, group: Ints, aligner: Aligner, words: Words
) -> tuple[Joined, Floats]:
    """Join the clusters of a group. Gives the new cluster's profile too."""
    shares, widths, goals, confidence, profile, longest = _join(
        placed, clusters, group, aligner, words
    )
    if len(profile) > (most := int(WIDEST * longest)):
        present = profile[:, :BEGINS].sum(axis=1)
        kept = present >= min(SPARSE, np.sort(present)[-most])
        goals, profile = np.where(kept, kept.cumsum(dtype=np.int32) - 1, -1)[goals], profile[kept]
    return Joined(shares, widths, goals, confidence), profile


@kernel
def sketch_clusters(
    placed: Placed, clusters: Clusters, letters: int, words: Words, found: Array,
    span: tuple[int, int],
) -> None:  # fmt: skip
    """Fill in the sketches of a span of clusters, from their consensus sequences."""
    for k in range(span[0], span[1]):
        rows = clusters.rows[clusters.starts[k] : clusters.starts[k + 1]]
        codes = placed.codes[placed.offsets[rows[0]] : placed.offsets[rows[0] + 1]]
        if len(rows) > 1:
            codes = consensus(profile_of(placed, rows, letters))[0]
        sketch(codes, words, found[k])


@kernel
def _join(
    placed: Placed, clusters: Clusters, group: Ints, aligner: Aligner, words: Words
) -> tuple[Floats, Ints, Array, Floats, Floats, int]:
    """The fields of `Joined`, the new profile, and the length of its longest row.

    The columns of all profiles are numbered as they are made, each leading `onward` to a later one.
    """
    count, longest, made = len(group), 0, 0
    sizes, widths = np.empty(count, np.int64), np.empty(count, np.int64)
    firsts, sketches = np.empty(count, np.int64), np.zeros((count, -(-words.bits // 64)), np.uint64)
    profiles = []
    for k in range(count):
        rows = clusters.rows[clusters.starts[group[k]] : clusters.starts[group[k] + 1]]
        for row in rows:
            longest = max(longest, placed.offsets[row + 1] - placed.offsets[row])
        profiles.append(profile_of(placed, rows, aligner.letters))
        sizes[k], widths[k], firsts[k] = len(rows), len(profiles[k]), made
        made += widths[k]
        if count > 2:
            sketch(consensus(profiles[k])[0], words, sketches[k])
    distances, leaves = np.empty((count, count), np.float32), made
    compare(sketches, sketches, words.bits, True, distances, (0, count))
    order, joins, _ = average_linkage(distances, leaf_weights(sketches))
    onward, parts = np.empty(made, np.int32), np.empty(len(joins))
    for k in range(len(joins)):
        x, y = order[joins[k, 0]], order[joins[k, 1]]
        a, b, parts[k] = profiles[x], profiles[y], 1 / (1 + (sizes[y] / sizes[x]) ** BALANCE)
        both, ours, theirs = _merged(a, b, pair_up(prepared(a), prepared(b), aligner), parts[k])
        for first, columns in (firsts[x], ours), (firsts[y], theirs):
            for column in range(len(columns)):
                onward[first + column] = made + columns[column]
        profiles[x], profiles[y] = both, np.empty((0, 0))
        sizes[x], firsts[x], made = sizes[x] + sizes[y], made, made + len(both)
        if made > len(onward):
            onward, earlier = np.empty(2 * made, np.int32), onward
            for column in range(len(earlier)):
                onward[column] = earlier[column]
    # From the root down, each clade learns its share, and where its columns end up.
    root, top, shares = profiles[order[0]], firsts[order[0]], np.empty(count)
    shares[order[0]] = 1.0
    for k in range(len(joins) - 1, -1, -1):
        x, y = order[joins[k, 0]], order[joins[k, 1]]
        shares[x], shares[y] = shares[x] * parts[k], shares[x] * (1 - parts[k])
    for column in range(made - 1, -1, -1):
        onward[column] = column - top if column >= top else onward[onward[column]]
    goals, confidence = np.empty(leaves, np.int32), np.empty(leaves)
    for column in range(leaves):
        goals[column] = goal = onward[column]
        pairs = root[goal, DEPTH] * (root[goal, DEPTH] - 1) / 2
        confidence[column] = min(root[goal, SURE] / max(pairs, 1.0), 1.0)
    return shares, widths, goals, confidence, root, longest


@kernel
def _merged(a: Floats, b: Floats, pairing: Pairing, share: float) -> tuple[Floats, Array, Array]:
    """The profile of both, in which a has a `share` of the weight, and where their columns go."""
    ours, theirs = np.empty(len(a), np.int32), np.empty(len(b), np.int32)
    width = j = 0
    for i in range(len(a) + 1):
        partner = pairing.partners[i] if i < len(a) else len(b)
        while j < partner:
            theirs[j], j, width = width, j + 1, width + 1
        if i < len(a):
            if partner >= 0:
                theirs[j], j = width, j + 1
            ours[i], width = width, width + 1
    both = np.zeros((width, a.shape[1]))
    for profile, columns, weight in (a, ours, share), (b, theirs, 1 - share):
        for i in range(len(profile)):
            for field in range(a.shape[1] + DEPTH):
                both[columns[i], field] += weight * profile[i, field]
            both[columns[i], DEPTH] += profile[i, DEPTH]
            both[columns[i], SURE] += profile[i, SURE]
    for i in range(len(a)):
        pairs = a[i, DEPTH] * (both[ours[i], DEPTH] - a[i, DEPTH])
        both[ours[i], SURE] += pairing.chances[i] * pairs
    return both, ours, theirs


@kernel(allocates=False)
def move(placed: Placed, clusters: Clusters, members: Ints, new: Joined) -> None:
    """Give the rows of some clusters their new places, weights and confidence."""
    (_, offsets, places, weights, confidence), first = placed, 0
    for k in range(len(members)):
        for at in range(clusters.starts[members[k]], clusters.starts[members[k] + 1]):
            row = clusters.rows[at]
            weights[row] *= new.shares[k]
            for residue in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                if places[residue] >= 0:
                    column = np.uint64(first + places[residue])
                    places[residue], confidence[residue] = new.goals[column], new.confidence[column]
        first += new.widths[k]
