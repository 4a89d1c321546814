"""Reading a formula that a user wrote. It is parsed, and never run."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Sequence

from pilus.errors import InputError
from pilus.gp.formula.formula import ARITY, Builder, Formula

MAX_CHARACTERS = 100_000
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "pow"}
_ALIASES = {"arcsin": "asin", "arctan": "atan", "ln": "log"}


def parse(text: str, names: Sequence[str] | None = None) -> Formula:
    """A formula from Python's syntax, with ^ for a power too and odd names in backticks.

    Without `names`, its inputs are whatever it names, in order.

    Parameters
    ----------
    text
        The formula.
    names
        The inputs' names, in the order of the columns.
    """
    return parse_with(text, names, None)


def parse_with(
    text: str, names: Sequence[str] | None, other: Callable[[Builder, str, list[int]], int] | None
) -> Formula:
    """As `parse`. For an unknown function, `other(builder, name, arguments)` gives the step."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise InputError(f"a formula is text of at most {MAX_CHARACTERS:,} characters")
    odd: dict[str, str] = {}

    def hide(match: re.Match[str]) -> str:
        odd[word := f"_odd_{len(odd)}"] = match[1].replace("``", "`")
        return word

    source = re.sub(r"`((?:[^`]|``)+)`", hide, text).replace("^", "**")
    builder, known = Builder(), list(names or ())

    def power(base: ast.expr, exponent: float) -> int:
        if exponent < 0:
            return builder.apply("/", builder.number(1), power(base, -exponent))
        if exponent in (0, 1):
            return read(base) if exponent else builder.number(1)
        if exponent in (0.5, 2):
            return builder.apply("square" if exponent == 2 else "sqrt", read(base))
        return builder.apply("pow", read(base), builder.number(exponent))

    def read(node: ast.expr) -> int:
        if len(builder.steps) > MAX_CHARACTERS:
            raise RecursionError
        if (value := _number(node)) is not None:
            return builder.number(value)
        match node:
            case ast.Name(id="pi") if "pi" not in known or "pi" in odd.values():
                return builder.number(math.pi)
            case ast.Name(id=word):
                name = odd.get(word, word)
                if name not in known and names is not None:
                    listed = ", ".join(known[:40])
                    raise InputError(f"the formula names {name!r}, but the inputs are {listed}")
                known.extend([name] * (name not in known))
                return builder.input(known.index(name))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return builder.apply("*", builder.number(-1), read(operand))
            case ast.BinOp(left=left, op=ast.Pow(), right=right) if _number(right) is not None:
                return power(left, _number(right) or 0.0)
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
                return builder.apply(_SIGNS[type(sign)], read(left), read(right))
            case ast.Call(func=ast.Name(id=name), args=given, keywords=[]):
                if ARITY.get(known_as := _ALIASES.get(name, name)) == len(given):
                    return builder.apply(known_as, *map(read, given))
                if other is not None and known_as not in ARITY:
                    return other(builder, name, [read(each) for each in given])
        raise InputError(
            f"cannot read {ast.unparse(node)[:60]!r} in the formula; use numbers, column names, "
            "pi, + - * / **, aq, sqrt, exp, log, sin, cos, tanh, asin, atan, abs, min and max"
        )

    try:
        return builder.formula(read(ast.parse(source.strip(), mode="eval").body), known)
    except InputError:
        raise
    except (SyntaxError, ValueError, OverflowError) as error:
        raise InputError(
            f"cannot read the formula {text[:60]!r}: {getattr(error, 'msg', error)}; "
            "a name that is no plain word goes in `backticks`"
        ) from None
    except (RecursionError, MemoryError):
        raise InputError("the formula is nested too deeply; simplify it") from None


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if math.isfinite(value):
            return float(value)
        case ast.UnaryOp(op=ast.USub(), operand=operand) if (inner := _number(operand)) is not None:
            return -inner
    return None
