"""Unrooted binary trees as arrays, and the moves on them.

A tree of n tips has 2n - 2 nodes, tips first. `links[node]` holds its three neighbours (one for a
tip, then -1), and `lengths[node]` the branches to them, so each length stands twice.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, bits


class Tree(NamedTuple):
    """A genome. `parameters` is laid out as `pilus.phylo.models.parameters` says."""

    links: Array
    lengths: Floats
    parameters: Floats

    def copy(self) -> Tree:
        return Tree(self.links.copy(), self.lengths.copy(), self.parameters.copy())


def bare(tips: int) -> tuple[Array, Floats]:
    """The links and lengths of nodes that are not yet joined."""
    return np.full((2 * tips - 2, 3), -1, np.int64), np.zeros((2 * tips - 2, 3))


@kernel(inline=True)
def side(links: Array, node: int, neighbour: int) -> int:
    """Which of a node's links leads to a neighbour; with -1, its first free one."""
    return 0 if links[node, 0] == neighbour else 1 if links[node, 1] == neighbour else 2


@kernel(inline=True)
def set_length(links: Array, lengths: Floats, a: int, b: int, length: float) -> None:
    """Change a branch's length at both its ends."""
    lengths[a, side(links, a, b)] = lengths[b, side(links, b, a)] = length


@kernel
def relink(links: Array, lengths: Floats, a: int, a_old: int, b: int, b_old: int, t: float) -> None:
    """Join a and b by a branch of length t, each in place of an old neighbour or of -1."""
    i, j = side(links, a, a_old), side(links, b, b_old)
    links[a, i], links[b, j] = b, a
    lengths[a, i] = lengths[b, j] = t


@kernel
def prune(links: Array, lengths: Floats, joint: int, subtree: int) -> tuple[int, int]:
    """Take an inner node out with the subtree on it. Returns the ends of the healed branch."""
    k = side(links, joint, subtree)
    i, j = (k + 1) % 3, (k + 2) % 3
    a, b = links[joint, i], links[joint, j]
    relink(links, lengths, a, joint, b, joint, lengths[joint, i] + lengths[joint, j])
    links[joint, i] = links[joint, j] = -1
    return a, b


@kernel
def graft(links: Array, lengths: Floats, joint: int, a: int, b: int) -> None:
    """Put an inner node with two free links in the middle of a branch."""
    half = 0.5 * lengths[a, side(links, a, b)]
    relink(links, lengths, a, b, joint, -1, half)
    relink(links, lengths, b, a, joint, -1, half)


@kernel
def walk(links: Array, start: int, behind: int, radius: int) -> tuple[Ints, Ints]:
    """The nodes within `radius` of `start`, depth first and not past `behind`; and each node's
    parent on that walk."""
    count = len(links)
    order, parents = np.empty(count, np.int64), np.empty(count, np.int64)
    stack, depths = np.empty(count, np.int64), np.empty(count, np.int64)
    stack[0], parents[start], depths[start] = start, behind, 0
    top, found = 1, 0
    while top:
        top -= 1
        node = order[found] = stack[top]
        found += 1
        for k in range(3 if depths[node] < radius else 0):
            child = links[node, k]
            if child >= 0 and child != parents[node]:
                stack[top], parents[child], depths[child] = child, node, depths[node] + 1
                top += 1
    return order[:found], parents


@kernel
def splits(links: Array) -> tuple[Ints, Ints, Ints, Ints]:
    """The walk from tip 0, with a 64-bit name for the tips beyond each node, and their number."""
    order, parents = walk(links, links[0, 0], 0, len(links))
    names, sizes = np.empty(len(links), np.int64), np.empty(len(links), np.int64)
    stream = np.empty(1, np.uint64)
    stream[0] = 0
    for node in range(len(links)):
        sizes[node] = links[node, 1] < 0
        names[node] = np.int64(bits(stream)) * sizes[node]
    for i in range(len(order) - 1, 0, -1):
        names[parents[order[i]]] ^= names[order[i]]
        sizes[parents[order[i]]] += sizes[order[i]]
    return order, parents, names, sizes


def split_names(links: Array) -> Ints:
    """The names of the inner branches, which two trees share where they share a split."""
    _, _, names, sizes = splits(links)
    inner: Ints = names[(sizes > 1) & (sizes < len(links) // 2)]
    return inner


def distance(links: Array, other: Array) -> int:
    """How many splits of a tree another lacks: half the Robinson-Foulds distance."""
    return len(set(split_names(links).tolist()) - set(split_names(other).tolist()))


@kernel
def targets(links: Array, joint: int, subtree: int, radius: int) -> Ints:
    """The branches, as rows of two nodes, at most `radius` away to which a subtree can move."""
    order, parents = walk(links, joint, subtree, radius + 1)
    found, count = np.empty((len(order), 2), np.int64), 0
    for node in order[1:]:
        if parents[node] != joint:
            found[count, 0], found[count, 1] = parents[node], node
            count += 1
    return found[:count]


@kernel
def draw_subtree(stream: Stream, links: Array, radius: int) -> tuple[int, int, Ints]:
    """A random joint and subtree that can move, with its `targets`. Needs four tips."""
    tips = len(links) // 2 + 1
    while True:
        joint = tips + below(stream, tips - 2)
        subtree = links[joint, below(stream, 3)]
        places = targets(links, joint, subtree, radius)
        if len(places):
            return joint, subtree, places


@kernel
def shake(stream: Stream, links: Array, lengths: Floats, moves: int, radius: int) -> None:
    """Make random SPR moves within a radius; at radius 1 they are NNIs."""
    for _ in range(moves if len(links) > 4 else 0):
        joint, subtree, places = draw_subtree(stream, links, radius)
        place = below(stream, len(places))
        prune(links, lengths, joint, subtree)
        graft(links, lengths, joint, places[place, 0], places[place, 1])


@kernel
def grow_at_random(stream: Stream, links: Array, lengths: Floats) -> None:
    """Join bare nodes into a tree, with every topology as likely as any other."""
    tips = len(links) // 2 + 1
    relink(links, lengths, 0, -1, 1, -1, 0.0)
    for tip in range(2, tips):
        while True:
            node, k = below(stream, tips + tip - 2), below(stream, 3)
            if links[node, k] >= 0:
                break
        graft(links, lengths, tips + tip - 2, node, links[node, k])
        relink(links, lengths, tip, -1, tips + tip - 2, -1, 0.0)
