"""The curves that laws are most often made of, to be tried in turn rather than by chance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilus.gp.laws.moves import release
from pilus.gp.laws.nodes import (
    ATAN,
    COS,
    EXP,
    INPUT,
    LOG,
    SIN,
    SUM,
    TANH,
    Node,
    applied,
    table_of,
    term,
)  # fmt: skip
from pilus.gp.laws.parent import Parent
from pilus.gp.laws.tuning import evaluate
from pilus.numerics.arrays import Floats


class Shape(NamedTuple):
    """(outside + function(inside + sign*u))**exponent, where u is a product of the inputs.

    If it is `shifted`, u is one over such a product plus a constant, as in 1/(T + 230).
    """

    function: int
    sign: int = 1
    inside: int = 0
    outside: int = 0
    exponent: float = 1.0
    shifted: bool = False


SHAPES = (
    Shape(SUM, inside=1, exponent=-1), Shape(SUM, inside=1, exponent=0.5), Shape(SUM, -1, 1),
    Shape(EXP, -1), Shape(EXP, -1, outside=-1), Shape(EXP, -1, outside=-1, exponent=2),
    Shape(EXP, outside=-1, exponent=-1), Shape(EXP, -1, outside=1, exponent=-1),
    Shape(LOG), Shape(LOG, exponent=-1), Shape(LOG, inside=1), Shape(TANH), Shape(ATAN),
    Shape(SIN), Shape(SIN, exponent=2), Shape(COS, exponent=2), Shape(EXP, shifted=True),
    Shape(SUM, inside=1, exponent=3), Shape(LOG, exponent=-2), Shape(EXP, outside=1),
)  # fmt: skip


def shapes_of(functions: Sequence[int]) -> list[Shape]:
    return [shape for shape in SHAPES if shape.function in (SUM, *functions)]


class Shaper(Parent):
    """Makes children of a short law, in which a term is multiplied by a shape, or by two."""

    def child(self, shape: Shape) -> Node | None:
        """A copy with its free numbers marked."""
        self._begin()
        try:
            return self._shaped(shape)
        except (ArithmeticError, ValueError, IndexError):  # no such part, or a wild number
            return None

    def _shaped(self, shape: Shape) -> Node | None:
        random, site = self.random, self._site()
        piece, values = self._piece(site)
        if not (piece.children and 0 < np.median(np.abs(values)) < math.inf):
            return None
        if random.random() < 0.5:  # the factors so far may only have stood in for the shape
            used = {node.source for node in piece.walk() if node.kind == INPUT}
            site.children = [f for f in site.children if f.kind == INPUT and f.source not in used]
        for each in [shape] + [random.choice(self._seconds())] * (random.random() < 0.35):
            site.children.append(self._factor(each, piece.copy(), values, site))
        self._loosen(site, site, 0.7)
        if not self._levelled(site):
            return None
        owner = self.above[id(site)]
        if all(each.children for each in owner.children) and random.random() < 0.25:
            owner.children.append(term(0.01 * self._usual(owner)))
        return release(self.tree, self.grammar.positive, False)

    def _seconds(self) -> list[Shape]:
        return shapes_of([EXP] * (EXP in self.grammar.functions))[:4]

    def _factor(self, shape: Shape, piece: Node, values: Floats, site: Node) -> Node:
        """The shape of a piece, which is scaled to where the shape bends."""
        random = self.random
        size, peak = float(np.median(np.abs(values))), float(np.abs(values).max())
        natural = 0.2 < size < 5 and random.random() < 0.5
        scale = 1.0 if natural else math.exp(random.gauss(0, 0.7)) / size
        if shape.function == LOG and not shape.inside:
            scale = 1.0
        elif shape.function in (SUM, EXP):
            scale = min(scale, (30 if shape.function == EXP or shape.sign > 0 else 0.8) / peak)
        piece.value = shape.sign * scale
        if shape.shifted:
            bracket = applied(SUM, term(1), term(0.3 / size, *piece.children), exponent=-1)
            piece = term(4 * random.choice((1, -1)), bracket)
        else:
            self._loosen(piece, site, 0.4)
        factor = applied(shape.function, *[term(1)] * shape.inside, piece)
        if shape.outside:
            sign = -1 if shape.outside < 0 and shape.sign < 0 else 1
            factor = applied(SUM, term(sign * shape.outside), term(sign, factor))
        factor.value = shape.exponent
        factor.free = factor.kind != EXP and random.random() < 0.35
        return factor

    def _levelled(self, site: Node) -> bool:
        """Make the term about as large as it was, if it is defined."""
        before = self.work.inner[site.row]
        work = evaluate(table_of(self.tree, self.grammar.macros), self.rows)[1]
        site.value *= float(np.median(before / work.inner[site.row]))
        return 0 < abs(site.value) < math.inf
