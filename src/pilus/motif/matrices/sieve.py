"""A quick sieve for the windows that may reach a threshold, LANES windows at a time.

A window's *loss* is how far it scores below the best possible one. Losses are rounded down to a
byte for each two columns, so that a pair of bases looks its loss up in one vector register. The
sieve passes every window that reaches the threshold, and few others.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from pilus.numerics.arrays import Array, Ints
from pilus.numerics.jit import kernel

LANES = 32
PAIRS = 16
FULL = 255
"""The loss that a window must stay below."""

_intrinsic = cast(Callable[[Any], Callable[..., Any]], cast(Any, numba.extending).intrinsic)


@kernel
def losses_of(weights: Ints, threshold: int) -> Array:
    """For each two columns, the loss of each of the PAIRS pairs of bases."""
    width = len(weights)
    losses = np.empty((width + 1) // 2 * PAIRS, np.uint8)
    tops = np.empty(width, np.int64)
    slack = -threshold
    for i in range(width):
        tops[i] = max(weights[i, 0], weights[i, 1], weights[i, 2], weights[i, 3])
        slack += tops[i]
    scale = (FULL - 1) / max(slack, 1)
    for i in range(0, width, 2):
        for pair in range(PAIRS):
            loss = tops[i] - weights[i, pair >> 2]
            if i + 1 < width:
                loss += tops[i + 1] - weights[i + 1, pair & 3]
            losses[i // 2 * PAIRS + pair] = min(int(loss * scale), FULL)
    return losses


@_intrinsic
def passing(typing: Any, pairs: Any, first: Any, losses: Any) -> Any:
    """A bit for each of the LANES windows from `first` on, which is set if the window passes.

    `pairs` is `Bases.pairs`, which is padded so that the last window may be the first lane.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        text, table = (
            context.make_array(signature.args[k])(context, builder, values[k]) for k in (0, 2)
        )
        number, vector = values[1].type, ir.VectorType(ir.IntType(8), LANES)

        def load(array: Any, index: Any, count: int) -> Any:
            if context.enable_boundscheck:
                last = builder.add(index, number(count - 1))
                cgutils.do_boundscheck(context, builder, last, array.nitems)
            kind = ir.VectorType(ir.IntType(8), count).as_pointer()
            return builder.load(builder.bitcast(builder.gep(array.data, [index]), kind), align=1)

        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 2), f"llvm.uadd.sat.v{LANES}i8"
        )
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, builder.udiv(table.nitems, number(PAIRS))) as loop:
            codes = load(text, builder.add(values[1], builder.mul(loop.index, number(2))), LANES)
            row = load(table, builder.mul(loop.index, number(PAIRS)), PAIRS)
            found = vector(ir.Undefined)
            for lane in map(ir.IntType(32), range(LANES)):  # LLVM makes one byte shuffle of this
                loss = builder.extract_element(row, builder.extract_element(codes, lane))
                found = builder.insert_element(found, loss, lane)
            builder.store(builder.call(add, [builder.load(total), found]), total)
        below = builder.icmp_unsigned("!=", builder.load(total), vector([FULL] * LANES))
        return builder.zext(builder.bitcast(below, ir.IntType(LANES)), number)

    return types.intp(pairs, types.intp, losses), generate


@_intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.intp(types.intp), lambda _, builder, __, values: builder.cttz(
        values[0], ir.IntType(1)(0)
    )
