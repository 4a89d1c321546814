"""Felsenstein's partial likelihoods, eight site patterns at a time.

All partials lie in one pool, each in a *slot*. A slot is a run of blocks of eight patterns, and a
block has one row of binary exponents, which guard against underflow, then a row for each rate and
state. A tip's slot has a single rate. Node k has slot k, and scratch slots follow the nodes'.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.numerics.lanes import (
    Lanes,
    any_below,
    larger,
    log,
    magnitude,
    makers,
    multiply_add,
    store,
    total,
    where_below,
)

WIDTH = 8
"""The sites that are worked on side by side."""

load, spread, full = makers(WIDTH)

SHORTEST, LONGEST = 1e-8, 100.0
"""The limits of a branch's length, in substitutions a site."""

MATRICES = 4
BASIS = 3
"""Matrices 0 to 2 are for transition probabilities, and this one holds the eigenvectors."""

WEIGHT, CONSTANT, LOG_LIKELIHOOD = range(3)
"""The rows of `Workspace.columns`."""
_SMALL = 2.0**-128
_SATURATED = 5.0
"""Beyond this length the likelihood may be flat, however far away its top is."""


class Workspace(NamedTuple):
    """What the kernels work on: the data, one model, and one tree with its cached partials.

    Attributes
    ----------
    columns
        Three rows with an entry a pattern: its weight, the likelihood that +I gives it, and its
        log-likelihood in the last `tally`.
    model
        Each rate times each eigenvalue; each state's frequency times the weight of a rate; that
        weight; then for each eigenvalue its term of the transition matrix.
    matrices
        MATRICES sets of one matrix a rate, then the coefficients of a `tally`.
    facing
        For each inner node, the link that its partial leaves out; -1 if it is stale.
    observed
        The blocks of real patterns. Under +ASC more follow, with the constant patterns.
    sites
        The sum of the real patterns' weights.
    """

    pool: Floats
    columns: Floats
    model: Floats
    matrices: Floats
    links: Array
    lengths: Floats
    facing: Array
    stack: Array
    tips: int
    states: int
    rates: int
    blocks: int
    observed: int
    sites: float


@kernel(inline=True)
def _place(slot: int, tips: int, states: int, rates: int, blocks: int) -> tuple[int, int, int]:
    """Where a slot starts, and its strides from block to block and from rate to rate."""
    narrow, wide = (states + 1) * WIDTH, (rates * states + 1) * WIDTH
    if slot < tips:
        return slot * blocks * narrow, narrow, 0
    return (tips * narrow + (slot - tips) * wide) * blocks, wide, states * WIDTH


@kernel
def transition(workspace: Workspace, matrix: int, length: float) -> None:
    """Fill a set of matrices with the transition probabilities along a branch."""
    model, matrices, states, rates = (
        workspace.model,
        workspace.matrices,
        workspace.states,
        workspace.rates,
    )
    size, terms = states * states, (rates + 1) * states + 1
    changes = MATRICES * rates * size
    for rate in range(rates):
        # The last eigenvalue is 0. With expm1, a short branch loses no digits.
        for k in range(states - 1):
            matrices[changes + k] = math.expm1(model[rate * states + k] * length)
        out = (matrix * rates + rate) * size
        for cell in range(0, size, WIDTH):
            sums = full(0.0)
            for k in range(states - 1):
                term = load(model, terms + k * size + cell)
                sums = multiply_add(spread(matrices, changes + k), term, sums)
            store(matrices, out + cell, sums)
        for state in range(states):
            matrices[out + state * (states + 1)] += 1.0


