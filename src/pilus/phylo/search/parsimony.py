"""Start trees by stepwise addition in random order, under Fitch parsimony on bit planes."""

from __future__ import annotations

import copy
import math

import numpy as np

from pilus.engine.protocols import Memory
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, bits, generator, new_stream
from pilus.phylo.data.patterns import Patterns
from pilus.phylo.data.topology import bare, graft, relink, set_length, side, walk

MOST_SITES = 2**14
"""Of more variable sites than this, a random sample is used."""
STRETCH = 2e8
"""The work between two returns to the engine: tips squared, times the words of a node."""
_ANY = 2**62
HASTY_TIPS, HASTY_WORDS = 256, 8


def parsimony_stretch(
    stream: Stream, patterns: Patterns, weights: Floats, memory: Memory
) -> list[Array] | None:
    """Add some more tips to the tree in `memory`, which is empty at first.

    Once all are in, it gives the tree's links and rough lengths.
    """
    if not memory:
        memory.update(_begin(stream, patterns, weights))
    first, (tips, words, states) = memory["added"], memory["sets"].shape
    more = STRETCH / (states * words + 20)
    return _grow(memory, min(int(math.sqrt(first**2 + more)) + 1, tips + 1))


def hasty_tree(stream: Stream, patterns: Patterns, memory: Memory) -> list[Array]:
    """Finish a tree at once: each tip that is left joins the likest of some that are in."""
    memory = copy.deepcopy(memory) or _begin(stream, patterns, patterns.weights)
    order, sets, links = memory["order"], memory["sets"][:, :HASTY_WORDS], memory["links"]
    for added in range(memory["added"], len(order)):
        known = order[: min(added, HASTY_TIPS)]
        shared = np.bitwise_or.reduce(sets[known] & sets[order[added]], axis=2)
        twin, joint = known[np.bitwise_count(shared).sum(axis=1).argmax()], len(order) + added - 2
        graft(links, memory["lengths"], joint, twin, links[twin, 0])
        relink(links, memory["lengths"], order[added], -1, joint, -1, 0.0)
    memory["added"] = len(order)
    return _grow(memory, len(order) + 1) or []


