"""Elementary functions as branch-free polynomials, so that loops over them vectorise."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numba.extending import intrinsic

from pilus.numerics.jit import kernel

if TYPE_CHECKING:

    def fma(a: Any, b: Any, c: Any) -> Any: ...

else:

    @intrinsic
    def fma(typing_context, a, b, c):
        """a * b + c in the type of `a`, fused alike in a loop's vector body and its tail."""

        def generate(context, builder, signature, arguments):
            from llvmlite import ir

            kind = arguments[0].type
            function = builder.module.declare_intrinsic(
                "llvm.fmuladd", [kind], ir.FunctionType(kind, [kind] * 3)
            )
            return builder.call(function, arguments)

        return a(a, a, a), generate


_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, 0, -1))
# Pi in three parts; the first two are short enough for their multiples to be exact.
_PI = (3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16)


@kernel(inline=True)
def sin_near_zero(x: float) -> float:
    """The sine for |x| <= pi / 2."""
    square = x * x
    series = _SINE[0]
    for k in range(1, len(_SINE)):
        series = fma(series, square, _SINE[k])
    return float(fma(x * square, series, x))


@kernel(inline=True)
def sin(x: float) -> float:
    """The sine, within 1e-15 for |x| < 1e8."""
    turns = np.rint(x * (1.0 / math.pi))
    rest = fma(turns, -_PI[2], fma(turns, -_PI[1], fma(turns, -_PI[0], x)))
    odd = np.rint(turns * 0.5) != turns * 0.5
    return sin_near_zero(-rest if odd else rest)


_F = np.float32
_EXP32 = tuple(_F(1 / math.factorial(k)) for k in range(7, -1, -1))
_SINE32 = tuple(_F(c) for c in _SINE[-5:])
_PI32 = _F(3.140625), _F(9.67502593994140625e-4), _F(1.509957990978376432e-7)
_LN2 = _F(0.693359375), _F(-2.12194440e-4)


@kernel(inline=True)
def exp32(x: Any) -> Any:
    """The float32 exponential within 3e-7 of its value, with x held to -87..88."""
    x = _F(88) if x > _F(88) else x
    x = _F(-87) if x < _F(-87) else x
    power = np.rint(x * _F(1 / math.log(2)))
    rest = fma(power, -_LN2[1], fma(power, -_LN2[0], x))
    series = _EXP32[0]
    for k in range(1, len(_EXP32)):
        series = fma(series, rest, _EXP32[k])
    # Adding 1.5 * 2**23 leaves the biased exponent in the low bits.
    biased = _F(power + _F(12583039)).view(np.int32)
    return series * np.int32(biased << 23).view(_F)


@kernel(inline=True)
def log32(x: Any) -> Any:
    """The float32 logarithm of a normal x > 0, within 3e-7 of its value; NaN at infinity."""
    word = _F(x).view(np.int32)
    power = np.int32(np.int32(word - 0x3F3504F3) >> 23)
    near_one = np.int32(word - (power << 23)).view(_F)
    s = (near_one - _F(1)) / (near_one + _F(1))
    q = s * s
    series = fma(fma(fma(fma(_F(2 / 9), q, _F(2 / 7)), q, _F(2 / 5)), q, _F(2 / 3)), q, _F(2))
    return fma(_F(power), _F(math.log(2)), s * series) + (x - x)


@kernel(inline=True)
def tanh32(x: Any) -> Any:
    """The float32 hyperbolic tangent, within 1e-6 of its value."""
    q = x * x
    small = x * fma(fma(fma(_F(-17 / 315), q, _F(2 / 15)), q, _F(-1 / 3)), q, _F(1))
    large = _F(1) - _F(2) / (exp32(x + x) + _F(1))
    return small if q < _F(0.04) else large


@kernel(inline=True)
def _wave32(x: Any, turns: Any, whole: Any) -> Any:
    """sin(x - turns * pi), negated where `whole` is odd."""
    rest = fma(turns, -_PI32[2], fma(turns, -_PI32[1], fma(turns, -_PI32[0], x)))
    rest = _F(1.6) if abs(rest) > _F(1.6) else rest  # x is too large to have a phase
    rest = -rest if np.rint(whole * _F(0.5)) != whole * _F(0.5) else rest
    square = rest * rest
    series = _SINE32[0]
    for k in range(1, len(_SINE32)):
        series = fma(series, square, _SINE32[k])
    return fma(rest * square, series, rest)


@kernel(inline=True)
def sin32(x: Any) -> Any:
    """The float32 sine, within 3e-7 for |x| < 1e4."""
    turns = np.rint(x * _F(1 / math.pi))
    return _wave32(x, turns, turns)


@kernel(inline=True)
def cos32(x: Any) -> Any:
    """The float32 cosine, within 3e-7 for |x| < 1e4."""
    whole = np.rint(fma(x, _F(1 / math.pi), _F(0.5)))
    return _wave32(x, whole - _F(0.5), whole)
