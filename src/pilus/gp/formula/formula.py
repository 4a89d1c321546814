"""A formula as a list of steps: what it computes, and how it reads.

Predictions, text and SymPy all come from `Formula.fold`, so they cannot drift apart.
"""

from __future__ import annotations

import keyword
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pilus.gp.formula.functions import PLAIN, TEXT_LIMIT
from pilus.numerics.arrays import Floats

T = TypeVar("T")
Step = tuple[Any, ...]
"""("number", value), ("input", column), or an operation and the earlier steps that it reads."""

CHUNK = 8192
SPELT_OUT = {
    "aq": "a 1 b square + sqrt /",
    "psqrt": "a abs sqrt",
    "pexp": "a 80 min exp",
    "plog": "a abs 1e-20 max log",
    "byte+": "a b + byte",
    "byte-": "a b - byte",
    "byte*": "a b * byte",
    "byte/": "a b pdiv byte",
}
"""The genomes' other operations, in postfix over the plain ones."""
_BINARY = {"+", "-", "*", "/", "max", "min", "pdiv", "tdiv", "aq", "pow"}
ARITY = {name: 2 if name in _BINARY or name[:-1] == "byte" else 1 for name in (*PLAIN, *SPELT_OUT)}


def spell_out(name: str, arguments: Sequence[T], plain: Callable[..., T]) -> T:
    """Carry out any operation, given ``plain(name, *arguments)`` for numbers and plain ones."""
    if name not in SPELT_OUT:
        return plain(name, *arguments)
    stack: list[T] = []
    for word in SPELT_OUT[name].split():
        if word in "ab":
            stack.append(arguments["ab".index(word)])
        elif word in PLAIN:
            stack[-ARITY[word] :] = [plain(word, *stack[-ARITY[word] :])]
        else:
            stack.append(plain("number", float(word)))
    return stack[0]


def compute(name: str, *arguments: Any) -> Any:
    """One operation on arrays or numbers."""
    if name in SPELT_OUT:
        return spell_out(name, arguments, compute)
    return np.float64(arguments[0]) if name == "number" else PLAIN[name](*arguments)


@dataclass(frozen=True, repr=False)
class Formula:
    """Steps over named inputs, of which the last is the result. Call it on rows.

    Attributes
    ----------
    steps
        Each is a number, an input, or an operation on earlier steps.
    names
        The inputs' names.
    listing
        For a linear program, each instruction with whether it is effective.
    """

    steps: tuple[Step, ...]
    names: tuple[str, ...]
    listing: tuple[tuple[str, bool], ...] = ()

    def fold(self, column: Callable[[int], T], plain: Callable[..., T]) -> T:
        """The result in any algebra: inputs from `column`, all else from `plain`."""
        last = {read: i for i, step in enumerate(self.steps) for read in reads(step)}
        values: dict[int, T] = {}
        for i, (name, *rest) in enumerate(self.steps):
            if name in ("number", "input"):
                values[i] = column(rest[0]) if name == "input" else plain(name, *rest)
            else:
                values[i] = spell_out(name, [values[read] for read in rest], plain)
                for read in set(rest):
                    if last[read] == i:
                        del values[read]
        return values[len(self.steps) - 1]

    def __call__(self, x: Any) -> Floats:
        """Its value in float64 on each row of an array whose columns are `names`."""
        matrix = np.asarray(x, float)
        out = np.empty(len(matrix))
        with np.errstate(all="ignore"):
            for start in range(0, len(matrix), CHUNK):
                part = matrix[start : start + CHUNK].T
                out[start : start + CHUNK] = self.fold(part.__getitem__, compute)
        return out

    @property
    def used(self) -> list[int]:
        """The inputs that it reads."""
        return sorted({step[1] for step in self.steps if step[0] == "input"})

    @property
    def size(self) -> int:
        """Its nodes, counted as SymPy does: a chain of + or of * is one node."""
        return self.fold(lambda _: _Count(1, "atom"), _count).nodes

    def sympy(self) -> Any:
        """As a SymPy expression, whose symbols have the columns' names."""
        from pilus.gp.formula.symbolic import to_sympy

        return to_sympy(self)

    def latex(self) -> str:
        """In LaTeX."""
        from pilus.gp.formula.symbolic import to_latex

        return to_latex(self)

    def __repr__(self) -> str:
        """Python's syntax. A program too large to write out names its parts, one a line."""
        lines: list[str] = []
        parts = self.size > TEXT_LIMIT

        def plain(name: str, *arguments: Any) -> _Text:
            written = _write(name, *arguments)
            if not parts or len(written.text) < 60:
                return written
            lines.append(f"_{len(lines)} = {written.text}")
            return _Text(f"_{len(lines) - 1}", _ATOM)

        result = self.fold(lambda j: _Text(quoted(self.names[j]), _ATOM), plain)
        return "\n".join([*lines, result.text])


