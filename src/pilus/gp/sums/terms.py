"""Fitting a sum of terms: least squares for their factors, Levenberg-Marquardt for the constants
within them, and backward elimination of those that do not earn their size.

A genome is its terms' postfix trees, end to end. All linear algebra is done by sweeping one
matrix of dot products, whose rows are the targets, then the terms, then derivatives. The tuning
is variable projection (Kaufman 1975), with derivatives by finite differences.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pilus.gp.interpreter.execution import (
    ADD,
    DIV,
    INPUT,
    MUL,
    NUMBER,
    OUTPUT,
    SUB,
    aligned,
    arity,
    constant,
    run,
)  # fmt: skip
from pilus.gp.interpreter.lowering import SYMBOL, VALUE
from pilus.gp.interpreter.trees import subtree_start
from pilus.gp.sums.bounds import HIGH, IN_SUM, LOW, SPAN, bound
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

MAX_TERMS = 72
MAX_TUNED = 24
_RIDGE = 1e-6
"""Covers the rounding of float32 dot products."""
_DEPENDENT = 3e-5
_NODE_ERROR = 1e-7
_F = np.float32
_U = np.uint64
TUNE_FROM, ITERATIONS, SIZE_LIMIT = range(3)
"""A genome's orders: the node from which terms are tuned, for how long, and the size allowed."""
_START, _END, _MEAN, _IN = range(4)
_SYMBOL, _TO, _FIRST, _SECOND = range(4)
_NODE, _TERM = range(2)
_VALUE, _CHANGE = range(2)
_HELD = 0


class Rows(NamedTuple):
    """The data of a search, scaled.

    Attributes
    ----------
    weights
        Weights that sum to 1, and their square roots.
    targets
        Centred, times those roots, and of a total variance of 1.
    box
        The range of each input on new rows.
    per_node, per_reach
        What a node adds to the logarithm of the squared error; and the weight of the farthest
        that a term can stray within the box.
    """

    inputs: Array
    weights: Array
    targets: Array
    box: Floats
    per_node: float
    per_reach: float


class Batch(NamedTuple):
    """Genomes with their orders, and room for their scores and sizes."""

    nodes: Array
    lengths: Ints
    orders: Ints
    scores: Floats
    sizes: Ints


class _Scratch(NamedTuple):
    """The interpreter's slots and code; the centred terms, and their dot products."""

    slots: Array
    code: Ints
    basis: Array
    gram: Floats


@kernel(inline=True, allocates=False, fastmath={"reassoc", "contract"})
def _dot(a: Array, i: int, b: Array, j: int) -> Any:
    total = _F(0)
    for k in range(_U(a.shape[1])):
        total += a[_U(i), k] * b[_U(j), k]
    return total


@kernel(allocates=False)
def _evaluate(tree: Array, start: int, end: int, inputs: Array, slots: Array, code: Ints) -> int:
    """Compute a term on all rows, and say in which slot. The end of `code` serves as a stack."""
    count, top = 0, len(code)
    for i in range(start, end):
        symbol = np.int64(tree[i, SYMBOL])
        top += arity(symbol) - 1
        if symbol == NUMBER:
            code[top, _HELD] = constant(tree[i, VALUE])
            continue
        a, b = code[top, _HELD], code[top - 1, _HELD] if arity(symbol) == 2 else -1
        if symbol >= INPUT:
            a, b = symbol - INPUT, constant(tree[i, VALUE])
        elif a < 0 and b < 0:
            code[count, _SYMBOL], code[count, _TO], code[count, _FIRST] = NUMBER, 0, a
            count, a = count + 1, 0
        to = 2 * (len(code) - top)
        to += to == a
        code[count, _SYMBOL], code[count, _TO] = INPUT if symbol > INPUT else symbol, to
        code[count, _FIRST], code[count, _SECOND] = a, b
        count, code[top, _HELD] = count + 1, to
    code[count, _SYMBOL] = OUTPUT
    run(code, 0, slots.reshape(slots.size), inputs, 0, slots.shape[1])
    return int(code[top, _HELD])