def _begin(stream: Stream, patterns: Patterns, weights: Floats) -> Memory:
    rng = generator(stream)
    sites = np.repeat(np.arange(len(weights)), weights.astype(np.int64) * (patterns.shared == 0))
    share = min(1.0, MOST_SITES / max(len(sites), 1))
    if share < 1:
        sites = rng.choice(sites, MOST_SITES, replace=False)
    tips, states = len(patterns.codes), patterns.states
    planes = np.full((tips, states, 8 * (len(sites) // 64 + 1)), 255, np.uint8)
    codes = patterns.codes.take(sites, axis=1)
    for state in range(states):
        lacking = np.packbits(codes & (1 << state) == 0, axis=1)
        planes[:, state, : lacking.shape[1]] = ~lacking
    sets = np.ascontiguousarray(planes.view(np.uint64).swapaxes(1, 2))
    order, (links, lengths) = rng.permutation(tips), bare(tips)
    relink(links, lengths, order[0], -1, order[1], -1, 0.0)
    return {
        "stream": new_stream(int(bits(stream))), "sets": sets, "order": order,
        "links": links, "lengths": lengths, "added": 2, "sites": float(share * weights.sum()),
    }  # fmt: skip


def _grow(memory: Memory, last: int) -> list[Array] | None:
    """Add the tips up to `last`. One past the final tip sets the lengths."""
    order, links, lengths = memory["order"], memory["links"], memory["lengths"]
    down = np.empty((len(links), *memory["sets"].shape[1:]), np.uint64)
    down[: len(order)] = memory["sets"]
    _add_tips(memory["stream"], order, links, lengths, down, memory["added"], last)
    memory["added"] = last
    return (
        [links, np.minimum((lengths + 0.1) / memory["sites"], 1.0)] if last > len(order) else None
    )


@kernel(inline=True, allocates=False)
def _common(x: Array, a: int, y: Array, b: int, word: int) -> np.uint64:
    """The sites of a word at which two nodes' sets share a state."""
    common = np.uint64(0)
    for state in range(x.shape[2]):
        common |= x[a, word, state] & y[b, word, state]
    return common


@kernel(allocates=False)
def _fitch(x: Array, a: int, y: Array, b: int, out: Array, node: int) -> bool:
    """Give a node the Fitch sets above two others, and say whether they are new."""
    new = np.uint64(0)
    for word in range(x.shape[1]):
        differing = ~_common(x, a, y, b, word)
        for state in range(x.shape[2]):
            one, other = x[a, word, state], y[b, word, state]
            sets = (one & other) | ((one | other) & differing)
            new |= sets ^ out[node, word, state]
            out[node, word, state] = sets
    return bool(new)


@kernel(inline=True, allocates=False)
def _changes(x: Array, a: int, y: Array, b: int, most: int) -> int:
    """The changes between two nodes' sets, counted until they pass `most`."""
    changes = 0
    for word in range(x.shape[1]):
        # LLVM turns this loop into a population count.
        differing = ~_common(x, a, y, b, word)
        while differing:
            differing &= differing - np.uint64(1)
            changes += 1
        if changes > most:
            break
    return changes


@kernel(allocates=False)
def _cheapest(stream: Stream, tips: Ints, added: int, branch: Array, down: Array) -> int:
    """The node on whose branch the next tip costs least; of several, any."""
    least, ties, chosen = _ANY, 0, 0
    for k in range(1, 2 * added - 2):
        node = tips[k] if k < added else len(tips) + k - added
        cost = _changes(branch, node, down, tips[added], least)
        if cost < least:
            least, ties = cost, 0
        if cost == least:
            ties += 1
            if below(stream, ties) == 0:
                chosen = node
    return chosen


@kernel
def _add_tips(
    stream: Stream, tips: Ints, links: Array, lengths: Floats, down: Array, first: int, last: int
) -> None:
    """Add each tip where it costs least. The lengths become counts of changes.

    Seen from the first tip, a node has the sets `down` of its clade, `up` of the rest, and those
    of the `branch` between. After an addition only the sets that change are made again.
    """
    root, count = tips[0], len(tips)
    up, branch = np.empty(down.shape, np.uint64), np.empty(down.shape, np.uint64)
    order, parents = walk(links, links[root, 0], root, len(links))
    stale, stack, top = np.empty(len(links), np.bool_), np.empty(len(links), np.int64), order[0]
    for node in order[::-1]:
        stale[node] = True
        if node >= count:
            k = side(links, node, parents[node])
            _fitch(down, links[node, (k + 1) % 3], down, links[node, (k + 2) % 3], down, node)
    for added in range(first, last):
        if parents[top] == root:
            _fitch(down, root, down, root, up, top)
        stack[0], waiting = top, 1
        while waiting:
            node, waiting = stack[waiting - 1], waiting - 1
            _fitch(up, node, down, node, branch, node)
            stale[node], k = False, side(links, node, parents[node])
            for turn in range(1, 3 if node >= count else 1):
                child, sibling = links[node, (k + turn) % 3], links[node, (k - turn) % 3]
                if _fitch(up, node, down, sibling, up, child) or stale[child]:
                    stack[waiting], waiting = child, waiting + 1
        for node in range(len(links) if added == count else 0):
            if node != root:
                changes = _changes(up, node, down, node, _ANY)
                set_length(links, lengths, node, parents[node], float(changes))
        if added < count:
            top, tip = count + added - 2, tips[added]
            chosen = _cheapest(stream, tips, added, branch, down)
            graft(links, lengths, top, chosen, parents[chosen])
            relink(links, lengths, tip, -1, top, -1, 0.0)
            parents[top] = parents[chosen]
            parents[chosen] = parents[tip] = top
            stale[chosen] = stale[tip] = stale[top] = True
            _fitch(down, chosen, down, tip, down, top)
            while parents[top] != root:
                top = parents[top]
                stale[top], k = True, side(links, top, parents[top])
                a, b = links[top, (k + 1) % 3], links[top, (k + 2) % 3]
                if not _fitch(down, a, down, b, down, top):
                    break