def reads(step: Step) -> Step:
    """The earlier steps that a step reads."""
    return () if step[0] in ("number", "input") else step[1:]


def quoted(name: str) -> str:
    """A column's name as a formula writes it: in backticks, unless it is a plain word."""
    plain = name.isidentifier() and not keyword.iskeyword(name) and name not in (*ARITY, "pi")
    return name if plain else "`" + name.replace("`", "``") + "`"


class Builder:
    """Gathers steps. Each method gives the place of the step that it adds."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def apply(self, name: str, *arguments: Any) -> int:
        self.steps.append((name, *arguments))
        return len(self.steps) - 1

    def number(self, value: float) -> int:
        return self.apply("number", float(value))

    def input(self, column: int) -> int:
        return self.apply("input", int(column))

    def include(self, formula: Formula) -> int:
        first = len(self.steps)
        for step in formula.steps:
            self.apply(step[0], *([read + first for read in reads(step)] or step[1:]))
        return len(self.steps) - 1

    def formula(
        self, result: int, names: Sequence[str], listing: tuple[tuple[str, bool], ...] = ()
    ) -> Formula:
        """The steps that `result` needs."""
        needed = {result}
        for i in range(result, -1, -1):
            if i in needed:
                needed.update(reads(self.steps[i]))
        places = {old: new for new, old in enumerate(sorted(needed))}
        steps = [self.steps[old] for old in places]
        moved = [
            (step[0], *map(places.get, reads(step))) if reads(step) else step for step in steps
        ]
        return Formula(tuple(moved), tuple(names), listing)


_SUM, _PRODUCT, _POWER, _ATOM = range(4)


class _Text(NamedTuple):
    text: str
    binding: int
    number: bool = False

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def _write(name: str, *arguments: Any) -> _Text:
    if name == "number":
        text = "pi" if arguments[0] == math.pi else repr(float(arguments[0])).removesuffix(".0")
        if len(text) > 7 and text.endswith("00000"):
            text = np.format_float_scientific(arguments[0], trim="-")
        return _Text(text, _PRODUCT if text[0] == "-" else _ATOM, True)
    a, b = arguments[0], arguments[-1]
    if name in "+-":
        return _Text(f"{a.text} {name} {b.within(_PRODUCT)}", _SUM)
    if name == "*" and a.text == "-1" and b.text[0] != "-":
        return _Text(f"-{b.within(_PRODUCT)}", _PRODUCT)
    if name in "*/":
        loose = name == "*" and a.number and b.text[0] != "-"
        return _Text(f"{a.within(_PRODUCT)}{name}{b.within(_POWER - loose)}", _PRODUCT)
    if name == "square":
        return _Text(f"{a.within(_ATOM)}**2", _POWER)
    if name == "pow":
        return _Text(f"{a.within(_ATOM)}**{b.within(_ATOM)}", _POWER)
    return _Text(f"{name}({', '.join(part.text for part in arguments)})", _ATOM)


class _Count(NamedTuple):
    """`kind` is number, atom, power, sum, product, or scaled for a product with a number."""

    nodes: int
    kind: str


def _count(name: str, *arguments: Any) -> _Count:
    if name == "number":
        return _Count(1, "number")
    a, b = arguments[0], arguments[-1]
    if name == "-" and b.kind not in ("number", "scaled"):
        b = _count("*", _Count(1, "number"), b)
    if name in "+-":
        return _Count(1 + a.nodes + b.nodes - (a.kind == "sum") - (b.kind == "sum"), "sum")
    if name in "*/":
        inverse = 2 * (name == "/" and b.kind not in ("power", "number"))
        joined = sum(part.kind in ("product", "scaled") for part in (a, b))
        scaled = {a.kind, b.kind} & {"number", "scaled"}
        return _Count(1 + a.nodes + b.nodes + inverse - joined, "scaled" if scaled else "product")
    if name in ("square", "sqrt"):
        return _Count(a.nodes + 2, "power")
    if name == "pow":
        return _Count(a.nodes + b.nodes + 1, "power")
    return _Count(1 + sum(part.nodes for part in arguments), "atom")
