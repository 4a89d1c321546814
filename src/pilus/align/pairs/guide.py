"""Distances between sequences: the guide tree, the weights, and which pairs to compare."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel


class GuideTree(NamedTuple):
    """A binary tree in which each clade is a stretch of `order`.

    A row (start, middle, end) of `joins` joins two neighbouring stretches; children come first.
    """

    order: Ints
    joins: Ints


def upgma(distances: Array) -> GuideTree:
    """Cluster by average linkage."""
    return linkage(distances.astype(np.float32), np.ones(len(distances)))[0]


def linkage(distances: Array, weights: Floats) -> tuple[GuideTree, Floats]:
    """Average linkage with a weight for each leaf, and the mean distance across each join.

    It overwrites the distances, which are float32, and the weights.
    """
    order, joins, heights = average_linkage(distances, weights)
    return GuideTree(order, joins), heights


def weights_of(distances: Array) -> Floats:
    """Weights of mean 1 that count a group of near copies about once."""
    weights = 1 / (np.clip(1 - distances, 0, 1) ** 4).sum(axis=1, dtype=np.float64)
    return np.asarray(weights / weights.mean())


def pair_weights(tree: GuideTree, compared: Flags) -> Array:
    """A weight for each compared pair: one over the root of how many cross the same join.

    Pairs from the same two clades err together. At full weight they would outvote a row's close
    relatives, and a higher score would mean a worse alignment.
    """
    weights = np.zeros(compared.shape, np.float32)
    for start, middle, end in tree.joins:
        across = np.ix_(tree.order[start:middle], tree.order[middle:end])
        weights[across] = weights.T[across] = compared[across] / np.sqrt(compared[across].sum())
    return weights


def sampled_partners(distances: Array, count: int) -> Flags:
    """Choose about `count` partners for each sequence; [x, y] says that x chose y.

    They are its nearest neighbours, hubs that stand for the whole family and that all choose, and
    a few across each join of the guide tree, so that no join is without evidence.
    """
    size = len(distances)
    chosen = np.zeros((size, size), np.bool_)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : count // 3 + 1]
    np.put_along_axis(chosen, nearest, True, axis=1)
    judges = np.linspace(0, size - 1, min(size, 500)).astype(np.int64)
    to_judges, to_hub = distances[:, judges], np.ones(len(judges), np.float32)
    hubs: list[int] = []
    for _ in range(count // 2):
        remaining = np.minimum(to_judges, to_hub).sum(axis=1)
        remaining[hubs] = np.inf
        hubs.append(int(remaining.argmin()))
        to_hub = np.minimum(to_hub, to_judges[hubs[-1]])
    chosen[:, hubs] = True
    order, joins = upgma(distances)
    steps = np.arange(count // 4) / (count // 4)
    for start, middle, end in joins:
        left = order[start + (steps * (middle - start)).astype(np.int64)]
        right = order[middle + (steps * (end - middle)).astype(np.int64)]
        chosen[left, right] = chosen[right, left] = True
    np.fill_diagonal(chosen, False)
    return chosen


@kernel
def average_linkage(distances: Array, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Order, joins and heights, by chains of nearest neighbours. It overwrites its arguments."""
    count = len(distances)
    # A cluster is named by its first leaf, and `following` links its leaves in order.
    sizes, last = np.empty(count, np.int64), np.empty(count, np.int64)
    following, chain = np.empty(count, np.int64), np.empty(count, np.int64)
    for leaf in range(count):
        sizes[leaf], last[leaf] = 1, leaf
    joins, heights = np.empty((count - 1, 3), np.int64), np.empty(count - 1)
    depth = done = 0
    while done < count - 1:
        if depth == 0:
            chain[0], depth = 0, 1
        top = chain[depth - 1]
        nearest = chain[depth - 2] if depth > 1 else -1
        for other in range(count):
            closer = nearest < 0 or distances[top, other] < distances[top, nearest]
            if closer and sizes[other] and other != top:
                nearest = other
        if depth == 1 or nearest != chain[depth - 2]:
            chain[depth], depth = nearest, depth + 1
            continue
        a, b = min(top, nearest), max(top, nearest)
        heights[done] = distances[a, b]
        for other in range(count):
            mean = weights[a] * distances[a, other] + weights[b] * distances[b, other]
            distances[a, other] = distances[other, a] = mean / (weights[a] + weights[b])
        joins[done, 0], joins[done, 1], joins[done, 2] = a, sizes[a], sizes[a] + sizes[b]
        following[last[a]], last[a] = b, last[b]
        sizes[a], sizes[b], weights[a] = sizes[a] + sizes[b], 0, weights[a] + weights[b]
        depth, done = depth - 2, done + 1
    order, place, leaf = np.empty(count, np.int64), chain, 0
    for k in range(count):
        order[k], place[leaf], leaf = leaf, k, following[leaf]
    for k in range(count - 1):
        start = place[joins[k, 0]]
        joins[k, 0], joins[k, 1], joins[k, 2] = start, start + joins[k, 1], start + joins[k, 2]
    return order, joins, heights
