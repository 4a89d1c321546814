"""New terms for a sum: random ones, variants of its own, and those of another member."""

from __future__ import annotations

import numpy as np

from pilus.engine.population import Genes
from pilus.gp.interpreter.execution import ADD, AQ, DIV, INPUT, LOG, MUL, NUMBER, SQRT, SUB, arity
from pilus.gp.interpreter.lowering import SYMBOL, VALUE
from pilus.gp.interpreter.trees import graft, subtree_start
from pilus.gp.sums.bounds import bound
from pilus.gp.sums.terms import ITERATIONS, TUNE_FROM
from pilus.numerics.arrays import Array, Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, normal, uniform

TUNING_ITERATIONS = 3
_TERM_ROOM = 64


@kernel(allocates=False)
def _put(out: Array, at: int, symbol: int, value: float) -> int:
    out[at, SYMBOL], out[at, VALUE] = symbol, value
    return at + 1


@kernel(allocates=False)
def _function(stream: Stream, functions: Ints, taking: int) -> int:
    """A random function of so many arguments, other than + and -; * thrice as often. Or NUMBER."""
    chosen = seen = 0
    for symbol in functions:
        if arity(symbol) == taking and symbol > SUB:
            weight = 3 if symbol == MUL else 1
            seen += weight
            chosen = symbol if below(stream, seen) < weight else chosen
    return chosen


@kernel(allocates=False)
def _factor(stream: Stream, functions: Ints, columns: int, positive: bool, out: Array) -> int:
    """Write a small random expression, and give its length. `positive` favours one above 0."""
    outer = _function(stream, functions, 1) if uniform(stream) < 0.35 else NUMBER
    positive = positive or outer in (SQRT, LOG)
    raw = positive or uniform(stream) < 0.5
    weight = 1.0 if outer == NUMBER else np.exp(0.7 * normal(stream))
    weight = weight if positive or below(stream, 2) else -weight
    at = _put(out, 0, INPUT + below(stream, columns) + raw * columns, weight)
    if functions[0] <= SUB and uniform(stream) < (0.3 if raw else 0.8):
        shift = np.exp(normal(stream) - 1) if positive else normal(stream)
        at = _put(out, _put(out, at, NUMBER, shift), ADD, 0.0)
    return at if outer == NUMBER else _put(out, at, outer, 0.0)


@kernel(allocates=False)
def _any_term(stream: Stream, tree: Array, length: int) -> tuple[int, int]:
    start = end = seen = 0
    while length:
        first = subtree_start(tree, length)
        seen += 1
        if below(stream, seen) == 0:
            start, end = first, length
        length = first
    return start, end