@kernel(allocates=False)
def _place(
    slots: Array, slot: int, weights: Array, basis: Array, row: int, less: int, gram: Floats
) -> float:
    """Centre a slot into basis[row], less the row `less` if there is one; dot it; give its mean."""
    mean = _dot(slots, slot, weights, 0)
    for k in range(_U(basis.shape[1])):
        basis[_U(row), k] = (slots[_U(slot), k] - mean) * weights[1, k]
    if less >= 0:
        for k in range(_U(basis.shape[1])):
            basis[_U(row), k] -= basis[_U(less), k]
    for other in range(row + 1):
        gram[row, other] = gram[other, row] = _dot(basis, row, basis, other)
    return float(mean)


@kernel(allocates=False)
def _sweep(matrix: Floats, count: int, k: int, sign: float) -> None:
    """Bring row k into the regression, or with a sign of -1 take it out."""
    inverse, spare = 1 / matrix[k, k], _U(len(matrix) - 1)
    for j in range(_U(count)):
        matrix[spare, j] = matrix[_U(k), j]
    for i in range(_U(count)):
        factor = matrix[spare, i] * inverse
        for j in range(_U(count)):
            matrix[i, j] -= factor * matrix[spare, j]
    for i in range(count):
        matrix[i, k] = matrix[k, i] = sign * matrix[spare, i] * inverse
    matrix[k, k] = -inverse


@kernel(allocates=False)
def _regress(
    gram: Floats, swept: Floats, terms: Floats, outputs: int, end: int, all_: int
) -> float:
    """Sweep the terms that add something, the newest first, and give the squared error."""
    for i in range(all_):
        for j in range(_U(all_)):
            swept[i, j] = gram[i, j]
    for row in range(end - 1, outputs - 1, -1):
        swept[row, row] += _RIDGE * gram[row, row]
        varies = gram[row, row] > 1e-18 + 1e-7 * terms[row, _MEAN] ** 2
        terms[row, _IN] = varies and swept[row, row] > _DEPENDENT * gram[row, row]
        if terms[row, _IN]:
            _sweep(swept, all_, row, 1.0)
    error = 0.0
    for k in range(outputs):
        error += swept[k, k]
    return max(error, 0.0) + _RIDGE


@kernel(allocates=False)
def _tunable(tree: Array, terms: Floats, first: int, end: int, known: Floats, tuned: Ints) -> int:
    """List the constants and weights that are not just a factor of their term, the last first."""
    count = 0
    for row in range(end - 1, first - 1, -1):
        start, at = int(terms[row, _START]), int(terms[row, _END]) - 1
        inner = at + 1  # nodes from here up stand within a sum or a function
        while at >= start and count < MAX_TUNED and terms[row, _IN]:
            symbol = tree[at, SYMBOL]
            if arity(symbol) and symbol != MUL and symbol != DIV:
                inner = min(inner, at + 1 - int(known[at, SPAN]))
            elif not arity(symbol) and at >= inner and not MUL <= tree[at + 1, SYMBOL] <= DIV:
                tuned[count, _NODE], tuned[count, _TERM] = at, row
                count += 1
            at -= 1
    return count


