"""Clades that every tree must have."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pilus.formats.newick import Nodes
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.streams import generator, new_stream
from pilus.phylo.data.taxa import Taxa, binary
from pilus.phylo.data.topology import side, walk


class Constraint:
    """The splits of a tree that may lack some taxa and have nodes of many branches.

    Attributes
    ----------
    names
        A 64-bit name for each tip, which is 0 if it may go anywhere. That of a set of tips is the
        exclusive or of theirs.
    clades
        The sorted names of both sides of each split.
    """

    def __init__(self, tree: Nodes, taxa: Taxa, source: str, strict: bool = True) -> None:
        """Unless `strict`, names that the taxa lack are passed over."""
        children = tree.children()
        leaves = [node for node, below in enumerate(children) if not below]
        if not strict:
            leaves = [node for node in leaves if taxa.has(tree.labels[node])]
        tips = taxa.tips([tree.labels[node] for node in leaves], source, complete=False)
        self.names = np.zeros(len(taxa.groups), np.int64)
        self.names[tips] = generator(new_stream(0)).integers(1, 2**63, len(tips))
        # The tree as it is seen from one of its tips: nodes in order, each with its parent's place.
        order = [(leaves[0] if leaves else 0, -1, -1)]
        for at, (node, came, _) in enumerate(order):
            around = [*children[node], tree.parents[node]]
            order += [(other, node, at) for other in around if other not in (came, -1)]
        tip_of = dict(zip(leaves, tips, strict=True))
        self._tips = [tip_of.get(node, -1) for node, _, _ in order]
        self._parents = [parent for _, _, parent in order]
        names = [int(self.names[tip]) if tip >= 0 else 0 for tip in self._tips]
        for at in range(len(order) - 1, 0, -1):
            names[self._parents[at]] ^= names[at]
        sides = {side for name in names for side in (name, name ^ names[0])}
        trivial = {side for name in (0, *self.names.tolist()) for side in (name, name ^ names[0])}
        self.clades = np.array(sorted(sides - trivial), np.int64)

    def holds(self, links: Array) -> bool:
        """Whether a tree has all the splits."""
        found = _side_names(links, self.names)
        whole = np.bitwise_xor.reduce(self.names)
        return bool(np.isin(self.clades, np.concatenate([found, found ^ whole])).all())

    def impose(self, links: Array, lengths: Floats) -> None:
        """If a tree lacks a split, replace it by one that has them all and is otherwise like it.

        A free tip goes beside its nearest constrained one. Then the branches around each node of
        the constraint are arranged as one tip from each is in the old tree.
        """
        if self.holds(links):
            return
        root, count = self._tips[0], len(self._tips)
        order, parents = (x.tolist() for x in walk(links, links[root, 0], root, len(links)))
        depths = {root: 0.0}
        for node in order:
            depths[node] = (
                depths[parents[node]] + lengths[node, side(links, node, parents[node])] + 1e-8
            )
        places = {node: place for place, node in enumerate(order)}
        forks = np.array([depths[parents[node]] for node in order])
        nearest = _nearest(links, [tip for tip in self._tips if tip >= 0])
        below: list[list[tuple[list[int], int]]] = [[] for _ in range(count)]
        homes = {tip: self._parents[at] if at else 1 for at, tip in enumerate(self._tips)}
        tree = _Growing(len(self.names), depths)
        for tip in np.flatnonzero(self.names == 0).tolist():
            below[homes[nearest[tip]]].append(([places[tip]], tip))
        for at in range(count - 1, 0, -1):
            if (tip := self._tips[at]) >= 0:
                below[self._parents[at]].append(([places[tip]], tip))
            elif below[at]:
                clades = sorted((own[len(own) // 2], node) for own, node in below[at])
                held = sorted(place for own, _ in below[at] for place in own)
                below[self._parents[at]].append((held, tree.join(clades, forks)))
        links[:], lengths[:] = tree.finished(root, below[0][0][1])


class _Growing:
    """A tree that is built from the tips up, with each node at a depth from the root."""

    def __init__(self, tips: int, depths: dict[int, float]) -> None:
        self.children: list[list[int]] = [[] for _ in range(tips)]
        self.depths, self.tips = [depths[tip] for tip in range(tips)], tips

    def join(self, clades: Sequence[tuple[int, int]], forks: Floats) -> int:
        """Join nodes, given with places in the old tree's walk. Those that fork last join first."""
        nodes, heights = [clades[0][1]], [-1.0]
        for k in range(1, len(clades) + 1):
            last = k == len(clades)
            fork = -0.5 if last else forks[clades[k - 1][0] + 1 : clades[k][0] + 1].min()
            while heights[-1] > fork:
                self.children.append([nodes.pop(), nodes.pop()])
                self.depths.append(heights.pop())
                nodes.append(len(self.depths) - 1)
            if not last:
                nodes.append(clades[k][1])
                heights.append(fork)
        return nodes[0]

    def finished(self, root: int, top: int) -> tuple[Array, Floats]:
        """The links and lengths, with a tip above the top node."""
        tree, tip_of = Nodes(), {}
        pending = [(root, tree.add(-1), 0.0), (top, 0, 0.0)]
        for node, parent, depth in pending:
            own = tree.add(parent, "", abs(self.depths[node] - depth))
            pending += [(child, own, self.depths[node]) for child in self.children[node]]
            if node < self.tips:
                tip_of[own] = node
        return binary(tree, tip_of)


def _nearest(links: Array, sources: list[int]) -> dict[int, int]:
    """For each node, the source that is the fewest branches away."""
    found, queue, around = dict(zip(sources, sources, strict=True)), list(sources), links.tolist()
    for node in queue:
        for other in around[node]:
            if other >= 0 and other not in found:
                found[other] = found[node]
                queue.append(other)
    return found


@kernel
def _side_names(links: Array, names: Ints) -> Ints:
    order, parents = walk(links, links[0, 0], 0, len(links))
    found = np.empty(len(links), np.int64)
    for node in range(len(links)):
        found[node] = names[node] if node < len(names) else 0
    for at in range(len(order) - 1, 0, -1):
        found[parents[order[at]]] ^= found[order[at]]
    return found
