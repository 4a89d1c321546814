"""Repeats in a program's text (after Langdon and Banzhaf 2005), and its shape.

Each measure gives, for every node or instruction, the size of the largest repeat that holds it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.gp.formula.formula import Builder, Formula, reads
from pilus.numerics.arrays import Ints
from pilus.numerics.jit import kernel

MAX_NODES = 10_000
_MIXER = 0x5851F42D4C957F2D
LEAST = {"subtree": 7, "fragment": 11, "sequence": 2}
"""The smallest repeat that counts towards coverage."""


class ProgramTree(NamedTuple):
    """Nodes in postfix order. Equal labels have equal numbers; a missing child is -1."""

    labels: Ints
    arities: Ints
    children: Ints
    sizes: Ints

    @classmethod
    def of(cls, labels: Ints, arities: Ints) -> ProgramTree:
        return cls(labels, arities, *_link(arities))

    def depths(self) -> Ints:
        """The root's is 0. A node lies below every later node whose subtree has begun."""
        places = np.arange(len(self.sizes))
        begun = np.bincount(places + 1 - self.sizes, minlength=len(places)).cumsum()
        return np.asarray(begun - places - 1)

    def shuffled(self, rng: np.random.Generator) -> ProgramTree:
        """A tree drawn evenly from all that have the same nodes, by the cycle lemma."""
        order = rng.permutation(len(self.labels))
        heights = np.cumsum(1 - self.arities[order])
        order = np.roll(order, -(len(order) - int(heights[::-1].argmin())))
        return ProgramTree.of(self.labels[order], self.arities[order])


def in_postfix(formula: Formula) -> Formula:
    """The same formula with every step read once, each subtree's steps together."""
    builder, done, todo = Builder(), list[int](), [(len(formula.steps) - 1, False)]
    while todo:
        at, ready = todo.pop()
        step = formula.steps[at]
        if len(builder.steps) >= MAX_NODES:
            raise InputError(f"the program is over the limit of {MAX_NODES:,} nodes for analysis")
        if not (taken := len(reads(step))):
            done.append(builder.apply(*step))
        elif ready:
            done[-taken:] = [builder.apply(step[0], *done[-taken:])]
        else:
            todo += [(at, True), *((read, False) for read in reversed(reads(step)))]
    return Formula(tuple(builder.steps), formula.names)


def as_tree(formula: Formula) -> ProgramTree:
    """Of a formula that is `in_postfix`."""
    labels = numbered(step[0] if reads(step) else step for step in formula.steps)
    return ProgramTree.of(labels, np.array([len(reads(step)) for step in formula.steps]))


def numbered(items: Iterable[Hashable]) -> Ints:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(item, len(seen)) for item in items], np.int64)


def subtree_kinds(tree: ProgramTree) -> list[int]:
    """A number for each node, which is equal where the subtrees are."""
    kinds, seen = [-1] * (len(tree.labels) + 1), dict[tuple[int, int, int], int]()
    for i, (label, (a, b)) in enumerate(
        zip(tree.labels.tolist(), tree.children.tolist(), strict=True)
    ):
        kinds[i] = seen.setdefault((label, kinds[a], kinds[b]), len(seen))
    return kinds[:-1]


def repeated_subtrees(tree: ProgramTree) -> Ints:
    """Complete subtrees that occur twice or more."""
    kinds = subtree_kinds(tree)
    counts, found, at = Counter(kinds), np.zeros(len(kinds), np.int64), len(kinds) - 1
    while at >= 0:
        size = int(tree.sizes[at]) if counts[kinds[at]] > 1 else 0
        found[at + 1 - size : at + 1] = size
        at -= size or 1
    return found


def repeated_fragments(tree: ProgramTree) -> Ints:
    """Connected pieces, which need not reach the leaves, that occur twice without overlap."""
    return _fragments(tree.labels, tree.children, tree.sizes)[0]


def repeated_sequences(labels: Ints) -> Ints:
    """Runs of two or more instructions that occur twice without overlap."""
    return _sequences(labels)[0]


def families(program: Formula, kind: str) -> Ints:
    """For each node or instruction, a number that is equal in the copies of its largest repeat."""
    if kind == "sequence":
        return _sequences(numbered(line for line, _ in program.listing))[1]
    tree = as_tree(program)
    if kind == "fragment":
        return _fragments(tree.labels, tree.children, tree.sizes)[1]
    kinds, sizes = np.array(subtree_kinds(tree)), repeated_subtrees(tree)
    for root in np.flatnonzero(sizes == tree.sizes).tolist():
        kinds[root + 1 - sizes[root] : root] = kinds[root]
    return kinds


@kernel
def _sequences(labels: Ints) -> tuple[Ints, Ints]:
    found, marks = np.zeros(len(labels), np.int64), np.zeros(len(labels), np.int64)
    for shift in range(2, len(labels)):
        run = 0
        for i in range(len(labels) - shift + 1):
            if i + shift < len(labels) and labels[i] == labels[i + shift]:
                run += 1
                continue
            mark, size = 0, min(run, shift)
            for k in range(i - run, i - run + size):
                mark = mark * _MIXER + labels[k] + 1
            for k in range(i - run, i if run > 1 else 0):
                for place in k, k + shift:
                    if size > found[place]:
                        found[place], marks[place] = size, mark
            run = 0
    return found, marks


@kernel
def _link(arities: Ints) -> tuple[Ints, Ints]:
    children, sizes = np.full((len(arities), 2), -1, np.int64), np.ones(len(arities), np.int64)
    for i in range(len(arities)):
        for k in range(arities[i] - 1, -1, -1):
            children[i, k] = i - sizes[i]
            sizes[i] += sizes[children[i, k]]
    return children, sizes


@kernel
def _fragments(labels: Ints, children: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    count, marks = len(labels), np.zeros(len(labels), np.int64)
    parents, found = np.full(count, -1, np.int64), np.zeros(count, np.int64)
    for i in range(count):
        for k in range(2):
            if children[i, k] >= 0:
                parents[children[i, k]] = i
    pairs = np.empty((count, 2), np.int64)
    for a in range(count):
        for b in range(a):
            if labels[a] != labels[b]:
                continue
            up, over = parents[a], parents[b]
            if (
                up >= 0
                and labels[up] == labels[over]
                and (children[up, 0] == a) == (children[over, 0] == b)
            ):
                apart = min(up, over) <= max(up, over) - sizes[max(up, over)]
                if apart:  # the parents' fragment holds this one
                    continue
            pairs[0, 0], pairs[0, 1], size, at = a, b, 1, 0
            while at < size:
                for k in range(2):
                    ours, theirs = children[pairs[at, 0], k], children[pairs[at, 1], k]
                    if ours >= 0 and ours != b and labels[ours] == labels[theirs]:
                        pairs[size, 0], pairs[size, 1] = ours, theirs
                        size += 1
                at += 1
            mark = 0
            for at in range(size):
                mark = mark * _MIXER + labels[pairs[at, 0]] + 1
            for at in range(size):
                for k in range(2):
                    if size > found[pairs[at, k]]:
                        found[pairs[at, k]], marks[pairs[at, k]] = size, mark
    return found, marks


def labels(program: Formula) -> list[str]:
    """What each step is called in a drawing."""
    return [
        name
        if reads((name, *rest))
        else program.names[rest[0]]
        if name == "input"
        else f"{rest[0]:.4g}"
        for name, *rest in program.steps
    ]