@kernel
def fit_and_prune(rows: Rows, batch: Batch, first: int, last: int, fitted: Floats) -> None:
    """Tune and prune genomes `first` to `last` in place, and give their penalised errors and sizes.

    Their fits to `rows.targets` are added to `fitted`, unless that has no rows.
    """
    nodes, lengths, orders, scores, sizes = batch
    outputs, width = rows.targets.shape
    room, most = nodes.shape[1], outputs + MAX_TERMS + MAX_TUNED
    basis = aligned(most * width).reshape(most, width)
    slots = aligned((room + 4) * width).reshape(room + 4, width)
    gram, swept = np.empty((most, most)), np.empty((most + 1, most))
    terms, known = np.empty((most, 4)), np.empty((room, 6))
    code, tuned = np.empty((3 * room + 2, 4), np.int64), np.empty((MAX_TUNED, 2), np.int64)
    normal, steps = np.empty((MAX_TUNED + 2, MAX_TUNED + 1)), np.empty((MAX_TUNED, 2))
    system, scratch = np.empty((MAX_TUNED + 1, MAX_TUNED + 1)), _Scratch(slots, code, basis, gram)
    for k in range(outputs):
        for i in range(width):
            basis[k, i] = rows.targets[k, i]
        for other in range(k + 1):
            gram[k, other] = gram[other, k] = _dot(basis, k, basis, other)
    for genome in range(first, last):
        tree = nodes[genome]
        end = _find_terms(tree, lengths[genome], rows.box, known, terms, outputs)
        fresh = outputs
        while fresh < end and terms[fresh, _END] <= orders[genome, TUNE_FROM]:
            fresh += 1
        _load(tree, terms, outputs, end, rows, scratch)
        error, damping = _regress(gram, swept, terms, outputs, end, end), 1e-2
        count = _tunable(tree, terms, fresh, end, known, tuned)
        for _ in range(orders[genome, ITERATIONS] if count else 0):
            for p in range(count):
                at, row = tuned[p, _NODE], tuned[p, _TERM]
                steps[p, _VALUE] = tree[at, VALUE]
                tree[at, VALUE] += 1e-3 * max(abs(steps[p, _VALUE]), 0.1)
                steps[p, _CHANGE] = tree[at, VALUE] - steps[p, _VALUE]
                slot = _evaluate(
                    tree, int(terms[row, _START]), int(terms[row, _END]), rows.inputs, slots, code
                )
                _place(slots, slot, rows.weights, basis, end + p, row, gram)
                tree[at, VALUE] = steps[p, _VALUE]
            _regress(gram, swept, terms, outputs, end, end + count)
            _normal_equations(swept, terms, tuned, count, outputs, end, system)
            before = error
            for attempt in range(4):  # the last only puts the old constants back
                _solve(system, count, damping, normal)
                for p in range(count):
                    move = normal[p, count] * steps[p, _CHANGE] if attempt < 3 else 0.0
                    tree[tuned[p, _NODE], VALUE] = steps[p, _VALUE] + move
                safe = True
                for row in range(fresh, end):
                    start, stop = int(terms[row, _START]), int(terms[row, _END])
                    safe = safe and bound(tree, start, stop, rows.box, known)
                if safe:
                    _load(tree, terms, fresh, end, rows, scratch)
                    error = _regress(gram, swept, terms, outputs, end, end)
                    if error < before:
                        break
                damping *= 20
            damping /= 10
            if not error < before * 0.999:
                break
        score, size = _eliminate(
            swept, terms, known, outputs, end, orders[genome, SIZE_LIMIT], rows
        )
        scores[genome, 0], sizes[genome] = score, size
        lengths[genome] = _compact(tree, terms, outputs, end)
        for k in range(len(fitted)):
            for row in range(outputs, end):
                for i in range(width if terms[row, _IN] else 0):
                    fitted[k, i] += swept[row, k] * basis[row, i]


@kernel(allocates=False)
def _find_terms(
    tree: Array, end: int, box: Floats, known: Floats, terms: Floats, first: int
) -> int:
    """List the safe terms from row `first` on, and give the row after them. A sum is split."""
    count = 0
    while end and count < MAX_TERMS:
        if ADD <= tree[end - 1, SYMBOL] <= SUB:
            end -= 1
            continue
        start = subtree_start(tree, end)
        if bound(tree, start, end, box, known) and known[end - 1, LOW] < known[end - 1, HIGH]:
            count += 1
            terms[first + MAX_TERMS - count, _START] = start
            terms[first + MAX_TERMS - count, _END] = end
        end = start
    for row in range(first, first + count):
        for field in _START, _END:
            terms[row, field] = terms[row + MAX_TERMS - count, field]
    return first + count


