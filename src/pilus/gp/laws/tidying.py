"""Rewriting a law in its shortest form. Nothing here changes what it computes on the data."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

from pilus.gp.laws.lengths import exponent_cost
from pilus.gp.laws.nodes import (
    ABS,
    ASIN,
    ATAN,
    CALL,
    COS,
    EXP,
    FUNCTIONS,
    INPUT,
    LOG,
    READ,
    SIN,
    SUM,
    TANH,
    Node,
    applied,
    power,
    term,
)  # fmt: skip

_RECIPROCAL = 2.5
"""What it costs to have 1/x within a bracket, which reads badly and is undefined at 0."""
_ON_NUMBERS = {kind: getattr(math, name, abs) for name, kind in FUNCTIONS.items()}


def tidy(law: Node, positive: frozenset[int]) -> Node:
    """Gather like terms and factors, and take common ones out, in place.

    `positive` are the inputs that are above 0 on every row. It raises ArithmeticError or
    ValueError if a constant part has no value.
    """
    terms: dict[Any, Node] = {}
    waiting = law.children[::-1]
    while waiting:
        part = waiting.pop()
        if part.value:
            _tidy_term(part, positive)
        if not part.value:
            continue
        if len(part.children) == 1 and part.children[0].kind == SUM and part.children[0].value == 1:
            inner = part.children[0].children
            waiting += [term(part.value * each.value, *each.children) for each in inner[::-1]]
        elif (known := terms.setdefault(part.base(), part)) is not part:
            known.value += part.value
    law.children = [part for part in terms.values() if part.value]
    return law


def _tidy_term(part: Node, positive: frozenset[int]) -> None:
    factors: dict[Any, Node] = {}
    exponential: list[Node] = []
    waiting = part.children[::-1]
    while waiting:
        factor = waiting.pop()
        if not factor.value:
            continue
        if factor.kind == CALL:
            for argument in factor.children:
                tidy(argument, positive)
        elif factor.kind == EXP:
            exponential += [term(t.value * factor.value, *t.children) for t in factor.children]
            continue
        elif factor.kind not in (INPUT, READ):
            beside: dict[int, float] = defaultdict(float)
            for other in *factors.values(), *waiting:
                beside[other.source] += other.value * (other.kind == INPUT)
            if tidy(factor, positive).kind == SUM and any(t.children for t in factor.children):
                scale, outside = _take_out(factor, positive, beside)
            else:
                scale, outside = _tidy_function(factor, positive), []
            part.value *= scale
            waiting += outside
            if not factor.value:
                continue
        if (known := factors.setdefault(factor.base(), factor)) is not factor:
            known.value = round(known.value + factor.value, 14)
    part.children = sorted((f for f in factors.values() if f.value), key=_place)
    if exponential:
        inner = tidy(applied(EXP, *exponential), positive)
        for each in inner.children[:]:
            if not each.children:
                part.value *= math.exp(each.value)
                inner.children.remove(each)
        part.children += [inner] * bool(inner.children)


def _place(factor: Node) -> tuple[int, int]:
    return factor.kind, factor.source


def _tidy_function(factor: Node, positive: frozenset[int]) -> float:
    """The number that comes out of it. Its exponent is 0 if nothing is left."""
    terms, exponent, kind = factor.children, factor.value, factor.kind
    if not any(each.children for each in terms):
        total, factor.value = sum(each.value for each in terms), 0.0
        return math.pow(total if kind == SUM else _ON_NUMBERS[kind](total), exponent)
    if kind == LOG:
        inner = terms[0].children
        if (
            len(terms) > 1
            or exponent % 1
            or any(f.kind != INPUT or f.source not in positive for f in inner)
        ):
            return 1.0
        scale = min(abs(f.value) for f in inner)  # log(x**0.4) is 0.4*log(x)
        terms[0].value = math.pow(terms[0].value, 1 / scale)
        for each in inner:
            each.value /= scale
        return math.pow(scale, exponent)
    sign = 1.0
    terms.sort(key=lambda each: not each.children)
    if terms[0].value < 0 and (exponent % 1 == 0 or kind in (COS, ABS)):
        for each in terms:
            each.value = -each.value
        sign = -1.0 if kind in (SIN, TANH, ASIN, ATAN) else 1.0
    if kind in (SIN, COS) and not terms[-1].children and exponent % 1 == 0:
        quarters = round(terms[-1].value / (math.pi / 2))
        terms[-1].value -= quarters * math.pi / 2
        if abs(terms[-1].value) < 1e-9:
            terms.pop()
        quarters += kind == COS
        factor.kind, sign = COS if quarters % 2 else SIN, -sign if quarters % 4 > 1 else sign
    return math.pow(sign, exponent)


def _take_out(
    factor: Node, positive: frozenset[int], beside: dict[int, float]
) -> tuple[float, list[Node]]:
    """Scale a bracket so that its first coefficient is 1, and its exponents are simplest.

    `beside` has those of the inputs that it multiplies. Gives the number and factors that come out.
    """
    terms, exponent, outside = factor.children, factor.value, []
    whole = exponent % 1 == 0
    exponents = [{f.source: f.value for f in t.children if f.kind == INPUT} for t in terms]
    for column in sorted({column for each in exponents for column in each}):
        present = [each.get(column, 0.0) for each in exponents]
        if column not in positive and not (whole and min(present) > 0):
            continue
        alone = [
            all(f.value < 0 or (f.kind, f.source) == (INPUT, column) for f in t.children)
            for t in terms
        ]
        costs = {
            shift: exponent_cost(round(beside[column] + shift * exponent, 14))
            + sum(exponent_cost(round(e - shift, 14)) for e in present)
            + _RECIPROCAL * sum(e < shift and lone for e, lone in zip(present, alone, strict=True))
            for shift in (sorted(set(present)) if column in positive else [min(present)])
        }
        shift = min(costs, key=costs.__getitem__)
        if shift:
            outside.append(power(column, shift * exponent))
            for each, old in zip(terms, present, strict=True):
                rest = [f for f in each.children if f.kind != INPUT or f.source != column]
                rest += [power(column, round(old - shift, 14))] * (old != shift)
                each.children = sorted(rest, key=_place)
    for shared in [f for f in terms[0].children if f.kind != INPUT and whole]:
        key = shared.base(), shared.value
        twins = [[f for f in t.children if (f.base(), f.value) == key] for t in terms]
        if all(twins):
            for each, twin in zip(terms, twins, strict=True):
                each.children.remove(twin[0])
            shared.value *= exponent
            outside.append(shared)
    terms.sort(key=lambda each: (each.value < 0, len(each.children)))
    scale = terms[0].value if whole else abs(terms[0].value)
    for each in terms:
        each.value /= scale
    if len(terms) == 1 and not terms[0].children and terms[0].value == 1:
        factor.value = 0.0
    elif len(terms) == 1 and whole:
        factor.value = 0.0
        for inner in terms[0].children:
            inner.value *= exponent
            outside.append(inner)
    return math.pow(scale, exponent), outside


def factored(law: Node, positive: frozenset[int]) -> Node:
    """A copy in which the terms of each sum stand in one bracket, with what they share outside."""
    law = law.copy()
    for node in law.walk():
        if (node.kind > SUM or node is law) and len(node.children) > 1:
            node.children = [term(1.0, applied(SUM, *node.children))]
    return tidy(law, positive)
