"""Which laws are allowed: by their functions, by a template, and by the units of the columns."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pilus.gp.laws.nodes import (
    ABS,
    ARGUMENT,
    CALL,
    FREE,
    GIVEN,
    INPUT,
    KIND,
    PARENT,
    READ,
    SOURCE,
    STATE,
    SUM,
    TERM,
    VALUE,
    Macro,
    Node,
    applied,
    call,
    table_of,
    term,
)  # fmt: skip
from pilus.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Grammar:
    """The laws that a search may try.

    Attributes
    ----------
    columns, positive
        The inputs that may be used, and those that are above 0 on every row.
    functions, callable
        The kinds of function, and the places in `macros` of those that may be called.
    real, halves, negative
        Whether exponents may be any number; halves; below 0.
    parts
        With a template, which is the last macro: the inputs of each of its free parts.
    dimensions
        With units: the power of each base dimension in each input, and last in the target.
    """

    columns: list[int]
    positive: frozenset[int]
    functions: list[int]
    macros: list[Macro] = field(default_factory=list)
    callable: list[int] = field(default_factory=list)
    real: bool = True
    halves: bool = True
    negative: bool = True
    parts: list[list[int]] | None = None
    dimensions: Floats | None = None

    def seed(self, size: float) -> Node:
        """The law that a search starts from: a constant, or the template of constants."""
        if self.parts is None:
            return applied(SUM, term(size))
        return applied(SUM, term(1, call(len(self.macros) - 1, [[term(0.7)] for _ in self.parts])))

    def open_parts(self, law: Node) -> list[tuple[Node, list[int]]]:
        """The sums that may change, each with the inputs that it may use."""
        if self.parts is None:
            return [(law, self.columns)]
        return list(zip(law.children[0].children[0].children, self.parts, strict=True))

    def is_pure(self, part: Node) -> bool:
        """Whether a term has no dimension, and its own parts agree."""
        if self.dimensions is None:
            return True
        table = table_of(applied(SUM, part))
        rules = self._rules(table, 0 * self.dimensions[-1])
        return not np.abs(rules[:, :-1] @ table[:, VALUE]).max(initial=0) > 1e-9

    def impose(self, table: Floats, centres: Floats) -> Floats | None:
        """Move the free exponents to where the units agree, and give the equations that keep them
        there; or None if they cannot. `centres` are the logarithms of the inputs' usual sizes."""
        if self.parts is not None:
            table[1:3, STATE] = 0
        if self.dimensions is None:
            return np.empty((0, len(table) + 1))
        rules = self._rules(table, self.dimensions[-1])
        free = np.flatnonzero((table[:, STATE] == FREE) & (table[:, KIND] == INPUT))
        missed = rules[:, -1] - rules[:, :-1] @ table[:, VALUE]
        if np.abs(missed).max(initial=0) < 1e-9:
            return rules
        step = np.linalg.lstsq(rules[:, free], missed)[0]
        table[free, VALUE] += step
        owners, columns = table[free, PARENT].astype(int), table[free, SOURCE].astype(int)
        np.multiply.at(table[:, VALUE], owners, np.exp(-step * centres[columns]))
        return rules if np.abs(rules[:, free] @ step - missed).max() < 1e-9 else None

    def allows(self, law: Node, table: Floats) -> bool:
        """Whether a fitted law keeps to the functions, the template and the units."""
        if self.parts is not None:
            shape = [(f.kind, f.source, f.value) for t in law.children for f in t.children]
            if shape != [(CALL, len(self.macros) - 1, 1)] or [t.value for t in law.children] != [1]:
                return False
            for part, columns in self.open_parts(law):
                if any(n.kind == INPUT and n.source not in columns for n in part.walk()):
                    return False
        own = table[table[:, STATE] != GIVEN]
        if self.parts is None and not {*own[own[:, KIND] == INPUT, SOURCE]} <= {*self.columns}:
            return False
        if not {kind for kind in own[:, KIND].tolist() if kind > SUM} <= set(self.functions):
            return False
        if not (self.real and self.negative):
            exponents = own[own[:, KIND] != TERM, VALUE]
            if not self.negative and (exponents < 0).any():
                return False
            if not self.real and (exponents % (0.5 if self.halves else 1)).any():
                return False
        if self.dimensions is None:
            return True
        rules = self._rules(table, self.dimensions[-1])
        return bool(np.abs(rules[:, -1] - rules[:, :-1] @ table[:, VALUE]).max(initial=0) < 1e-6)

    def _rules(self, table: Floats, whole: Floats) -> Floats:
        """The terms of a sum have one dimension, that of a function's argument is none, and the
        whole has the target's. Given the brackets' exponents, that is linear in the inputs'."""
        assert self.dimensions is not None
        count, bases = len(table), self.dimensions.shape[1]
        of = np.zeros((count, bases, count + 1))
        rows, rules, seen = table.tolist(), [np.empty((0, count + 1))], set()
        for i in range(count - 1, 0, -1):
            kind, parent, source = (int(rows[i][k]) for k in (KIND, PARENT, SOURCE))
            if kind == INPUT:
                of[parent, :, i] = self.dimensions[source]
            elif kind == TERM and not parent:
                of[i, :, -1] = whole
                rules.append(of[i])
            elif kind == TERM and SUM < rows[parent][KIND] < ABS:
                rules.append(of[i])
            elif kind == TERM and parent in seen:
                rules.append(of[i] - of[parent])
            elif kind == TERM:
                of[parent] = of[i]
                seen.add(parent)
            elif kind != ARGUMENT and rows[i][STATE] == FREE:
                rules.append(of[i])
            elif kind != ARGUMENT:
                of[parent] += rows[i][VALUE] * of[source if kind == READ else i]
        stacked = np.concatenate(rules)
        return np.ascontiguousarray(stacked[stacked.any(axis=1)])
