"""Felsenstein's partial likelihoods of one partition, eight site patterns at a time.

A slot is a run of blocks of eight patterns. A block has one row of binary exponents, which guard
against underflow, then a row for each rate and state. A tip's slot has a single rate.
"""

from __future__ import annotations

import math

from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.numerics.lanes import (
    Lanes,
    any_below,
    larger,
    log,
    magnitude,
    multiply_add,
    store,
    total,
    where_below,
)
from pilus.phylo.likelihood.workspace import (
    CONSTANT,
    LOG_LIKELIHOOD,
    TABLE,
    WIDTH,
    Part,
    Workspace,
    full,
    load,
    spread,
)

MATRICES = 4
BASIS = 3
"""Matrices 0 to 2 are for transition probabilities, and this one holds the eigenvectors."""
SMALL = 2.0**-128
LEAST_LIKELIHOOD = 1e-290


@kernel(inline=True, allocates=False)
def _place(part: Part, tips: int, states: int, slot: int) -> tuple[int, int, int]:
    """Where a slot starts, and its strides from block to block and from rate to rate."""
    narrow, wide = (states + 1) * WIDTH, (part.rates * states + 1) * WIDTH
    if slot < tips:
        return part.pool + slot * part.blocks * narrow, narrow, 0
    return part.pool + (tips * narrow + (slot - tips) * wide) * part.blocks, wide, states * WIDTH


@kernel(inline=True, allocates=False)
def _coefficients(part: Part) -> int:
    return part.matrices + MATRICES * part.rates * part.states * part.states


@kernel(allocates=False)
def fill_tips(pool: Floats, part: Part, codes: Array) -> None:
    """Fill the tips' slots from their bit sets, which are (tips, columns)."""
    at = part.pool
    for tip in range(len(codes)):
        for column in range(part.column, part.column + part.blocks * WIDTH, WIDTH):
            store(pool, at, full(0.0))
            for state in range(part.states):
                for lane in range(WIDTH):
                    pool[at + (state + 1) * WIDTH + lane] = codes[tip, column + lane] >> state & 1
            at += (part.states + 1) * WIDTH


@kernel(allocates=False)
def copy_slot(pool: Floats, part: Part, tips: int, out: int, x: int) -> None:
    """Copy an inner slot."""
    out, step, _ = _place(part, tips, part.states, out)
    x = _place(part, tips, part.states, x)[0]
    for at in range(0, part.blocks * step, WIDTH):
        store(pool, out + at, load(pool, x + at))


@kernel(allocates=False)
def transition(model: Floats, matrices: Floats, part: Part, matrix: int, length: float) -> None:
    """Fill a set of matrices with the transition probabilities along a branch."""
    states, rates, changes = part.states, part.rates, _coefficients(part)
    size, terms = states * states, part.model + 3 * rates * states
    for rate in range(rates):
        # The last eigenvalue is 0. With expm1, a short branch loses no digits.
        for k in range(states - 1):
            matrices[changes + k] = math.expm1(model[part.model + rate * states + k] * length)
        out = part.matrices + (matrix * rates + rate) * size
        for cell in range(0, size, WIDTH):
            sums = full(0.0)
            for k in range(states - 1):
                term = load(model, terms + k * size + cell)
                sums = multiply_add(spread(matrices, changes + k), term, sums)
            store(matrices, out + cell, sums)
        for state in range(states):
            matrices[out + state * (states + 1)] += 1.0


