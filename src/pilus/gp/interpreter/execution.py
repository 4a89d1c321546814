"""The one interpreter: three-address code over blocks of float32 rows, for trees and registers.

An instruction is (symbol, slot written, operand, operand). An operand is a slot, or, if negative,
the bits of a constant. Bytes are whole floats, wrapped after each operation.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pilus.errors import check_option
from pilus.numerics.arrays import Array, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.vecmath import cos32, exp32, fma, log32, sin32, tanh32

NAMES = (
    "number", "+", "-", "*", "pdiv", "aq", "tdiv", "byte+", "byte-", "byte*", "byte/",
    "square", "psqrt", "pexp", "plog", "sin", "cos", "tanh",
)  # fmt: skip
"""Each symbol's operation in `pilus.gp.formula.formula`."""
NUMBER, ADD, SUB, MUL, DIV, AQ, TINY_DIV, BYTE_ADD, BYTE_SUB, BYTE_MUL, BYTE_DIV = range(11)
SQUARE, SQRT, EXP, LOG, SIN, COS, TANH, OUTPUT, INPUT = range(11, 20)
"""In a genome, input j is the symbol INPUT + j."""

_FLOATS = {
    "+": ADD, "-": SUB, "*": MUL, "/": DIV, "aq": AQ, "square": SQUARE, "sqrt": SQRT,
    "exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "tanh": TANH,
}  # fmt: skip
ARITHMETICS = {
    "floats": _FLOATS,
    "tinygp": _FLOATS | {"/": TINY_DIV},
    "bytes": {"+": BYTE_ADD, "-": BYTE_SUB, "*": BYTE_MUL, "/": BYTE_DIV},
}
_WORDS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "^": "pow", "**": "pow"}
LANES = 64
"""Rows are padded to a multiple of this, so that no loop has a tail."""

_F = np.float32
_U = np.uint64


def function_names(functions: str | Sequence[str]) -> list[str]:
    """From a list, or from text with commas or spaces."""
    given = functions.replace(",", " ").split() if isinstance(functions, str) else list(functions)
    return [_WORDS.get(name, name) for name in given]


def symbols_of(functions: str | Sequence[str], arithmetic: str = "floats") -> Ints:
    """The symbols of some named functions."""
    check_option("arithmetic", arithmetic, ARITHMETICS)
    known = ARITHMETICS[arithmetic]
    names = function_names(functions)
    for name in names or [""]:
        check_option(f"a function on {arithmetic}", name, known)
    return np.array(sorted({known[name] for name in names}), np.int64)


@kernel(inline=True)
def arity(symbol: Any) -> int:
    return 0 if symbol == NUMBER or symbol >= INPUT else 2 if symbol < SQUARE else 1


@kernel(inline=True)
def constant(value: Any) -> int:
    """A number as an operand."""
    return -1 - int(np.int64(_F(value).view(np.uint32)))


@kernel(inline=True)
def _value(operand: int) -> Any:
    return np.uint32(-1 - operand).view(_F)


@kernel
def aligned(count: int) -> Array:
    """Scratch floats that start on a cache line."""
    raw = np.empty(count + 16, _F)
    skip = (-np.int64(raw.ctypes.data) % 64) // 4
    return raw[skip : skip + count]


@kernel(inline=True)
def _binary(symbol: int, a: Any, b: Any) -> Any:
    if symbol == ADD:
        return a + b
    if symbol == SUB:
        return a - b
    if symbol == MUL:
        return a * b
    if symbol == AQ:
        return a / np.sqrt(fma(b, b, _F(1)))
    if symbol == DIV:
        return a / b if b != _F(0) else _F(0)
    if symbol == TINY_DIV:
        return a / b if abs(b) > _F(0.001) else a
    if symbol == BYTE_DIV:
        return np.floor(a / b) if b != _F(0) else _F(0)
    whole = a + b if symbol == BYTE_ADD else a - b if symbol == BYTE_SUB else a * b
    return fma(np.floor(whole * _F(1 / 256)), _F(-256), whole)


