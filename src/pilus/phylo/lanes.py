"""Eight doubles as one value in a kernel, which LLVM maps to the processor's widest vectors.

The likelihood keeps a site's states in registers while it works on eight sites at once. LLVM's
own vectoriser does not find that form.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numba.extending
from llvmlite import ir
from numba.core import cgutils, types

from pilus.numerics.jit import kernel

WIDTH = 8
Lanes: TypeAlias = Any
"""Within kernels only. It has +, -, * and / with its own kind."""

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_HALF_WORDS = ir.VectorType(ir.IntType(32), WIDTH)
_EXTENDING: Any = numba.extending
_intrinsic = cast(Callable[[Any], Callable[..., Any]], _EXTENDING.intrinsic)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
_EXTENDING.register_model(_LanesType)(
    lambda manager, kind: _EXTENDING.models.PrimitiveModel(manager, kind, _DOUBLES)
)


def _give_operator(function: Any, instruction: str) -> None:
    _EXTENDING.type_callable(function)(
        lambda context: lambda a, b: _LANES if a == b == _LANES else None
    )
    _EXTENDING.lower_builtin(function, _LANES, _LANES)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values)
    )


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


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_DOUBLES(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _HALF_WORDS(None))


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Eight numbers of a contiguous float64 array, from a flat index on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, WIDTH)
        return builder.load(builder.bitcast(address, _DOUBLES.as_pointer()), align=8)

    return _LANES(array, types.intp), generate


@_intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, WIDTH)
        builder.store(values[2], builder.bitcast(address, _DOUBLES.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _LANES), generate


@_intrinsic
def spread(typing: Any, array: Any, index: Any) -> Any:
    """One number of an array in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _splat(builder, builder.load(_address(context, builder, signature, values, 1)))

    return _LANES(array, types.intp), generate


@_intrinsic
def full(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    return _LANES(types.float64), lambda context, builder, _, values: _splat(builder, values[0])


@_intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * 3)
        name = f"llvm.fmuladd.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return _LANES(_LANES, _LANES, _LANES), generate


@_intrinsic
def where_below(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), generate


@_intrinsic
def any_below(typing: Any, a: Any, b: Any) -> Any:
    """Whether a < b in some lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(_LANES, _LANES), generate


@_intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, from first to last."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.DoubleType()(0.0)
        for lane in range(WIDTH):
            result = builder.fadd(result, builder.extract_element(values[0], ir.IntType(32)(lane)))
        return result

    return types.float64(_LANES), generate


@_intrinsic
def magnitude(typing: Any, lanes: Any) -> Any:
    """For positive numbers, e = floor(log2) and 2 ** -e."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shift = _WORDS([52] * WIDTH)
        biased = builder.lshr(builder.bitcast(values[0], _WORDS), shift)
        exponent = builder.trunc(builder.sub(biased, _WORDS([1023] * WIDTH)), _HALF_WORDS)
        inverse = builder.shl(builder.sub(_WORDS([2046] * WIDTH), biased), shift)
        pair = builder.sitofp(exponent, _DOUBLES), builder.bitcast(inverse, _DOUBLES)
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(_LANES, 2)(_LANES), generate


@kernel(inline=True)
def larger(a: Lanes, b: Lanes) -> Lanes:
    """The larger number of each lane."""
    return where_below(b, a, a, b)


@kernel(inline=True)
def log(x: Lanes, doublings: Lanes) -> Lanes:
    """The logarithm of x * 2 ** doublings, for positive normal x."""
    exponent, inverse = magnitude(x * full(math.sqrt(2.0)))
    near_one = x * inverse
    ratio = (near_one - full(1.0)) / (near_one + full(1.0))
    square, series = ratio * ratio, full(2.0 / 19.0)
    for term in range(9):
        series = multiply_add(series, square, full(2.0 / (17 - 2 * term)))
    return multiply_add(exponent + doublings, full(math.log(2.0)), series * ratio)