@kernel(inline=True, allocates=False)
def four_rows(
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


@kernel(inline=True, allocates=False)
def rescale(pool: Floats, start: int, end: int, most: Lanes) -> tuple[Lanes, Lanes]:
    """Bring the rows of the lanes whose largest is SMALL near 1. Gives exponents and factors."""
    exponent, inverse = magnitude(larger(most, full(LEAST_LIKELIHOOD)))
    inverse = where_below(most, full(SMALL), inverse, full(1.0))
    for row in range(start, end, WIDTH):
        store(pool, row, load(pool, row) * inverse)
    return where_below(most, full(SMALL), exponent, full(0.0)), inverse


@kernel(inline=True, allocates=False)
def _combine(
    pool: Floats, matrices: Floats, part: Part, tips: int, states: int,
    slots: tuple[int, int, int], sets: tuple[int, int],
) -> None:  # fmt: skip
    rates, size = part.rates, part.rates * states * states
    out, out_step, _ = _place(part, tips, states, slots[0])
    x, x_step, x_rate = _place(part, tips, states, slots[1])
    y, y_step, y_rate = _place(part, tips, states, slots[2])
    x_set, y_set = part.matrices + sets[0] * size, part.matrices + sets[1] * size
    for _ in range(part.blocks):
        most, at = full(0.0), out + WIDTH
        for rate in range(rates):
            for state in range(0, states, 4):
                row = (rate * states + state) * states
                a, b, c, d = four_rows(
                    pool, x + WIDTH + rate * x_rate, matrices, x_set + row, states
                )
                e, f, g, h = four_rows(
                    pool, y + WIDTH + rate * y_rate, matrices, y_set + row, states
                )
                a, b, c, d = a * e, b * f, c * g, d * h
                store(pool, at, a)
                store(pool, at + WIDTH, b)
                store(pool, at + 2 * WIDTH, c)
                store(pool, at + 3 * WIDTH, d)
                most = larger(most, larger(larger(a, b), larger(c, d)))
                at += 4 * WIDTH
        scale = load(pool, x) + load(pool, y)
        if any_below(most, full(SMALL)):
            scale = scale + rescale(pool, out + WIDTH, at, most)[0]
        store(pool, out, scale)
        out, x, y = out + out_step, x + x_step, y + y_step


@kernel(allocates=False)
def combine(
    pool: Floats, matrices: Floats, part: Part, tips: int, slots: tuple[int, int, int],
    sets: tuple[int, int],
) -> None:  # fmt: skip
    """Fill the first slot with the product of two more, each carried through a set of matrices."""
    if part.states == 4:  # as a constant, it lets LLVM unroll the loops over states
        _combine(pool, matrices, part, tips, 4, slots, sets)
    else:
        _combine(pool, matrices, part, tips, 20, slots, sets)


@kernel(allocates=False)
def _tally(
    pool: Floats, columns: Floats, matrices: Floats, part: Part, tips: int, rows: int
) -> tuple[float, float, float]:
    """The log-likelihood and its two derivatives, from the rows of the table.

    Each row has three coefficients: for a pattern's likelihood, and for its derivatives.
    """
    at = _place(part, tips, part.states, 2 * tips + TABLE)[0]
    coefficients, width = _coefficients(part), columns.shape[1]
    zero, one = full(0.0), full(1.0)
    value = slope = curve = unseen = unseen_slope = unseen_curve = zero
    for block in range(part.blocks):
        like = first = second = zero
        for row in range(rows):
            x = load(pool, at + (row + 1) * WIDTH)
            like = multiply_add(spread(matrices, coefficients + 3 * row), x, like)
            first = multiply_add(spread(matrices, coefficients + 3 * row + 1), x, first)
            second = multiply_add(spread(matrices, coefficients + 3 * row + 2), x, second)
        column, scale = part.column + block * WIDTH, load(pool, at)
        at += (rows + 1) * WIDTH
        # What has been scaled is below 2 ** -128, and is nothing beside a term that has not.
        unscaled = where_below(scale, zero, zero, one)
        weight, invariant = load(columns, column), load(columns, CONSTANT * width + column)
        if block >= part.observed:  # here `invariant` marks the constant patterns
            unseen = multiply_add(invariant * unscaled, like, unseen)
            unseen_slope = multiply_add(invariant * unscaled, first, unseen_slope)
            unseen_curve = multiply_add(invariant * unscaled, second, unseen_curve)
            continue
        kept = where_below(zero, invariant, unscaled, one)
        like = larger(multiply_add(like, kept, invariant), full(LEAST_LIKELIHOOD))
        logarithm = log(like, scale * kept)
        store(columns, LOG_LIKELIHOOD * width + column, logarithm)
        inverse = kept / like
        first = first * inverse
        value = multiply_add(weight, logarithm, value)
        slope = multiply_add(weight, first, slope)
        curve = multiply_add(weight, second * inverse - first * first, curve)
    if part.observed == part.blocks:
        return total(value), total(slope), total(curve)
    # Lewis (2001): condition on a site's being variable.
    seen = max(1.0 - total(unseen), 1e-15)
    pull, shift = total(unseen_slope) / seen, math.log(seen)
    for column in range(part.column, part.column + part.observed * WIDTH):
        columns[LOG_LIKELIHOOD, column] -= shift
    return (
        total(value) - part.sites * shift,
        total(slope) + part.sites * pull,
        total(curve) + part.sites * (total(unseen_curve) / seen + pull * pull),
    )


@kernel(inline=True, allocates=False)
def tally(workspace: Workspace, part: Part, length: float) -> tuple[float, float, float]:
    """The log-likelihood and its derivatives at a length, from a table in the eigenbasis."""
    model, matrices, rows = workspace.model, workspace.matrices, part.rates * part.states
    for row in range(rows):
        at, speed = _coefficients(part) + 3 * row, model[part.model + row]
        matrices[at] = term = model[part.model + 2 * rows + row] * math.exp(speed * length)
        matrices[at + 1], matrices[at + 2] = term * speed, term * speed * speed
    return _tally(workspace.pool, workspace.columns, matrices, part, workspace.tips, rows)


@kernel(inline=True, allocates=False)
def _junction(
    workspace: Workspace, part: Part, states: int, slots: tuple[int, int, int], y_set: int
) -> None:
    pool, matrices, model = workspace.pool, workspace.matrices, workspace.model
    tips, rates, size = workspace.tips, part.rates, part.rates * states * states
    out = _place(part, tips, states, 2 * tips + TABLE)[0]
    x, x_step, x_rate = _place(part, tips, states, slots[0])
    y, y_step, y_rate = _place(part, tips, states, slots[1])
    z, z_step, z_rate = _place(part, tips, states, slots[2])
    for _ in range(part.blocks):
        like = full(0.0)
        for rate in range(rates):
            for state in range(0, states, 4):
                row = part.matrices + (rate * states + state) * states
                shares = part.model + (rates + rate) * states + state
                a, b, c, d = four_rows(pool, x + WIDTH + rate * x_rate, matrices, row, states)
                at = row + y_set * size
                e, f, g, h = four_rows(pool, y + WIDTH + rate * y_rate, matrices, at, states)
                a, b = a * e * spread(model, shares), b * f * spread(model, shares + 1)
                c, d = c * g * spread(model, shares + 2), d * h * spread(model, shares + 3)
                at = row + 2 * size
                e, f, g, h = four_rows(pool, z + WIDTH + rate * z_rate, matrices, at, states)
                like = like + (multiply_add(a, e, b * f) + multiply_add(c, g, d * h))
        store(pool, out, load(pool, x) + load(pool, y) + load(pool, z))
        store(pool, out + WIDTH, like)
        out, x, y, z = out + 2 * WIDTH, x + x_step, y + y_step, z + z_step


@kernel(allocates=False)
def junction(workspace: Workspace, part: Part, slots: tuple[int, int, int], y_set: int) -> float:
    """The log-likelihood where three slots meet, through the matrices 0, `y_set` and 2."""
    if part.states == 4:
        _junction(workspace, part, 4, slots, y_set)
    else:
        _junction(workspace, part, 20, slots, y_set)
    workspace.matrices[_coefficients(part)] = 1.0
    return _tally(workspace.pool, workspace.columns, workspace.matrices, part, workspace.tips, 1)[0]
