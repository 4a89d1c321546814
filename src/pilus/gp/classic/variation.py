"""Crossover and mutation of trees (Koza 1992; Langdon 2000), and the steps that breed with them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population
from pilus.gp.interpreter.execution import NUMBER, arity
from pilus.gp.interpreter.lowering import SYMBOL, VALUE
from pilus.gp.interpreter.trees import (
    Alphabet,
    Trees,
    draw_leaf,
    graft,
    grow,
    subtree_sizes,
    subtree_start,
)
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, uniform
from pilus.operators.genetic.selection import Tournament

CROSSOVERS = "subtree", "size-fair", "homologous"
FAIR_LIMIT = 30
_SUBTREE, _FAIR, _HOMOLOGOUS = range(3)


class Variation(NamedTuple):
    """The crossover's place in CROSSOVERS, and each operator's share of the children.

    `internal` is the share of crossover points on functions, or below 0 for uniform points.
    Point mutation changes each node at `node_rate`, or just one if that is 0.
    """

    kind: int
    crossover: float
    point: float
    constant: float
    shrink: float
    subtree: float
    internal: float
    node_rate: float


@dataclass(frozen=True)
class VaryTrees:
    """Change the brood, with second parents from the members."""

    variation: Variation
    selection: Tournament

    def __call__(self, dish: Dish) -> None:
        members, brood = dish.members, dish.brood
        donors = self.selection.choose(dish.stream, members.key(), len(brood))
        alphabet = cast(Trees, dish.space).alphabet
        _vary(
            dish.stream, alphabet, self.variation, brood.genes, brood.changed, members.genes, donors
        )


@dataclass(frozen=True)
class ReplaceLosers:
    """Steady state: a generation is rounds of `batch` children, each ousting a contest's loser."""

    vary: VaryTrees
    batch: int

    def __call__(self, dish: Dish) -> Population | None:
        members, choose = dish.members, self.vary.selection.choose
        if dish.phase * self.batch >= len(members):
            return None
        key: Floats = members.key()
        brood = dish.breed(choose(dish.stream, key, self.batch))
        self.vary(dish)
        members.put(choose(dish.stream, -key, self.batch), brood, np.arange(self.batch))
        return members


@kernel
def _vary(
    stream: Stream, alphabet: Alphabet, rates: Variation, brood: Genes, changed: Flags,
    members: Genes, donors: Ints,
) -> None:  # fmt: skip
    (nodes, lengths), (mates, mate_lengths) = brood, members
    scratch = np.empty((min(nodes.shape[1], 31), 2), np.float32)
    for row in range(len(lengths)):
        tree, length, draw = nodes[row], lengths[row], uniform(stream) - rates.crossover
        if draw < 0:
            mate = donors[row]
            after = cross(stream, rates.kind, rates.internal, tree, length, mates[mate],
                          mate_lengths[mate])  # fmt: skip
        elif draw < rates.point + rates.constant:
            if draw < rates.point or not _redraw_constant(stream, alphabet, tree, length):
                _point(stream, alphabet, tree, length, rates.node_rate)
            after = length
        elif draw < rates.point + rates.constant + rates.shrink + rates.subtree:
            shrink = draw < rates.point + rates.constant + rates.shrink
            end = _pick(stream, tree, length, 1.0 if shrink else -1.0) + 1
            size = grow(stream, alphabet, scratch, 0 if shrink else 4, 0.5)
            after = graft(tree, length, subtree_start(tree, end), end, scratch, 0, size)
        else:
            after = 0
        if after:
            lengths[row], changed[row] = after, True


@kernel(allocates=False)
def _pick(stream: Stream, tree: Array, length: int, internal: float) -> int:
    if internal < 0 or length == 1:
        return below(stream, length)
    function = uniform(stream) < internal
    while True:
        at = below(stream, length)
        if (arity(tree[at, SYMBOL]) > 0) == function:
            return at


