"""Between laws and formulas."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from pilus.errors import InputError
from pilus.gp.formula.formula import Builder, Formula
from pilus.gp.laws.nodes import (
    CALL,
    EXP,
    FUNCTIONS,
    INPUT,
    LOG,
    READ,
    SUM,
    Macro,
    Node,
    applied,
    call,
    power,
    term,
)  # fmt: skip

_NAMES = {kind: name for name, kind in FUNCTIONS.items()}
_READ = [Node(READ, 1.0, [], place) for place in range(2)]
_GAP = applied(FUNCTIONS["abs"], term(1, _READ[0]), term(-1, _READ[1]))
EXTREMES = [
    Macro(name, 2, applied(SUM, term(0.5, _READ[0]), term(0.5, _READ[1]), term(sign, _GAP)))
    for name, sign in (("min", -0.5), ("max", 0.5))
]
"""The first macros of every grammar."""


def as_ratio(value: float) -> tuple[float, float, int]:
    """A number above 0 as top / bottom * pi**power, in small whole numbers if that is exact."""
    for turns in 0, 1, -1, 2, -2:
        rest = value / math.pi**turns
        ratio = Fraction(rest).limit_denominator(200 if turns else 16)
        if 0 < ratio.numerator < (100 if turns else 10) and math.isclose(
            ratio, rest, rel_tol=1e-10
        ):
            decimal = not turns and ratio.numerator > 1 and ratio.denominator in (2, 5, 10)
            return (value, 1, 0) if decimal else (ratio.numerator, ratio.denominator, turns)
    return value, 1, 0


def formula_of(
    law: Node,
    names: Sequence[str],
    macros: Sequence[Macro],
    inputs: Mapping[int, int] | None = None,
) -> Formula:
    """The law written out. The number of a node whose row is in `inputs` is that input."""
    builder, named = Builder(), inputs or {}
    apply, number = builder.apply, builder.number

    def raised(base: int, exponent: float) -> int:
        if exponent in (1, 2, 0.5):
            return base if exponent == 1 else apply("square" if exponent == 2 else "sqrt", base)
        top, bottom, turns = as_ratio(exponent)
        third = bottom % 3 == 0 and not turns
        return apply(
            "pow", base, apply("/", number(top), number(bottom)) if third else number(exponent)
        )

    def base_of(factor: Node, given: list[int]) -> int:
        if factor.kind in (INPUT, READ):
            return builder.input(factor.source) if factor.kind == INPUT else given[factor.source]
        if factor.kind != CALL:
            inner = total(factor, given)
            return inner if factor.kind == SUM else apply(_NAMES[factor.kind], inner)
        arguments, macro = [total(each, given) for each in factor.children], macros[factor.source]
        if factor.source < len(EXTREMES):
            return apply(macro.name, *arguments)
        return total(macro.body, arguments)

    def product(part: Node, given: list[int], sign: float) -> int:
        top, bottom, turns = (1, 1, 0) if part.row in named else as_ratio(abs(part.value))
        sides: tuple[list[int], list[int]] = [], [number(bottom)] * (bottom != 1)
        if part.row in named:
            sides[0].append(builder.input(named[part.row]))
        if turns:
            sides[turns < 0].append(raised(number(math.pi), abs(turns)))
        factors = [f for f in part.children if f.value]
        roots = [
            f for f in factors if abs(f.value) == 0.5 and f.kind == INPUT and f.row not in named
        ]
        if len(roots) > 1:  # under one root
            way = max(f.value for f in roots)
            inner = term(1, *(power(f.source, f.value / way) for f in roots))
            factors = [*(f for f in factors if f not in roots), applied(SUM, inner, exponent=way)]
        for factor in factors:
            base = base_of(factor, given)
            if factor.row in named:
                sides[0].append(apply("pow", base, builder.input(named[factor.row])))
            else:
                sides[factor.value < 0].append(raised(base, abs(factor.value)))
        if top * sign != 1 or not sides[0]:
            sides[0].insert(0, number(top * sign))
        steps = []
        for side in filter(None, sides):
            steps.append(side[0])
            for other in side[1:]:
                steps[-1] = apply("*", steps[-1], other)
        return apply("/", *steps) if len(steps) > 1 else steps[0]

    def total(node: Node, given: list[int]) -> int:
        def minus(part: Node) -> bool:
            return part.value < 0 and part.row not in named

        parts = sorted(
            (t for t in node.children if t.value), key=lambda part: (minus(part), not part.children)
        )
        if not parts:
            return number(0)
        step = product(parts[0], given, -1 if minus(parts[0]) else 1)
        for part in parts[1:]:
            step = apply("-" if minus(part) else "+", step, product(part, given, 1))
        return step

    return builder.formula(total(law, []), names)


def law_of(formula: Formula, leaves: Sequence[Node] | None = None) -> Node:
    """A formula as a law, not yet tidy. Its inputs are columns, or else these factors."""

    def factor(terms: list[Node], exponent: float = 1.0) -> list[Node]:
        if [[t.value, *(f.value for f in t.children)] for t in terms] == [[1, 1]]:
            only = terms[0].children[0].copy()
            only.value = exponent
            return [only]
        return [applied(SUM, *(each.copy() for each in terms), exponent=exponent)]

    def plain(name: str, *given: Any) -> list[Node]:
        if name == "number":
            return [term(given[0])]
        a, b = ([each.copy() for each in terms] for terms in (given[0], given[-1]))
        if name in "+-":
            return a + [term(t.value if name == "+" else -t.value, *t.children) for t in b]
        if name in "*/":
            return [term(1, *factor(a), *factor(b, 1 if name == "*" else -1))]
        if name in ("square", "sqrt"):
            return [term(1, *factor(a, 2 if name == "square" else 0.5))]
        if name == "pow":
            if len(b) == 1 and not b[0].children:
                return [term(1, *factor(a, b[0].value))]
            return [term(1, applied(EXP, term(1, *factor(b), applied(LOG, *a))))]
        if name in ("min", "max"):
            return [term(1, call(name == "max", [a, b]))]
        if name not in FUNCTIONS:
            raise InputError(f"a formula cannot use {name} with this method")
        return [term(1, applied(FUNCTIONS[name], *a))]

    def leaf(column: int) -> list[Node]:
        return [term(1, power(column) if leaves is None else leaves[column].copy())]

    return applied(SUM, *formula.fold(leaf, plain))
