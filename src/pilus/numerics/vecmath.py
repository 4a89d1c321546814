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