@kernel(allocates=False)
def _change(
    stream: Stream, functions: Ints, columns: int, term: Array, size: int, mate: Array, small: Array
) -> int:
    """Change a term at its root or at a random node. The new length, or 0."""
    end = size if uniform(stream) < 0.3 else below(stream, size) + 1
    first, draw = subtree_start(term, end), uniform(stream)
    stop = below(stream, len(mate)) + 1
    if draw < 0.35:  # join it with a factor, or with a part of the mate
        symbol = _function(stream, functions, 2)
        if end < size and functions[0] == ADD and uniform(stream) < 0.25:
            symbol = ADD
        if symbol == ADD and draw < 0.15:  # or with a copy of itself on another column
            count = graft(small[:-1], 0, 0, 0, term, first, end)
            for at in range(count):
                if small[at, SYMBOL] >= INPUT:
                    raw = small[at, SYMBOL] >= INPUT + columns
                    small[at, SYMBOL] = INPUT + raw * columns + below(stream, columns)
        elif draw < 0.28:
            count = _factor(stream, functions, columns, symbol == DIV, small)
        else:
            count = graft(small[:-1], 0, 0, 0, mate, subtree_start(mate, stop), stop)
        if symbol == NUMBER or not count:
            return 0
        _put(small, count, symbol, 0.0)
        if symbol in (DIV, AQ) and uniform(stream) < 0.25:
            size = graft(term, size, end, end, small, count, count + 1)
            return graft(term, size, first, first, small, 0, count) if size else 0
        return graft(term, size, end, end, small, 0, count + 1)
    if draw < 0.6:  # add a little, or multiply by nearly 1, and leave the rest to the tuning
        count = _put(small, 0, INPUT + below(stream, columns), 0.1 * normal(stream))
        if draw < 0.42:
            count = _put(small, 0, NUMBER, 0.3 * normal(stream))
        elif draw < 0.49 and MUL in functions:
            count = _put(small, _put(small, count, NUMBER, 1.0), ADD, 0.0)
            return graft(term, size, end, end, small, 0, _put(small, count, MUL, 0.0))
        count = _put(small, count, ADD, 0.0)
        return graft(term, size, end, end, small, 0, count) if functions[0] <= SUB else 0
    if draw < 0.75:  # wrap it in a function, or swap its function
        swap = draw < 0.67 and arity(term[end - 1, SYMBOL]) > 0
        symbol = _function(stream, functions, arity(term[end - 1, SYMBOL]) if swap else 1)
        _put(small, 0, symbol, 0.0)
        return 0 if symbol == NUMBER else graft(term, size, end - swap, end, small, 0, 1)
    if draw < 0.83:  # keep only a part of it
        stop = first + 1 + below(stream, end - first)
        count = graft(small, 0, 0, 0, term, subtree_start(term, stop), stop)
        return graft(term, size, first, end, small, 0, count) if stop < end and count else 0
    if draw < 0.88:
        return graft(term, size, first, end, mate, subtree_start(mate, stop), stop)
    if draw < 0.94 and term[end - 1, SYMBOL] >= INPUT:  # centre it, or undo that
        term[end - 1, SYMBOL] = INPUT + (term[end - 1, SYMBOL] - INPUT + columns) % (2 * columns)
        return size
    count = _factor(stream, functions, columns, False, small)
    return graft(term, size, first, end, small, 0, count)


@kernel
def vary(
    stream: Stream, functions: Ints, box: Floats, brood: Genes, members: Genes,
    donors: Ints, orders: Ints,
) -> None:  # fmt: skip
    """Add a safe term or two to each genome, and write its orders for `terms.fit_and_prune`."""
    (nodes, lengths), (mates, mate_lengths) = brood, members
    columns, room = len(box) // 2, _TERM_ROOM
    term, small = np.zeros((room, 2), np.float32), np.zeros((room, 2), np.float32)
    known = np.empty((room, 6))
    for row in range(len(lengths)):
        tree, length = nodes[row], lengths[row]
        mate, mate_length = mates[donors[row]], mate_lengths[donors[row]]
        fresh, wanted = length, 1 + (uniform(stream) < 0.3)
        for _ in range(20):
            draw, start, end = uniform(stream), 0, 0
            if draw < 0.1:
                size = _put(term, 0, INPUT + below(stream, columns), 1.0)
            elif draw < 0.3:
                size = _factor(stream, functions, columns, False, term)
                if draw < 0.2:
                    size = _change(
                        stream, functions, columns, term, size, mate[:mate_length], small
                    )
            elif draw < 0.4:
                first, stop = _any_term(stream, mate, mate_length)
                size = graft(term, 0, 0, 0, mate, first, stop)
            else:
                start, end = _any_term(stream, tree, length)
                size = graft(term, 0, 0, 0, tree, start, end)
                for _ in range((1 + (uniform(stream) < 0.3)) if size else 0):
                    if size:
                        size = _change(stream, functions, columns, term, size, tree[:length], small)
            if not size or length + size > len(tree) or not bound(term, 0, size, box, known):
                continue
            length = graft(tree, length, length, length, term, 0, size)
            if end and uniform(stream) < 0.5:  # the variant ousts its original
                length = graft(tree, length, start, end, term, 0, 0)
                fresh -= (end - start) * (end <= fresh)
            if not (wanted := wanted - 1):
                break
        lengths[row] = length
        orders[row, TUNE_FROM] = 0 if uniform(stream) < 0.1 else fresh
        orders[row, ITERATIONS] = TUNING_ITERATIONS
