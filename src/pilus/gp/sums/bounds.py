"""What a term can do on any row within a box, by interval arithmetic; and what it costs to write.

A term has a pole, or leaves a function's domain, on no such row (Keijzer 2003). Its inputs are
scaled columns: first each one standardised, then each one over its root mean square.
"""

from __future__ import annotations

import math

from pilus.gp.data.ranges import FAR, NEAR
from pilus.gp.interpreter.execution import (
    ADD,
    AQ,
    COS,
    DIV,
    EXP,
    INPUT,
    LOG,
    MUL,
    NUMBER,
    SIN,
    SQRT,
    SQUARE,
    SUB,
    arity,
)  # fmt: skip
from pilus.gp.interpreter.lowering import SYMBOL, VALUE
from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel

LOW, HIGH, IN_SUM, IN_PRODUCT, IN_FUNCTION, SPAN = range(6)
"""What is known of a node: its range, its nodes in the user's units by where it stands, and
its nodes in the genome."""
_LARGEST = 1e9


@kernel(inline=True)
def _product(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)


@kernel(inline=True)
def _square(low: float, high: float) -> tuple[float, float]:
    return 0.0 if low < 0 < high else min(low * low, high * high), max(low * low, high * high)


@kernel(allocates=False)
def bound(tree: Array, start: int, end: int, box: Floats, known: Floats) -> bool:
    """Fill known[start:end] for the term tree[start:end], and say whether it is safe."""
    edged = False
    for i in range(start, end):
        edged |= tree[i, SYMBOL] == DIV or SQRT <= tree[i, SYMBOL] <= LOG  # or EXP, between them
    safe = True
    for side in range(FAR if edged else NEAR, -1, NEAR - FAR):
        safe = safe and _bound(tree, start, end, box, known, side)
    return safe


@kernel(allocates=False)
def _bound(tree: Array, start: int, end: int, box: Floats, known: Floats, side: int) -> bool:
    """The same for one of the two boxes. In the far one a term may grow larger, and wave more."""
    largest = _LARGEST if side == NEAR else 1e3 * _LARGEST
    for i in range(start, end):
        symbol, value = int(tree[i, SYMBOL]), float(tree[i, VALUE])
        span = 1.0
        if symbol == NUMBER:
            low, high, in_sum, factor, alone = value, value, 0.0, 0.0, 1.0
        elif symbol >= INPUT:
            k = symbol - INPUT
            low, high = _product(box[k, side], box[k, side + 1], value, value)
            centred = 2 * k < len(box)
            in_sum, factor, alone = 3.0, 3.0 if centred else 1.0, 5.0 if centred else 3.0
        else:
            b = i - 1
            a = b - int(known[b, SPAN]) if arity(symbol) == 2 else b
            span += known[b, SPAN] + (known[a, SPAN] if a < b else 0.0)
            low, high, least, most = known[a, LOW], known[a, HIGH], known[b, LOW], known[b, HIGH]
            factor, compound = known[a, IN_PRODUCT], MUL <= tree[b, SYMBOL] <= AQ
            if symbol == ADD:
                low, high = low + least, high + most
            elif symbol == SUB:
                low, high = low - most, high - least
            elif symbol == MUL:
                low, high = _product(low, high, least, most)
                factor += known[b, IN_PRODUCT]
            elif symbol == DIV:
                if least <= 0 <= most:
                    return False
                low, high = _product(low, high, 1 / least, 1 / most)
                factor += known[b, IN_PRODUCT] + 4 + compound
            elif symbol == AQ:
                least, most = _square(least, most)
                low, high = _product(low, high, (1 + least) ** -0.5, (1 + most) ** -0.5)
                factor += known[b, IN_FUNCTION] + 6 + 2 * compound
            elif symbol == SQUARE:
                low, high = _square(low, high)
                factor += 2 + 2 * compound
            elif symbol in (SQRT, LOG):
                if low < 0 or (symbol == LOG and low < 1 / largest):
                    return False
                if symbol == LOG:
                    low, high, factor = math.log(low), math.log(high), known[a, IN_FUNCTION] + 3
                else:
                    low, high, factor = math.sqrt(low), math.sqrt(high), factor + 3 + compound
            elif symbol == EXP:
                low, high, factor = math.exp(low), math.exp(high), known[a, IN_FUNCTION] + 3
            elif symbol in (SIN, COS):
                if high - low > 40 and side == NEAR:  # so many waves would fit any few points
                    return False
                low, high, factor = -1.0, 1.0, known[a, IN_FUNCTION] + 1
            else:
                low, high, factor = math.tanh(low), math.tanh(high), known[a, IN_FUNCTION] + 1
            in_sum = alone = factor + 2
            if symbol <= SUB:
                in_sum = factor = known[a, IN_SUM] + known[b, IN_SUM]
                alone = in_sum + 2
        if not -largest < low <= high < largest:
            return False
        known[i, LOW], known[i, HIGH], known[i, SPAN] = low, high, span
        known[i, IN_SUM], known[i, IN_PRODUCT], known[i, IN_FUNCTION] = in_sum, factor, alone
    return True
