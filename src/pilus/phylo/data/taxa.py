"""Between the search's numbered trees and the user's: names, identical sequences and the root."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pilus.errors import InputError
from pilus.formats.alignments import listed
from pilus.formats.newick import Nodes
from pilus.numerics.arrays import Array, Floats
from pilus.phylo.data.topology import bare, relink

USUAL_LENGTH = 0.05
Branch = tuple[int, int]
"""Two nodes, the lower number first."""
Around = list[dict[int, float]]
"""A tree of any shape: each node's neighbours, with the lengths to them. Tips come first."""


@dataclass(frozen=True)
class Taxa:
    """The names at each tip, of which there are several where sequences are identical."""

    groups: Sequence[Sequence[str]]

    def digest(self) -> str:
        """The names in short, for a run's settings."""
        digest = hashlib.sha256(repr(self.groups).encode()).hexdigest()[:16]
        return f"{sum(map(len, self.groups))} names, sha256:{digest}"

    def arrays(self, tree: Nodes, source: str) -> tuple[Array, Floats]:
        """The links and lengths of a user's tree, where each tip has one name."""
        leaves = [node for node, below in enumerate(tree.children()) if not below]
        tips = self.tips([tree.labels[node] for node in leaves], source)
        return binary(tree, dict(zip(leaves, tips, strict=True)))

    def nodes(
        self, links: Array, lengths: Floats, labels: Mapping[Branch, str], outgroup: Sequence[str]
    ) -> Nodes:
        """A tree of the search, for the user."""
        around = [
            {other: length for other, length in zip(*row, strict=True) if other >= 0}
            for row in zip(links.tolist(), lengths.tolist(), strict=True)
        ]
        return self.drawn(around, labels, outgroup)

    def drawn(self, around: Around, labels: Mapping[Branch, str], outgroup: Sequence[str]) -> Nodes:
        """A tree rooted on the outgroup's branch, or else with three or more branches at its base.

        The outgroup is the smallest clade that holds all of its names.
        """
        base = next(iter(around[0]))
        names = {}
        for tip, group in enumerate(self.groups):
            node = tip
            for name in group[:-1]:
                around[node] |= {len(around): 0.0, len(around) + 1: 0.0}
                around += [{node: 0.0}, {node: 0.0}]
                names[len(around) - 2], node = name, len(around) - 1
            names[node] = group[-1]
        tree = Nodes()
        tree.add(-1)
        pending = [(node, base, 0, length) for node, length in around[base].items()]
        if outgroup:
            a, b = _outgroup_branch(around, {n for n, name in names.items() if name in outgroup})
            pending = [(a, b, 0, around[a][b] / 2), (b, a, 0, around[a][b] / 2)]
        pending.sort()
        for node, came, parent, length in pending:
            label = names.get(node, labels.get((min(node, came), max(node, came)), ""))
            own = tree.add(parent, label, length)
            pending += [(n, node, own, t) for n, t in sorted(around[node].items()) if n != came]
        return tree

    def has(self, label: str) -> bool:
        """Whether a label of a user's tree is a tip's."""
        return self._tip(label) >= 0

    def _tip(self, label: str) -> int:
        """Newick lets an underscore stand for a space."""
        return self._numbers.get(label, self._numbers.get(label.replace("_", " "), -1))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        numbers = {group[0]: tip for tip, group in enumerate(self.groups)}
        return {name.replace("_", " "): tip for name, tip in numbers.items()} | numbers

    def tips(self, labels: Sequence[str], source: str, complete: bool = True) -> list[int]:
        """The tip of each label. If `complete`, every tip needs one."""
        names = [group[0] for group in self.groups]
        tips = [self._tip(label) for label in labels]
        counts = np.bincount(np.array(tips, np.int64) + 1, minlength=len(names) + 1)[1:]
        faults = {
            "names that the alignment lacks": [labels[i] for i, tip in enumerate(tips) if tip < 0],
            "no tip for": [names[tip] for tip in np.flatnonzero(counts == 0) if complete],
            "more than one tip for": [names[tip] for tip in np.flatnonzero(counts > 1)],
        }
        if found := [f"{what}: {listed(which)}" for what, which in faults.items() if which]:
            raise InputError(f"{source} has {'; and '.join(found)}; give it the alignment's names")
        return tips


def binary(tree: Nodes, tip_of: Mapping[int, int]) -> tuple[Array, Floats]:
    """The links and lengths of a tree, given the tip that each of its leaves is.

    Its root is dissolved, and a node of more than three branches is resolved by branches of length
    zero.
    """
    children, tips = tree.children(), len(tip_of)
    links, lengths = bare(tips)
    root = 0
    while len(children[root]) == 1:
        root = children[root][0]
    fresh = iter(range(tips, len(links)))
    ends: dict[int, tuple[int, float]] = {}
    for node in reversed(range(root, len(children))):
        length = USUAL_LENGTH if math.isnan(tree.lengths[node]) else max(tree.lengths[node], 0)
        if node in tip_of:
            ends[node] = tip_of[node], length
        else:
            parts = [ends[child] for child in children[node]]
            while len(parts) > 1 + (node == root):
                joint = next(fresh)
                for end, own in parts.pop(), parts.pop():
                    relink(links, lengths, end, -1, joint, -1, float(own))
                parts.append((joint, 0.0))
            ends[node] = parts[0][0], parts[0][1] + length
    (a, a_length), (b, b_length) = parts
    relink(links, lengths, a, -1, b, -1, float(a_length + b_length))
    return links, lengths


def _outgroup_branch(around: Around, outgroup: set[int]) -> Branch:
    """The branch with the fewest tips on a side that has the whole outgroup."""
    order = [(0, -1)]
    for node, parent in order:
        order += [(child, node) for child in around[node] if child != parent]
    tips = [int(len(neighbours) == 1) for neighbours in around]
    held = [int(node in outgroup) for node in range(len(around))]
    for node, parent in order[:0:-1]:
        tips[parent] += tips[node]
        held[parent] += held[node]
    _, node, parent = min(
        (tips[node] if held[node] else tips[0] - tips[node], node, parent)
        for node, parent in order[1:]
        if held[node] in (0, len(outgroup))
    )
    return node, parent
