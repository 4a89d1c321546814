"""Several doubles as one value in a kernel, which LLVM maps to the processor's vectors.

They are for recurrences that run side by side and stay in registers, such as the sites of a
likelihood. LLVM's own vectoriser does not find that form.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, cast

import numba.extending
from llvmlite import ir
from numba.core import cgutils, types

from pilus.numerics.jit import kernel

Lanes: TypeAlias = Any
"""Within kernels only. It has +, -, * and / with its own kind."""

_EXTENDING: Any = numba.extending
_intrinsic = cast(Callable[[Any], Callable[..., Any]], _EXTENDING.intrinsic)


class _LanesType(types.Type):
    def __init__(self, width: int, fused: bool) -> None:
        self.width, self.fused = width, fused
        cast(Any, super()).__init__(f"Lanes{width}{'Fused' * fused}")


def _vector(element: Any, width: int) -> Any:
    return ir.VectorType(ir.DoubleType() if element is float else ir.IntType(element), width)


_EXTENDING.register_model(_LanesType)(
    lambda manager, kind: _EXTENDING.models.PrimitiveModel(
        manager, kind, _vector(float, kind.width)
    )
)


def _give_operator(function: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = ("contract",) if signature.return_type.fused else ()
        return getattr(builder, instruction)(*values, flags=flags)

    _EXTENDING.type_callable(function)(
        lambda context: lambda a, b: a if isinstance(a, _LanesType) and a == b else None
    )
    _EXTENDING.lower_builtin(function, _LanesType, _LanesType)(generate)


_give_operator(operator.add, "fadd")
_give_operator(operator.sub, "fsub")
_give_operator(operator.mul, "fmul")
_give_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    """The address of array[index], where `count` numbers must lie if bounds are checked."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if context.enable_boundscheck:
        for index in values[1], builder.add(values[1], values[1].type(count - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [values[1]], inbounds=True)


def _splat(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(_vector(float, width)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _vector(32, width)(None))


class Makers(NamedTuple):
    """The ways to make lanes of one kind.

    Attributes
    ----------
    load
        ``load(array, index)``: numbers of a contiguous float64 array, from a flat index on.
    spread
        ``spread(array, index)``: one number of such an array in every lane.
    full
        ``full(value)``: a number in every lane.
    """

    load: Callable[..., Any]
    spread: Callable[..., Any]
    full: Callable[..., Any]


def makers(width: int, fused: bool = False) -> Makers:
    """For lanes of a width that is a power of two; `fused` lets LLVM fuse a product into a sum."""
    kind = _LanesType(width, fused)

    def load(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, width)
            pointer = _vector(float, width).as_pointer()
            return builder.load(builder.bitcast(address, pointer), align=8)

        return kind(array, types.intp), generate

    def spread(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, 1)
            return _splat(builder, builder.load(address), width)

        return kind(array, types.intp), generate

    def full(typing: Any, value: Any) -> Any:
        return kind(types.float64), lambda _, builder, __, values: _splat(builder, values[0], width)

    return Makers(*map(_intrinsic, (load, spread, full)))


@_intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, lanes.width)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), generate


@_intrinsic
def _like(typing: Any, lanes: Any, value: Any) -> Any:
    """A number in every lane of the same kind."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _splat(builder, values[1], lanes.width)

    return lanes(lanes, types.float64), generate


@_intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type] * 3)
        name = f"llvm.fmuladd.v{a.width}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return a(a, a, a), generate


@_intrinsic
def where_below(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return a(a, a, a, a), generate


@_intrinsic
def any_below(typing: Any, a: Any, b: Any) -> Any:
    """Whether a < b in some lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(a.width))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(a, a), generate


@_intrinsic
def has_bit(typing: Any, array: Any, index: Any, bit: Any, lanes: Any) -> Any:
    """1 or 0 for a bit of each integer from a flat index on, in the kind of some lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width, size, doubles = lanes.width, array.dtype.bitwidth, values[3].type
        words = _vector(size, width)
        address = _address(context, builder, signature, values, width)
        codes = builder.load(builder.bitcast(address, words.as_pointer()), align=size // 8)
        mask = builder.trunc(builder.shl(values[2].type(1), values[2]), ir.IntType(size))
        first = builder.insert_element(words(ir.Undefined), mask, ir.IntType(32)(0))
        masks = builder.shuffle_vector(first, first, _vector(32, width)(None))
        found = builder.icmp_unsigned("!=", builder.and_(codes, masks), words(None))
        return builder.select(found, doubles([1.0] * width), doubles(None))

    return lanes(array, types.intp, types.intp, lanes), generate


@_intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halves."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, step = values[0], lanes.width
        while step := step // 2:
            order = _vector(32, lanes.width)([k ^ step for k in range(lanes.width)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(lanes), generate


@_intrinsic
def magnitude(typing: Any, lanes: Any) -> Any:
    """For positive numbers, e = floor(log2) and 2 ** -e."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width, doubles, words = lanes.width, values[0].type, _vector(64, lanes.width)
        shift = words([52] * width)
        biased = builder.lshr(builder.bitcast(values[0], words), shift)
        exponent = builder.trunc(builder.sub(biased, words([1023] * width)), _vector(32, width))
        inverse = builder.shl(builder.sub(words([2046] * width), biased), shift)
        pair = builder.sitofp(exponent, doubles), builder.bitcast(inverse, doubles)
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(lanes, 2)(lanes), generate


@kernel(inline=True)
def larger(a: Lanes, b: Lanes) -> Lanes:
    """The larger number of each lane."""
    return where_below(b, a, a, b)


@kernel(inline=True)
def log(x: Lanes, doublings: Lanes) -> Lanes:
    """The logarithm of x * 2 ** doublings, for positive normal x."""
    exponent, inverse = magnitude(x * _like(x, math.sqrt(2.0)))
    near_one = x * inverse
    ratio = (near_one - _like(x, 1.0)) / (near_one + _like(x, 1.0))
    square, series = ratio * ratio, _like(x, 2.0 / 19.0)
    for term in range(9):
        series = multiply_add(series, square, _like(x, 2.0 / (17 - 2 * term)))
    return multiply_add(exponent + doublings, _like(x, math.log(2.0)), series * ratio)