@kernel(inline=True)
def _unary(symbol: int, a: Any) -> Any:
    if symbol == SQUARE:
        return a * a
    if symbol == SQRT:
        return np.sqrt(abs(a))
    if symbol == EXP:
        return exp32(_F(80) if a > _F(80) else a)
    if symbol == LOG:
        return log32(_F(1e-20) if abs(a) < _F(1e-20) else abs(a))
    if symbol == SIN:
        return sin32(a)
    return cos32(a) if symbol == COS else tanh32(a)


@kernel(inline=True, allocates=False)
def _pairs(symbol: int, memory: Array, to: Any, a: int, b: int, count: Any) -> None:
    left, right = _U(a) * count, _U(b) * count
    if a < 0:
        value = _value(a)
        for i in range(count):
            memory[to + i] = _binary(symbol, value, memory[right + i])
    elif b < 0:
        value = _value(b)
        for i in range(count):
            memory[to + i] = _binary(symbol, memory[left + i], value)
    else:
        for i in range(count):
            memory[to + i] = _binary(symbol, memory[left + i], memory[right + i])


@kernel(inline=True, allocates=False)
def _each(symbol: int, memory: Array, to: Any, a: int, count: Any) -> None:
    left = _U(a) * count
    for i in range(count):
        memory[to + i] = _unary(symbol, memory[left + i])


@kernel(allocates=False)
def run(code: Ints, at: int, memory: Array, inputs: Array, start: int, rows: int) -> int:
    """Run from instruction `at` to the next OUTPUT, and return its place.

    Slot s is memory[s * rows:][:rows]. INPUT loads inputs[a, start:] times the constant b, and
    NUMBER fills a slot with the constant a. No other instruction has only constant operands.
    """
    count, first = _U(rows) & ~_U(LANES - 1), _U(start)
    while True:
        symbol, to, a, b = code[at, 0], _U(code[at, 1]) * count, code[at, 2], code[at, 3]
        # Each branch names its symbol, so that each gets a loop of its own.
        if symbol == ADD:
            _pairs(ADD, memory, to, a, b, count)
        elif symbol == SUB:
            _pairs(SUB, memory, to, a, b, count)
        elif symbol == MUL:
            _pairs(MUL, memory, to, a, b, count)
        elif symbol == DIV:
            _pairs(DIV, memory, to, a, b, count)
        elif symbol == AQ:
            _pairs(AQ, memory, to, a, b, count)
        elif symbol == TINY_DIV:
            _pairs(TINY_DIV, memory, to, a, b, count)
        elif symbol == BYTE_ADD:
            _pairs(BYTE_ADD, memory, to, a, b, count)
        elif symbol == BYTE_SUB:
            _pairs(BYTE_SUB, memory, to, a, b, count)
        elif symbol == BYTE_MUL:
            _pairs(BYTE_MUL, memory, to, a, b, count)
        elif symbol == BYTE_DIV:
            _pairs(BYTE_DIV, memory, to, a, b, count)
        elif symbol == SQUARE:
            _each(SQUARE, memory, to, a, count)
        elif symbol == SQRT:
            _each(SQRT, memory, to, a, count)
        elif symbol == EXP:
            _each(EXP, memory, to, a, count)
        elif symbol == LOG:
            _each(LOG, memory, to, a, count)
        elif symbol == SIN:
            _each(SIN, memory, to, a, count)
        elif symbol == COS:
            _each(COS, memory, to, a, count)
        elif symbol == TANH:
            _each(TANH, memory, to, a, count)
        elif symbol == INPUT:
            value = _value(b)
            for i in range(count):
                memory[to + i] = inputs[_U(a), first + i] * value
        elif symbol == NUMBER:
            value = _value(a)
            for i in range(count):
                memory[to + i] = value
        else:
            return at
        at += 1


def padded(columns: Any) -> Array:
    """Columns as aligned rows of float32, each padded by repeating its first value."""
    count = len(columns[0])
    width = -(-count // LANES) * LANES
    block = aligned(len(columns) * width).reshape(len(columns), width)
    for row, column in zip(block, columns, strict=True):
        row[:count], row[count:] = column, column[0]
    return block
