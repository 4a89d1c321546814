"""Formulas as SymPy expressions and as LaTeX."""

from __future__ import annotations

import math
import operator
import re
from typing import TYPE_CHECKING, Any

import sympy

from pilus.errors import InputError
from pilus.gp.formula.functions import PLAIN, TEXT_LIMIT

if TYPE_CHECKING:
    from pilus.gp.formula.formula import Formula


def _protected(name: str) -> Any:
    """A SymPy function that `subs` and `lambdify` compute as `predict` does."""

    def on_numbers(_: Any, *arguments: Any) -> Any:
        numbers = all(argument.is_number for argument in arguments)
        return _number(float(PLAIN[name](*map(float, arguments)))) if numbers else None

    members = {"eval": classmethod(on_numbers), "_imp_": staticmethod(PLAIN[name])}
    return type(name, (sympy.Function,), members | {"__module__": __name__})


def _number(value: float) -> Any:
    if value == math.pi:
        return sympy.pi
    whole = value.is_integer() and abs(value) < 1e6
    return sympy.Integer(int(value)) if whole else sympy.Float(repr(value))


pdiv, tdiv, byte = map(_protected, ("pdiv", "tdiv", "byte"))
_OPERATIONS = {
    "number": _number, "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": operator.truediv, "pdiv": pdiv, "tdiv": tdiv, "byte": byte, "square": lambda a: a**2,
    "max": lambda a, b: sympy.Max(a, b, evaluate=False),
    "min": lambda a, b: sympy.Min(a, b, evaluate=False),
    "abs": lambda a: sympy.Abs(a, evaluate=a.is_number),
    **{name: getattr(sympy, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")},
    "asin": sympy.asin, "atan": sympy.atan, "pow": operator.pow,
}  # fmt: skip
_ESCAPES = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim "}


def to_sympy(formula: Formula) -> Any:
    if formula.size > TEXT_LIMIT:
        raise InputError(f"written out, this program has over {TEXT_LIMIT:,} nodes; use its text")
    try:
        return formula.fold(
            lambda j: sympy.Symbol(formula.names[j]), lambda name, *rest: _OPERATIONS[name](*rest)
        )
    except RecursionError:
        raise InputError("this program is nested too deeply for SymPy; use its text") from None


def to_latex(formula: Formula) -> str:
    def escaped(name: str) -> str:
        text = re.sub(r"[\\^~{}_%$#& ]", lambda m: _ESCAPES.get(m[0], "\\" + m[0]), name)
        return rf"\mathrm{{{text}}}"

    odd = [name for name in formula.names if not re.fullmatch(r"[A-Za-z]\d*", name)]
    names = {sympy.Symbol(name): escaped(name) for name in odd}
    try:
        return str(sympy.latex(to_sympy(formula), symbol_names=names, mul_symbol="dot"))
    except RecursionError:
        raise InputError("this program is nested too deeply for SymPy; use its text") from None
