"""The splits of trees: which have any length, how often they occur, and their consensus."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from pilus.numerics.arrays import Array, Floats
from pilus.phylo.data.patterns import Patterns
from pilus.phylo.data.taxa import Around, Branch
from pilus.phylo.data.topology import splits

Shape: TypeAlias = Sequence[Array]
"""A tree's links and lengths."""

LEAST_CHANGES = 0.05
"""A branch with fewer expected substitutions than this counts as collapsed."""


def inner_branches(
    patterns: Patterns, links: Array, lengths: Floats
) -> Iterator[tuple[Branch, int]]:
    """Each inner branch that is not collapsed, with the name of its split, in a walk's order."""
    order, parents, names, _ = splits(links)
    above = _above(links, lengths, parents)
    # Under +ASC the lengths refer to more sites than the alignment has.
    variable = patterns.weights[patterns.shared == 0].sum()
    shortest = LEAST_CHANGES / max(patterns.sites, 2 * variable / lengths.sum())
    inner = order[1:][(order[1:] > len(links) // 2) & (above[order[1:]] > shortest)]
    ends = np.minimum(inner, parents[inner]).tolist(), np.maximum(inner, parents[inner]).tolist()
    return zip(zip(*ends, strict=True), names[inner].tolist(), strict=True)


def split_counts(patterns: Patterns, trees: Sequence[Shape]) -> Counter[int]:
    """How many trees have each split. A collapsed branch is no evidence for one."""
    return Counter(name for tree in trees for _, name in inner_branches(patterns, *tree[:2]))


def consensus(trees: Sequence[Shape], counts: Counter[int]) -> tuple[Around, dict[Branch, str]]:
    """The splits that more than half the trees have, with their mean lengths and percentages."""
    tips, lengths, found = len(trees[0][0]) // 2 + 1, Counter[int](), Counter[int]()
    clades: dict[int, list[int]] = {}
    for tree in trees:
        order, parents, names, sizes = splits(tree[0])
        above, own = _above(tree[0], tree[1], parents), names.tolist()
        for at, node in enumerate(order.tolist()):
            if node < tips or not at or 2 * counts[own[node]] > len(trees):
                lengths[own[node]] += above[node]
                found[own[node]] += 1
                if own[node] not in clades:
                    below = order[at : at + 2 * sizes[node] - 1]
                    clades[own[node]] = below[below < tips].tolist()
    around: Around = [{} for _ in range(tips)]
    holders, labels = np.zeros(tips, np.int64), {}
    for name in sorted(clades, key=lambda name: -len(clades[name])):
        parent, node = int(holders[clades[name][0]]), clades[name][0]
        if len(clades[name]) > 1:
            holders[clades[name]] = node = len(around)
            around.append({})
            labels[parent, node] = f"{round(100 * counts[name] / len(trees), 1):g}" * bool(parent)
        around[node][parent] = around[parent][node] = float(lengths[name] / found[name])
    return around, labels


def _above(links: Array, lengths: Floats, parents: Array) -> Floats:
    """The length from each node to its parent."""
    return np.asarray((lengths * (links == parents[:, None])).sum(axis=1))