@kernel
def cross(
    stream: Stream, kind: int, internal: float, tree: Array, length: int, mate: Array, size: int
) -> int:
    """Put a subtree of `mate` into `tree`. The new length, or 0 if the tree is as it was."""
    if kind == _SUBTREE:
        end = _pick(stream, tree, length, internal) + 1
        stop = _pick(stream, mate, size, internal) + 1
        return graft(tree, length, subtree_start(tree, end), end, mate, subtree_start(mate, stop),
                     stop)  # fmt: skip
    ours, theirs = subtree_sizes(tree, length), subtree_sizes(mate, size)
    present = np.zeros(FAIR_LIMIT + 1, np.bool_)
    for span in theirs:
        present[span if span <= FAIR_LIMIT else 0] = True
    for _ in range(20):
        at = _pick(stream, tree, length, internal)
        wanted = _fair_size(stream, present, ours[at]) if ours[at] <= FAIR_LIMIT else 0
        if not wanted:
            continue
        # Homologous: follow the path to `at` down the mate, while a fitting subtree lies below.
        here, there = length - 1, size - 1
        while kind == _HOMOLOGOUS and here != at and arity(mate[there, SYMBOL]):
            second = arity(tree[here, SYMBOL]) == 2 and at > here - 1 - ours[here - 1]
            if second and arity(mate[there, SYMBOL]) == 1:
                break
            here -= 1 + (ours[here - 1] if arity(tree[here, SYMBOL]) == 2 and not second else 0)
            child = there - 1
            child -= theirs[child] if arity(mate[there, SYMBOL]) == 2 and not second else 0
            if _any_sized(stream, theirs, child, wanted) < 0:
                break
            there = child
        root = _any_sized(stream, theirs, there, wanted)
        return graft(tree, length, at + 1 - ours[at], at + 1, mate, root + 1 - wanted, root + 1)
    return 0


@kernel(allocates=False)
def _any_sized(stream: Stream, sizes: Ints, root: int, wanted: int) -> int:
    """A random node of the subtree at `root` that heads `wanted` nodes; -1 if none does."""
    chosen, seen = -1, 0
    for i in range(root + 1 - sizes[root], root + 1):
        if sizes[i] == wanted:
            seen += 1
            chosen = i if below(stream, seen) == 0 else chosen
    return chosen


@kernel(allocates=False)
def _fair_size(stream: Stream, present: Flags, size: int) -> int:
    """A size for the new subtree that is `size` on average; 0 if there is none."""
    top = min(2 * size + 1, FAIR_LIMIT)
    fewer = more = under = over = 0
    for other in range(1, top + 1):
        if present[other] and other < size:
            fewer, under = fewer + 1, under + size - other
        elif present[other] and other > size:
            more, over = more + 1, over + other - size
    if not fewer or not more or (present[size] and below(stream, size) == 0):
        return size if present[size] else 0
    ticket = below(stream, fewer * over + more * under)
    for other in range(1, top + 1):
        if present[other] and other != size:
            ticket -= over if other < size else under
            if ticket < 0:
                return other
    return 0


@kernel(allocates=False)
def _point(stream: Stream, alphabet: Alphabet, tree: Array, length: int, rate: float) -> None:
    first = 0 if rate else below(stream, length)
    for at in range(first, length if rate else first + 1):
        if rate and uniform(stream) >= rate:
            continue
        old = tree[at, SYMBOL]
        if not arity(old):
            draw_leaf(stream, alphabet, tree, at)
            continue
        seen = 0
        for symbol in alphabet.functions:
            if arity(symbol) == arity(old) and symbol != old:
                seen += 1
                if below(stream, seen) == 0:
                    tree[at, SYMBOL] = symbol


@kernel(allocates=False)
def _redraw_constant(stream: Stream, alphabet: Alphabet, tree: Array, length: int) -> bool:
    count = 0
    for at in range(length):
        count += tree[at, SYMBOL] == NUMBER
    wanted = below(stream, count)
    for at in range(length):
        wanted -= tree[at, SYMBOL] == NUMBER
        if wanted < 0:
            tree[at, VALUE] = alphabet.constants[below(stream, len(alphabet.constants))]
            return True
    return False
