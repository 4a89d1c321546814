"""Just enough algebra to gather constants, so that a sum of scaled terms reads well.

An expression is a `Sum` of products. A product is a sorted tuple of (atom, power), and an atom is
("input", column), ("sum", Sum), or a function with its Sum.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pilus.gp.formula.formula import Builder, Formula, compute

Atom = tuple[Any, ...]
Product = tuple[tuple[Atom, int], ...]


class Sum(NamedTuple):
    constant: float
    parts: tuple[tuple[Product, float], ...]


def number(value: float) -> Sum:
    return Sum(value, ())


def line(column: int, slope: float, offset: float) -> Sum:
    return Sum(offset, _atom("input", column, factor=slope).parts)


def combine(terms: Iterable[Sum], factors: Iterable[float], offset: float = 0.0) -> Sum:
    """The offset, plus each term times its factor."""
    parts: dict[Product, float] = {}
    for term, factor in zip(terms, factors, strict=True):
        offset += factor * term.constant
        for product, value in term.parts:
            parts[product] = parts.get(product, 0.0) + factor * value
    ordered = sorted(parts.items(), key=lambda part: (len(part[0]), _order(part[0][0])))
    return Sum(offset, tuple(part for part in ordered if part[1]))


def apply(name: str, arguments: Sequence[Sum]) -> Sum:
    """A genome's operation, on arguments that need none of its protection."""
    a, b = arguments[0], arguments[-1]
    if not a.parts and not b.parts:
        return number(float(compute(name, *(argument.constant for argument in arguments))))
    if name in "+-":
        return combine(arguments, (1, 1 if name == "+" else -1))
    if name in ("*", "square"):
        return _times(a, b)
    if name in ("pdiv", "aq") and not b.parts:
        return combine([a], [float(compute(name, 1.0, b.constant))])
    if name == "aq":
        return _times(a, _atom("hypot", combine([b], [-1 if b.parts[0][1] < 0 else 1]), power=-1))
    if name == "pexp":
        return _atom("exp", a)
    if name not in ("pdiv", "psqrt", "plog"):
        flip = -1.0 if a.parts[0][1] < 0 else 1.0  # sin and tanh are odd, and cos is even
        return _atom(name, combine([a], [flip]), factor=1.0 if name == "cos" else flip)
    scale = b.parts[0][1] if name == "pdiv" else abs(b.parts[0][1])
    inner = combine([b], [1 / scale])
    if name == "pdiv":
        product = inner.parts[0][0]
        if inner.constant or len(inner.parts) > 1:
            product = ((("sum", inner), 1),)
        return _times(a, Sum(0.0, ((tuple((atom, -power) for atom, power in product), 1 / scale),)))
    if name == "psqrt":
        return _atom("sqrt", inner, factor=scale**0.5)
    return Sum(float(compute("log", scale)), _atom("log", inner).parts)


def _atom(*atom: Any, power: int = 1, factor: float = 1.0) -> Sum:
    return Sum(0.0, ((((atom, power),), factor),) if factor else ())


def _order(item: tuple[Atom, int]) -> tuple[Any, ...]:
    atom = item[0]
    return item[1] < 0, atom[0] != "input", atom[0] != "sum", atom[1] if atom[0] == "input" else 0


def _times(a: Sum, b: Sum) -> Sum:
    if not a.parts or not b.parts:
        return combine([a], [b.constant]) if a.parts else combine([b], [a.constant])
    powers, total = Counter[Atom](), 1.0
    for side in a, b:
        product, factor = side.parts[0]
        if side.constant or len(side.parts) > 1:
            parts = tuple((part, value / factor) for part, value in side.parts)
            product = ((("sum", Sum(side.constant / factor, parts)), 1),)
        powers.update(dict(product))
        total *= factor
    left = tuple(sorted((item for item in powers.items() if item[1]), key=_order))
    return Sum(0.0, ((left, total),)) if left else number(total)


def written(whole: Sum, names: Sequence[str], rounded: Callable[[float], float] = float) -> Formula:
    """As a formula, with each constant passed through `rounded`."""
    builder = Builder()
    apply, number = builder.apply, builder.number

    def atom(kind: str, inner: Any) -> int:
        if kind == "input":
            return builder.input(inner)
        step = sum_(inner)
        if kind == "hypot":
            return apply("sqrt", apply("+", apply("square", step), number(1)))
        return step if kind == "sum" else apply(kind, step)

    def product(items: Product, factor: float) -> int:
        above: list[int] = []
        below: list[int] = []
        for item, power in items:
            side = above if power > 0 else below
            side += [apply("square", atom(*item)) for _ in range(abs(power) // 2)]
            side += [atom(*item) for _ in range(power % 2)]
        step = above[0] if above else number(factor)
        for name, others in ("*", above[1:]), ("/", below):
            for other in others:
                step = apply(name, step, other)
        return apply("*", number(factor), step) if above and factor != 1 else step

    def sum_(value: Sum) -> int:
        parts = [(items, rounded(factor)) for items, factor in value.parts]
        parts = [part for part in [*parts, ((), rounded(value.constant))] if part[1]]
        step = product(*(parts[0] if parts else ((), 0.0)))
        for items, factor in parts[1:]:
            step = apply("+" if factor > 0 else "-", step, product(items, abs(factor)))
        return step

    return builder.formula(sum_(whole), names)
