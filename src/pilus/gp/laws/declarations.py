"""From what the user declares (functions, definitions, a template, units) to a grammar."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from pilus.errors import InputError
from pilus.gp.formula.formula import ARITY, Builder, Formula
from pilus.gp.formula.parsing import parse_with
from pilus.gp.laws.grammar import Grammar
from pilus.gp.laws.nodes import EXP, FUNCTIONS, READ, Macro, Node, power
from pilus.gp.laws.tidying import tidy
from pilus.gp.laws.writing import EXTREMES, law_of
from pilus.numerics.arrays import Floats

MAX_COLUMNS = 32
"""In a wider table, laws use the columns whose ranks are most like the target's."""
_DEFINITION = re.compile(r"\s*([^\W\d]\w*)\s*\(([^()]+)\)\s*=(.+)", re.DOTALL)


def definitions(texts: Sequence[str]) -> dict[str, Formula]:
    """Functions such as "sinh(u) = (exp(u) - exp(-u))/2", by name. One may use those before it."""
    known: dict[str, Formula] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        if not isinstance(text, str) or not (match := _DEFINITION.fullmatch(text)):
            raise InputError(f"define a function as in 'gauss(u) = exp(-u**2)', not {text!r}")
        if match[1] in ARITY or match[1] in known:
            raise InputError(f"there is a function {match[1]} already; choose another name")
        known[match[1]] = read(match[3], [word.strip() for word in match[2].split(",")], known)
    return known


def read(
    text: str, names: Sequence[str], known: Mapping[str, Formula],
    parts: dict[str, list[int]] | None = None,
) -> Formula:  # fmt: skip
    """A formula that may call defined functions.

    Given `parts`, any other function is a free part. Its columns are noted there, and it becomes
    a further input.
    """

    def other(builder: Builder, name: str, arguments: list[int]) -> int:
        if name in known:
            if len(arguments) != len(known[name].names):
                raise InputError(f"in the formula, {name} takes {len(known[name].names)} arguments")
            return known[name].fold(arguments.__getitem__, builder.apply)
        if parts is None:
            raise InputError(f"the formula calls {name}, which is no function; define it")
        steps = [builder.steps[each] for each in arguments]
        columns = [step[1] for step in steps if step[0] == "input" and step[1] < len(names)]
        if len(columns) < len(steps) or parts.setdefault(name, columns) != columns:
            raise InputError(
                f"the template's free part {name} must take columns' names, the same each time"
            )
        return builder.input(len(names) + list(parts).index(name))

    return parse_with(text, names, other)


def grammar_of(
    x: Floats, y: Floats, names: Sequence[str], functions: Sequence[str],
    known: Mapping[str, Formula], template: str | None, dimensions: Floats | None,
) -> Grammar:  # fmt: skip
    """The laws that may be fitted to these rows."""
    low, high = x.min(axis=0), x.max(axis=0)
    # A constant column can only stand in for a number, unless it brings units.
    useful = low < high if dimensions is None else (low < high) | dimensions[:-1].any(axis=1)
    if useful.sum() > MAX_COLUMNS and template is None and dimensions is None:
        ranks = np.column_stack([x, y]).argsort(axis=0).argsort(axis=0) - (len(y) - 1) / 2
        likeness = np.abs(ranks[:, -1] @ ranks[:, :-1]) * useful
        useful[np.argsort(-likeness, kind="stable")[MAX_COLUMNS:]] = False
    positive = frozenset(np.flatnonzero(low > 0).tolist())
    macros = list(EXTREMES)
    for name, formula in known.items():
        body = law_of(formula, _reads(len(formula.names)))
        macros.append(Macro(name, len(formula.names), _tidied(body, name)))
    usable = [k for k, macro in enumerate(macros) if macro.name in (*functions, *known)]
    parts: dict[str, list[int]] = {}
    if template is not None:
        formula = read(template, names, known, parts)
        if not parts:
            raise InputError("a template needs a free part, such as f(x), or c() for a constant")
        leaves = [*map(power, range(len(names))), *_reads(len(parts))]
        macros.append(
            Macro("template", len(parts), _tidied(law_of(formula, leaves), "the template"))
        )
    kinds = [kind for name, kind in FUNCTIONS.items() if name in functions]
    return Grammar(
        np.flatnonzero(useful).tolist(), positive, kinds + [EXP] * (EXP in kinds), macros, usable,
        "pow" in functions, "pow" in functions or "sqrt" in functions, "/" in functions,
        list(parts.values()) or None, dimensions,
    )  # fmt: skip


def _reads(count: int) -> list[Node]:
    return [Node(READ, 1.0, [], place) for place in range(count)]


def _tidied(body: Node, name: str) -> Node:
    try:
        return tidy(body, frozenset())
    except (ArithmeticError, ValueError):
        raise InputError(f"a constant part of {name} has no value") from None


def dimensions_of(units: Mapping[str, str], inputs: Sequence[str], target: str) -> Floats:
    """The power of each base dimension, for each input and last for the target."""
    import pint

    registry, found = pint.get_application_registry(), []  # type: ignore[no-untyped-call]
    if target not in units:
        raise InputError(f"give the unit of the target {target!r} too; 1 for a pure number")
    for name in *inputs, target:
        try:
            found.append(dict(registry.Unit(str(units.get(name, ""))).dimensionality))
        except Exception:  # Pint's parser raises many kinds
            raise InputError(
                f"{units[name]!r}, given for {name!r}, is no unit like kg*m/s**2"
            ) from None
    bases = sorted({base for each in found for base in each})
    table = np.array([[each.get(base, 0) for base in bases] for each in found], float)
    made = table[:-1].T @ np.linalg.lstsq(table[:-1].T, table[-1])[0]
    if not np.allclose(made, table[-1]):
        raise InputError(
            f"no product of the inputs has the unit of {target!r}; if the law has a constant with "
            "units, such as g, add it as a column"
        )
    return table
