"""A short vector of doubles that kernels hold in a register, with `+` and `*` lane by lane.

LLVM will not vectorise a recurrence across independent models by itself, so this spells it out.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 4

if TYPE_CHECKING:

    def load(array: Any, index: Any) -> Any: ...
    def store(array: Any, index: Any, value: Any) -> None: ...
    def spread(value: Any) -> Any: ...
    def total(value: Any) -> float: ...

else:
    _VECTOR = ir.VectorType(ir.DoubleType(), LANES)
    _INDEX = ir.IntType(32)

    class _Lanes(types.Type):
        def __init__(self):
            super().__init__("pilus.align.lanes")

    _lanes = _Lanes()

    @register_model(_Lanes)
    class _Model(models.PrimitiveModel):
        def __init__(self, manager, kind):
            super().__init__(manager, kind, _VECTOR)

    def _address(context, builder, signature, arguments):
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        first = builder.mul(arguments[1], arguments[1].type(LANES))
        if context.enable_boundscheck:
            from numba.core.cgutils import do_boundscheck

            do_boundscheck(context, builder, first, array.nitems)
        return builder.bitcast(builder.gep(array.data, [first]), _VECTOR.as_pointer())

    @intrinsic
    def load(typing_context, array, index):
        """The index-th vector of a C-contiguous array of doubles."""

        def generate(context, builder, signature, arguments):
            return builder.load(_address(context, builder, signature, arguments), align=8)

        return _lanes(array, types.intp), generate

    @intrinsic
    def store(typing_context, array, index, value):
        """Write the index-th vector."""

        def generate(context, builder, signature, arguments):
            builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

        return types.none(array, types.intp, _lanes), generate

    @intrinsic
    def spread(typing_context, value):
        """A number in every lane."""

        def generate(context, builder, signature, arguments):
            one = builder.insert_element(_VECTOR(None), arguments[0], _INDEX(0))
            return builder.shuffle_vector(one, one, ir.VectorType(_INDEX, LANES)(None))

        return _lanes(types.float64), generate

    @intrinsic
    def total(typing_context, value):
        """The sum of the lanes, by halves."""

        def generate(context, builder, signature, arguments):
            sums, step = arguments[0], LANES
            while step := step // 2:
                order = ir.VectorType(_INDEX, LANES)([k ^ step for k in range(LANES)])
                sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
            return builder.extract_element(sums, _INDEX(0))

        return types.float64(_lanes), generate

    def _define(function, instruction):
        @intrinsic
        def apply(typing_context, a, b):
            def generate(context, builder, signature, arguments):
                return getattr(builder, instruction)(*arguments, flags=("contract",))

            return _lanes(_lanes, _lanes), generate

        @overload(function, jit_options={"forceinline": True})
        def lane_by_lane(a, b):
            return (lambda a, b: apply(a, b)) if a == b == _lanes else None

    _define(operator.add, "fadd")
    _define(operator.mul, "fmul")
    _define(operator.truediv, "fdiv")
