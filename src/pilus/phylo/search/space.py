"""The space of trees with their lengths and model parameters, whose piece is a clade."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Pieces
from pilus.formats.newick import newick_text, parse_newick
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below
from pilus.phylo.data.constraint import Constraint
from pilus.phylo.data.taxa import USUAL_LENGTH, Taxa
from pilus.phylo.data.topology import (
    Tree,
    bare,
    graft,
    grow_at_random,
    prune,
    relink,
    side,
    splits,
    walk,
)

_JOIN = -1


@dataclass(frozen=True, eq=False)
class Trees:
    """Unrooted trees over some taxa. The user's form of one is Newick.

    A piece lists a clade's nodes, children before parents, and the lengths above them: a tip is
    its number plus 1, and an inner node, which joins the two clades before it, is -1.

    Attributes
    ----------
    parameters
        The model parameters of new trees.
    """

    taxa: Taxa
    parameters: Floats
    constraint: Constraint | None = None

    @property
    def size(self) -> int:
        return len(self.taxa.groups)

    def sample(self, stream: Stream, count: int) -> Genes:
        shapes = []
        for _ in range(count):
            links, lengths = bare(self.size)
            grow_at_random(stream, links, lengths)
            lengths[links >= 0] = USUAL_LENGTH
            if self.constraint:
                self.constraint.impose(links, lengths)
            shapes.append((links, lengths))
        return self.genes(shapes)

    def encode(self, genomes: Sequence[str]) -> Genes:
        return self.genes([self.taxa.arrays(parse_newick(g)[0], "the tree") for g in genomes])

    def decode(self, genes: Genes, row: int) -> str:
        return newick_text(self.taxa.nodes(genes[0][row], genes[1][row], {}, ()))

    def genes(self, shapes: Sequence[Sequence[Array]]) -> Genes:
        """Genomes from links and lengths."""
        shape = len(shapes), 2 * self.size - 2, 3
        return (
            np.array([links for links, _ in shapes], np.int64).reshape(shape),
            np.array([lengths for _, lengths in shapes], float).reshape(shape),
            np.tile(self.parameters, (len(shapes), 1, 1)),
        )

    def cut(self, stream: Stream, genes: Genes, rows: Ints, lengths: Ints, start: int) -> Pieces:
        """A clade of about that many tips; or for a length of 0, any with equal chance."""
        shape = len(rows), 2 * self.size
        nodes, above = np.zeros(shape, np.int64), np.zeros(shape)
        for i, row in enumerate(rows):
            _cut(stream, genes[0][row], genes[1][row], lengths[i], nodes[i], above[i])
        return nodes, above

    def splice(
        self, stream: Stream, pieces: Pieces, which: Ints, genes: Genes, rows: Ints
    ) -> Flags:
        """Delete the clade's tips, and attach it in the middle of a random branch (Lewis 1998)."""
        for piece, row in zip(which, rows, strict=True):
            _splice(stream, pieces[0][piece], pieces[1][piece], genes[0][row], genes[1][row])
        return np.ones(len(rows), np.bool_)


def genes_of(tree: Tree, count: int = 1) -> Genes:
    """Copies of one tree."""
    return tuple(np.repeat(part[None], count, axis=0) for part in tree)


@kernel
def _cut(
    stream: Stream, links: Array, lengths: Floats, wanted: int, nodes: Ints, above: Floats
) -> None:
    tips = len(links) // 2 + 1
    order, parents, _, sizes = splits(links)
    nearest, ties, top, behind = tips, 0, 0, 0
    for node in order:
        for a, b, size in (
            (node, parents[node], sizes[node]),
            (parents[node], node, tips - sizes[node]),
        ):
            miss = min(abs(size - wanted), tips) if wanted else 0
            if size <= tips - 2 and miss <= nearest:
                nearest, ties = miss, ties + 1 if miss == nearest else 1
                if below(stream, ties) == 0:
                    top, behind = a, b
    order, parents = walk(links, top, behind, len(links))
    for i in range(len(order)):
        node = order[len(order) - 1 - i]
        nodes[i] = node + 1 if node < tips else _JOIN
        above[i] = lengths[node, side(links, node, parents[node])]


@kernel
def _splice(stream: Stream, nodes: Ints, above: Floats, links: Array, lengths: Floats) -> None:
    free, stack = np.empty(len(links), np.int64), np.empty(len(links), np.int64)
    heights, freed, top, remaining = np.empty(len(links)), 0, 0, 0
    for node in nodes:
        if node > 0:
            joint = free[freed] = links[node - 1, 0]
            remaining = prune(links, lengths, joint, node - 1)[0]
            links[joint, side(links, joint, node - 1)] = links[node - 1, 0] = -1
            freed += 1
    order, parents = walk(links, remaining, -1, len(links))
    target = order[1 + below(stream, len(order) - 1)]
    for i in range(len(nodes)):
        if nodes[i] == 0:
            break
        node = nodes[i] - 1
        if nodes[i] == _JOIN:
            freed, top = freed - 1, top - 2
            node = free[freed]
            for child in range(top, top + 2):
                relink(links, lengths, stack[child], -1, node, -1, heights[child])
        stack[top], heights[top] = node, above[i]
        top += 1
    graft(links, lengths, free[0], target, parents[target])
    relink(links, lengths, stack[0], -1, free[0], -1, heights[0])