@kernel(inline=True)
def _four_rows(
    pool: Floats, at: int, matrices: Floats, row: int, states: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four rows of a matrix times a partial."""
    a = b = c = d = full(0.0)
    for j in range(states):
        x = load(pool, at + j * WIDTH)
        a = multiply_add(spread(matrices, row + j), x, a)
        b = multiply_add(spread(matrices, row + states + j), x, b)
        c = multiply_add(spread(matrices, row + 2 * states + j), x, c)
        d = multiply_add(spread(matrices, row + 3 * states + j), x, d)
    return a, b, c, d


@kernel(inline=True)
def _combine(
    workspace: Workspace, states: int, out: int, x: int, x_matrix: int, y: int, y_matrix: int
) -> None:
    pool, matrices = workspace.pool, workspace.matrices
    tips, rates, blocks = workspace.tips, workspace.rates, workspace.blocks
    out, out_step, _ = _place(out, tips, states, rates, blocks)
    x, x_step, x_rate = _place(x, tips, states, rates, blocks)
    y, y_step, y_rate = _place(y, tips, states, rates, blocks)
    for _ in range(blocks):
        most, at = full(0.0), out + WIDTH
        for rate in range(rates):
            for state in range(0, states, 4):
                row = ((x_matrix * rates + rate) * states + state) * states
                a, b, c, d = _four_rows(pool, x + WIDTH + rate * x_rate, matrices, row, states)
                row = ((y_matrix * rates + rate) * states + state) * states
                e, f, g, h = _four_rows(pool, y + WIDTH + rate * y_rate, matrices, row, states)
                a, b, c, d = a * e, b * f, c * g, d * h
                store(pool, at, a)
                store(pool, at + WIDTH, b)
                store(pool, at + 2 * WIDTH, c)
                store(pool, at + 3 * WIDTH, d)
                most = larger(most, larger(larger(a, b), larger(c, d)))
                at += 4 * WIDTH
        scale = load(pool, x) + load(pool, y)
        if any_below(most, full(_SMALL)):
            exponent, inverse = magnitude(most)
            scale = scale + where_below(most, full(_SMALL), exponent, full(0.0))
            inverse = where_below(most, full(_SMALL), inverse, full(1.0))
            for row in range(out + WIDTH, at, WIDTH):
                store(pool, row, load(pool, row) * inverse)
        store(pool, out, scale)
        out, x, y = out + out_step, x + x_step, y + y_step


@kernel
def combine(workspace: Workspace, out: int, x: int, x_matrix: int, y: int, y_matrix: int) -> None:
    """Fill a slot with the product of two slots, each carried through a set of matrices."""
    if workspace.states == 4:  # as a constant, it lets LLVM unroll the loops over states
        _combine(workspace, 4, out, x, x_matrix, y, y_matrix)
    else:
        _combine(workspace, 20, out, x, x_matrix, y, y_matrix)


@kernel
def join(workspace: Workspace, out: int, x: int, x_length: float, y: int, y_length: float) -> None:
    """Fill a slot with the partial of the node that two branches lead to. Uses matrices 0, 1."""
    transition(workspace, 0, x_length)
    transition(workspace, 1, y_length)
    combine(workspace, out, x, 0, y, 1)


@kernel
def tally(workspace: Workspace, slot: int, rows: int) -> tuple[float, float, float]:
    """The log-likelihood and its two derivatives, from the rows of a slot.

    Each row has three coefficients: for a pattern's likelihood, and for its derivatives.
    """
    pool, columns, matrices, blocks = (
        workspace.pool,
        workspace.columns,
        workspace.matrices,
        workspace.blocks,
    )
    at = _place(slot, workspace.tips, workspace.states, workspace.rates, blocks)[0]
    coefficients = MATRICES * workspace.rates * workspace.states * workspace.states
    zero, one = full(0.0), full(1.0)
    value = slope = curve = unseen = unseen_slope = unseen_curve = zero
    for block in range(blocks):
        like = first = second = zero
        for row in range(rows):
            x = load(pool, at + (row + 1) * WIDTH)
            like = multiply_add(spread(matrices, coefficients + 3 * row), x, like)
            first = multiply_add(spread(matrices, coefficients + 3 * row + 1), x, first)
            second = multiply_add(spread(matrices, coefficients + 3 * row + 2), x, second)
        scale, weight = load(pool, at), load(columns, block * WIDTH)
        at += (rows + 1) * WIDTH
        # What has been scaled is below 2 ** -128, and is nothing beside a term that has not.
        unscaled = where_below(scale, zero, zero, one)
        if block >= workspace.observed:
            unseen = multiply_add(weight * unscaled, like, unseen)
            unseen_slope = multiply_add(weight * unscaled, first, unseen_slope)
            unseen_curve = multiply_add(weight * unscaled, second, unseen_curve)
            continue
        invariant = load(columns, (blocks + block) * WIDTH)
        kept = where_below(zero, invariant, unscaled, one)
        like = larger(multiply_add(like, kept, invariant), full(1e-290))
        logarithm = log(like, scale * kept)
        store(columns, (2 * blocks + block) * WIDTH, logarithm)
        inverse = kept / like
        first = first * inverse
        value = multiply_add(weight, logarithm, value)
        slope = multiply_add(weight, first, slope)
        curve = multiply_add(weight, second * inverse - first * first, curve)
    # Lewis (2001): condition on a site's being variable. Without +ASC nothing is unseen.
    seen = max(1.0 - total(unseen), 1e-15)
    pull = total(unseen_slope) / seen
    return (
        total(value) - workspace.sites * math.log(seen),
        total(slope) + workspace.sites * pull,
        total(curve) + workspace.sites * (total(unseen_curve) / seen + pull * pull),
    )


@kernel(inline=True)
def _junction(workspace: Workspace, states: int, out: int, x: int, y: int, z: int) -> None:
    pool, matrices, model = workspace.pool, workspace.matrices, workspace.model
    tips, rates, blocks = workspace.tips, workspace.rates, workspace.blocks
    out = _place(out, tips, states, rates, blocks)[0]
    x, x_step, x_rate = _place(x, tips, states, rates, blocks)
    y, y_step, y_rate = _place(y, tips, states, rates, blocks)
    z, z_step, z_rate = _place(z, tips, states, rates, blocks)
    third = 2 * rates * states * states
    for _ in range(blocks):
        like = full(0.0)
        for rate in range(rates):
            for state in range(0, states, 4):
                row, shares = (rate * states + state) * states, rates * states + state
                a, b, c, d = _four_rows(pool, x + WIDTH + rate * x_rate, matrices, row, states)
                e, f, g, h = _four_rows(pool, y + WIDTH + rate * y_rate, matrices, row, states)
                a, b = a * e * spread(model, shares), b * f * spread(model, shares + 1)
                c, d = c * g * spread(model, shares + 2), d * h * spread(model, shares + 3)
                row += third
                e, f, g, h = _four_rows(pool, z + WIDTH + rate * z_rate, matrices, row, states)
                like = like + (multiply_add(a, e, b * f) + multiply_add(c, g, d * h))
        store(pool, out, load(pool, x) + load(pool, y) + load(pool, z))
        store(pool, out + WIDTH, like)
        out, x, y, z = out + 2 * WIDTH, x + x_step, y + y_step, z + z_step


@kernel
def junction(workspace: Workspace, out: int, x: int, y: int, z: int) -> float:
    """The log-likelihood where x and y meet through matrix 0, and z joins through matrix 2."""
    if workspace.states == 4:
        _junction(workspace, 4, out, x, y, z)
    else:
        _junction(workspace, 20, out, x, y, z)
    workspace.matrices[MATRICES * workspace.rates * workspace.states**2] = 1.0
    return tally(workspace, out, 1)[0]


@kernel
def newton(
    workspace: Workspace, x: int, y: int, length: float, precision: float
) -> tuple[float, float, float]:
    """Fit the branch between two slots until the predicted gain is below `precision`.

    Returns its length, the log-likelihood and the gain. An infinite precision only evaluates.
    """
    model, matrices, rows = workspace.model, workspace.matrices, workspace.rates * workspace.states
    table, coefficients = 2 * workspace.tips - 2, MATRICES * rows * workspace.states
    combine(workspace, table, x, BASIS, y, BASIS)
    low, high = 0.5 * SHORTEST, 2.0 * LONGEST
    best_length, best, start = length, -math.inf, 0.0
    for attempt in range(30):
        for row in range(rows):
            term = model[rows + workspace.states] * math.exp(model[row] * length)
            matrices[coefficients + 3 * row] = term
            matrices[coefficients + 3 * row + 1] = term * model[row]
            matrices[coefficients + 3 * row + 2] = term * model[row] * model[row]
        value, slope, curve = tally(workspace, table, rows)
        if attempt == 0:
            start = value
        if value > best:
            best_length, best = length, value
        if length > best_length or (length == best_length and slope <= 0.0):
            high = length
        else:
            low = length
        # Near zero the curve is a log(t) - b t, for which a plain Newton step is far too short.
        step = -slope / curve if curve < 0.0 else 9.0 * math.copysign(length, slope)
        if step < 0.9 * length:
            trial = length / (1.0 - step / length)
        else:
            trial = max(length + step, 10.0 * length)
        trial = min(max(trial, SHORTEST), LONGEST)
        if not low <= trial <= high or length != best_length:
            trial = math.sqrt(max(low, SHORTEST) * min(high, LONGEST))
        gain = 0.5 * abs(slope * (trial - length))
        if curve >= 0.0 and slope > 0.0:  # the gain may lie far off
            gain = slope * (min(high, 1.0 + length) - length)
            trial = max(trial, min(1e-4, 0.5 * high))
        if not gain > precision:
            if attempt or length < _SATURATED or precision == math.inf:
                break
            low, high, trial = 0.5 * SHORTEST, 2.0 * LONGEST, 1.0
        length = trial
    return best_length, best, best - start