@kernel(allocates=False)
def _load(tree: Array, terms: Floats, first: int, end: int, rows: Rows, scratch: _Scratch) -> None:
    slots, code, basis, gram = scratch
    for row in range(first, end):
        start, stop = int(terms[row, _START]), int(terms[row, _END])
        slot = _evaluate(tree, start, stop, rows.inputs, slots, code)
        terms[row, _MEAN] = _place(slots, slot, rows.weights, basis, row, -1, gram)


@kernel(allocates=False)
def _normal_equations(
    swept: Floats, terms: Floats, tuned: Ints, count: int, outputs: int, end: int, system: Floats
) -> None:
    """Those of the tuned constants with the factors projected out; the gradient is row `count`."""
    system[count, count] = 0.0
    for p in range(count):
        ours, gradient = tuned[p, _TERM], 0.0
        for k in range(outputs):
            gradient += terms[ours, _IN] * swept[ours, k] * swept[end + p, k]
        system[p, count] = system[count, p] = gradient
        for q in range(p + 1):
            theirs, both = tuned[q, _TERM], 0.0
            for k in range(outputs):
                both += swept[ours, k] * swept[theirs, k]
            both *= terms[ours, _IN] * terms[theirs, _IN]
            system[p, q] = system[q, p] = both * swept[end + p, end + q]


@kernel(allocates=False)
def _solve(system: Floats, count: int, damping: float, normal: Floats) -> None:
    """Leave the damped step in column `count` of `normal`."""
    largest = 1e-30
    for p in range(count + 1):
        largest = max(largest, system[p, p])
        for q in range(count + 1):
            normal[p, q] = system[p, q]
    for p in range(count):
        normal[p, p] += damping * abs(system[p, p]) + 1e-6 * largest
        _sweep(normal, count + 1, p, 1.0)


@kernel(allocates=False)
def _eliminate(
    swept: Floats, terms: Floats, known: Floats, outputs: int, end: int, limit: int, rows: Rows
) -> tuple[float, int]:
    """Drop terms while that pays or the size is over the limit; the penalised error and size."""
    while True:
        error, size = 0.0, 2.0
        for k in range(outputs):
            error += swept[k, k]
        for row in range(outputs, end):
            size += terms[row, _IN] * known[int(terms[row, _END]) - 1, IN_SUM]
        error = max(error, 0.0) + _RIDGE + _NODE_ERROR * size
        weakest, least, penalty = -1, np.inf, rows.per_node * size
        for row in range(outputs, end):
            if terms[row, _IN]:
                root, factor = int(terms[row, _END]) - 1, 0.0
                for k in range(outputs):
                    factor += swept[row, k] ** 2
                mean, cost = terms[row, _MEAN], known[root, IN_SUM]
                reach = max(known[root, HIGH] - mean, mean - known[root, LOW])
                risk = math.log1p(rows.per_reach * factor * reach * reach)
                lost = (factor / abs(swept[row, row]) - _NODE_ERROR * cost) / error
                worth = (math.log1p(lost) - risk) / max(cost, 1.0)
                penalty += risk
                if not worth >= least:
                    weakest, least = row, worth
        if weakest < 0 or (size <= limit and least > rows.per_node):
            return math.sqrt(error * math.exp(penalty)), int(size) if weakest >= 0 else 1
        _sweep(swept, end, weakest, -1.0)
        terms[weakest, _IN] = 0


@kernel(allocates=False)
def _compact(tree: Array, terms: Floats, first: int, end: int) -> int:
    """Close up the terms that stay. The new length."""
    length = 0
    for row in range(first, end):
        for at in range(int(terms[row, _START]), int(terms[row, _END] * terms[row, _IN])):
            tree[length, SYMBOL], tree[length, VALUE] = tree[at, SYMBOL], tree[at, VALUE]
            length += 1
    if not length:
        tree[0, SYMBOL], tree[0, VALUE] = NUMBER, 0.0
    return max(length, 1)
