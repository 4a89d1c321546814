"""A law as a tree for the moves, and as a table for the kernels and the checkpoint.

A law is a sum of terms. A term is a coefficient times factors. A factor is a power of an input, or
of a function of another sum. So each node has one number: a coefficient or an exponent.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pilus.numerics.arrays import Floats

TERM, INPUT, READ, ARGUMENT, CALL, SUM, EXP, LOG, SIN, COS, TANH, ASIN, ATAN, ABS = range(14)
"""A CALL is a `Macro` of its ARGUMENTs. In the macro's body a READ stands for an argument."""
FUNCTIONS = {
    "exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "tanh": TANH, "asin": ASIN, "atan": ATAN,
    "abs": ABS,
}  # fmt: skip
KIND, PARENT, VALUE, STATE, SOURCE = range(5)
"""A table's columns. Parents come before their children, and row 0 is the whole sum."""
FIXED, FREE, GIVEN = range(3)
"""A GIVEN node belongs to a macro's body: it is never changed, and costs nothing."""


@dataclass(slots=True, eq=False)
class Node:
    """A term or a factor. `source` is an input's column, or the number of a macro or argument."""

    kind: int
    value: float = 1.0
    children: list[Node] = field(default_factory=list)
    source: int = 0
    free: bool = False
    row: int = -1

    def copy(self) -> Node:
        children = [child.copy() for child in self.children]
        return Node(self.kind, self.value, children, self.source, self.free)

    def walk(self) -> list[Node]:
        """Itself and all below it, parents first."""
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return nodes

    def pairs(self) -> Iterator[tuple[Node, Node]]:
        """Each node below it, after its parent."""
        return ((parent, child) for parent in self.walk() for child in parent.children)

    def base(self) -> tuple[Any, ...]:
        """A key that is equal for nodes that differ at most in their own number."""
        if not self.children:
            return self.kind, self.source, ()
        below = sorted((child.base(), float(f"{child.value:.9g}")) for child in self.children)
        return self.kind, self.source, tuple(below)


class Macro(NamedTuple):
    """A function that is written in terms of others: min, max, the user's own, or a template."""

    name: str
    arity: int
    body: Node


def term(coefficient: float, *factors: Node) -> Node:
    return Node(TERM, coefficient, list(factors))


def power(column: int, exponent: float = 1.0) -> Node:
    return Node(INPUT, exponent, [], column)


def applied(kind: int, *terms: Node, exponent: float = 1.0) -> Node:
    """A function of a sum of terms; with SUM, the sum itself."""
    return Node(kind, exponent, list(terms))


def call(macro: int, arguments: Sequence[Sequence[Node]]) -> Node:
    """A macro of some sums of terms."""
    sums = [Node(ARGUMENT, 1.0, list(terms), place) for place, terms in enumerate(arguments)]
    return Node(CALL, 1.0, sums, macro)


def table_of(law: Node, macros: Sequence[Macro] = ()) -> Floats:
    """The law's table, with macros written out. Each node learns its row."""
    rows: list[list[float]] = []

    def add(node: Node, parent: int, reads: list[int] | None) -> None:
        at = len(rows)
        state = int(node.free) if reads is None else GIVEN
        rows.append([node.kind, parent, node.value, state, node.source])
        if reads is None:
            node.row = at
        elif node.kind == READ:
            reads.append(at)
        if node.kind != CALL:
            for child in node.children:
                add(child, at, reads)
            return
        inner: list[int] = []
        for part in macros[node.source].body.children:
            add(part, at, inner)
        starts = []
        for argument in node.children:
            starts.append(len(rows))
            add(argument, at, reads)
        for read in inner:
            rows[read][SOURCE] = starts[int(rows[read][SOURCE])]

    add(law, 0, None)
    return np.array(rows, float)


def tree_of(table: Floats) -> Node:
    """The inverse of `table_of`."""
    nodes: dict[float, Node] = {}
    for row, (kind, parent, value, state, source) in enumerate(table.tolist()):
        if state != GIVEN:
            nodes[row] = node = Node(int(kind), value, [], int(source), state == FREE, row)
            if row:
                nodes[parent].children.append(node)
    return nodes[0]
