"""The exact log-likelihood of one partition with its gradient, in one sweep of the tree.

Each block of eight patterns goes through the whole tree before the next, so the memory does not
grow with the sites. The gradient comes from a second pass back down (reverse-mode differentiation),
at about three times the cost of the value, however many parameters there are.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.lanes import (
    Lanes,
    any_below,
    has_bit,
    larger,
    log,
    multiply_add,
    store,
    total,
    where_below,
)
from pilus.phylo.data.topology import side, walk
from pilus.phylo.likelihood.dense import LEAST_LIKELIHOOD, SMALL, four_rows, rescale
from pilus.phylo.likelihood.workspace import LONGEST, SHORTEST, WIDTH, full, load, spread

VALUE, RATES_ONLY, EVERYTHING = range(3)
"""How much of the gradient is wanted."""
_LEFT, _RIGHT, _RIGHT_TURNED, _LEFT_TURNED = range(4)


class Spectrum(NamedTuple):
    """A model with its values.

    Attributes
    ----------
    values
        The eigenvalues. As a tuple they make the number of states a constant of the kernel.
    bases
        The left and the right eigenvectors, and then the right and the left ones transposed.
    rates, shares
        Of the categories, with the partition's speed; and `invariant` is the share that is left.
    """

    values: tuple[float, ...]
    bases: Floats
    frequencies: Floats
    rates: Floats
    shares: Floats
    invariant: float


class Joins(NamedTuple):
    """A rooted tree, children first: each join's two children and the lengths to them.

    A child is a tip, or the number of tips plus that of an earlier join.
    """

    children: Ints
    lengths: Floats


class Sums(NamedTuple):
    """What a sweep finds, beside the log-likelihood.

    Attributes
    ----------
    logs, site_rates
        Each pattern's log-likelihood, and its mean rate given the data.
    changes
        For each category, the gradient by the rate matrix in its eigenbasis.
    shares, frequencies
        The gradients by the logarithm of each category's share, and of each frequency at the root.
    """

    logs: Floats
    site_rates: Floats
    changes: Floats
    shares: Floats
    frequencies: Floats


@kernel
def joins_of(links: Array, lengths: Floats, present: Flags) -> Joins:
    """The joins among the tips that are present. A lone tip is joined to an absent one."""
    order, parents = walk(links, links[0, 0], 0, len(links))
    tips, count = len(present), 0
    children, spans = np.empty((tips, 2), np.int64), np.empty((tips, 2))
    ends, above = np.empty(len(links), np.int64), np.empty(len(links))
    for node in range(tips):
        ends[node], above[node] = node if present[node] else -1, 0.0
    for at in range(len(order) - 1, -2, -1):
        node, a, b, length = 0, 0, order[0], 0.0
        if at >= 0:
            node = a = b = order[at]
            k = side(links, node, parents[node])
            length = min(max(lengths[node, k], SHORTEST), LONGEST)
            if node >= tips:
                a, b = links[node, (k + 1) % 3], links[node, (k + 2) % 3]
        if a != b and ends[a] >= 0 and ends[b] >= 0:
            children[count, 0], children[count, 1] = ends[a], ends[b]
            spans[count, 0], spans[count, 1] = above[a], above[b]
            ends[node], above[node] = tips + count, length
            count += 1
        else:
            known = a if ends[a] >= 0 else b
            ends[node], above[node] = ends[known], above[known] + length
    if not count:
        children[0, 0], children[0, 1], count = max(ends[0], 0), int(ends[0] == 0), 1
        spans[0, 0] = spans[0, 1] = 0.0
    return Joins(children[:count], spans[:count])


@kernel
def decays_of(joins: Joins, model: Spectrum, wanted: int) -> tuple[Floats, Floats]:
    """For each branch and rate, exp(eigenvalue * time) - 1, and the matrix of its divided
    differences, through which a change of the rate matrix reaches the transition matrix."""
    states, values = len(model.values), model.values
    times = np.empty(joins.lengths.size * len(model.rates))
    for k in range(len(times)):
        branch, rate = k // len(model.rates), k % len(model.rates)
        times[k] = joins.lengths[branch // 2, branch % 2] * model.rates[rate]
    decays = np.empty(len(times) * states)
    slopes = np.empty(len(decays) * (states if wanted == EVERYTHING else wanted))
    for k in range(len(times)):
        at = k * states
        for i in range(states):
            decays[at + i] = math.expm1(values[i] * times[k])
            if wanted == RATES_ONLY:
                slopes[at + i] = times[k] * (1.0 + decays[at + i])
        for i in range(states if wanted == EVERYTHING else 0):
            for j in range(states):
                a, b, gap = decays[at + i], decays[at + j], values[i] - values[j]
                close = abs(gap) < 1e-7
                slope = times[k] * (1.0 + 0.5 * (a + b)) if close else (a - b) / gap
                slopes[(at + i) * states + j] = slope
    return decays, slopes


@kernel(inline=True, allocates=False)
def _carry(
    pool: Floats, places: tuple[int, int, int], model: Spectrum, bases: tuple[int, int],
    decays: Floats, at: int,
) -> None:  # fmt: skip
    """Carry the rows at the first place along a branch to the third, by way of the eigenbasis.

    Their projection is left at the second place. The start of the pool is scratch.
    """
    states, (source, projected, out) = len(model.values), places
    for state in range(0, states, 4):
        rows = four_rows(pool, source, model.bases, (bases[0] * states + state) * states, states)
        for k in range(4):
            store(pool, projected + (state + k) * WIDTH, rows[k])
            store(pool, (state + k) * WIDTH, rows[k] * spread(decays, at + state + k))
    for state in range(0, states, 4):
        rows = four_rows(pool, 0, model.bases, (bases[1] * states + state) * states, states)
        for k in range(4):
            row = (state + k) * WIDTH
            store(pool, out + row, load(pool, source + row) + rows[k])


@kernel(inline=True, allocates=False)
def _layout(model: Spectrum) -> tuple[int, int, int, int]:
    """The sizes of one rate's rows and of all rates'; where the joins' slots start, and their size.

    Three sets of rows for one rate come first, as scratch. A slot has the factor that it was
    scaled by (or its exponent), its partial, and each child's projected and carried partial.
    """
    one = len(model.values) * WIDTH
    return one, one * len(model.rates), 3 * one, WIDTH + 5 * one * len(model.rates)


@kernel(inline=True, allocates=False)
def _rise(
    pool: Floats, codes: Array, block: int, joins: Joins, kept_at: tuple[Ints, Flags],
    model: Spectrum, decays: Floats,
) -> Lanes:  # fmt: skip
    """Fill the partials of one block from the tips up, and give the sum of their exponents.

    `kept_at` has each join's slot. If it also flags the tips that differ from the last block, only
    the partials above those are filled, and the change in the sum is given.
    """
    states, rates, tips = len(model.values), len(model.rates), codes.shape[1] - 1
    (one, every, first, size), scale, (slots, changed) = _layout(model), full(0.0), kept_at
    for join in range(len(slots)):
        out = first + slots[join] * size + WIDTH
        if len(changed):
            left, right = joins.children[join, 0], joins.children[join, 1]
            changed[tips + join] = changed[left] | changed[right]
            if not changed[tips + join]:
                continue
        for turn in range(2):
            child, source, stride = joins.children[join, turn], one, 0
            if len(changed) and not changed[child]:
                continue
            if child >= tips:
                source, stride = first + slots[child - tips] * size + WIDTH, one
            else:
                for state in range(states):
                    known = has_bit(codes, (block * (tips + 1) + child) * WIDTH, state, scale)
                    store(pool, one + state * WIDTH, known)
            for rate in range(rates):
                kept = out + (1 + 2 * turn) * every + rate * one
                at = ((2 * join + turn) * rates + rate) * states
                places = source + rate * stride, kept, kept + every
                _carry(pool, places, model, (_LEFT, _RIGHT), decays, at)
        most = full(0.0)
        for row in range(out, out + every, WIDTH):
            product = load(pool, row + 2 * every) * load(pool, row + 4 * every)
            store(pool, row, product)
            most = larger(most, product)
        exponent, factor = full(0.0), full(1.0)
        if any_below(most, full(SMALL)):
            exponent, factor = rescale(pool, out, out + every, most)
            scale = scale + exponent
        if len(changed) and block:
            scale = scale - load(pool, out - WIDTH)
        store(pool, out - WIDTH, exponent if len(changed) else factor)
    return scale


@kernel(inline=True, allocates=False)
def _descend(
    pool: Floats, joins: Joins, tips: int, model: Spectrum, decays: Floats, slopes: Floats,
    changes: Floats,
) -> None:  # fmt: skip
    """Hand the root's gradient down, in place of the partials, and add up the branches' parts."""
    states, rates = len(model.values), len(model.rates)
    one, every, first, size = _layout(model)
    for join in range(len(joins.children) - 1, -1, -1):
        own = first + join * size + WIDTH
        factor = load(pool, own - WIDTH)
        for turn in range(2):
            child = joins.children[join, turn]
            for rate in range(rates):
                rows, at = own + rate * one, ((2 * join + turn) * rates + rate) * states
                for row in range(0, one, WIDTH):
                    other = load(pool, rows + (4 - 2 * turn) * every + row)
                    store(pool, one + row, load(pool, rows + row) * factor * other)
                out = first + (child - tips) * size + WIDTH + rate * one if child >= tips else one
                _carry(pool, (one, 2 * one, out), model, (_RIGHT_TURNED, _LEFT_TURNED), decays, at)
                below = rows + (1 + 2 * turn) * every
                for i in range(states):
                    above = load(pool, 2 * one + i * WIDTH)
                    cell = (rate * states + i) * states * WIDTH
                    if len(slopes) == len(decays):
                        term = above * spread(slopes, at + i) * load(pool, below + i * WIDTH)
                        store(changes, cell + i * WIDTH, load(changes, cell + i * WIDTH) + term)
                        continue
                    for j in range(states - 1):
                        term = spread(slopes, (at + i) * states + j) * load(pool, below + j * WIDTH)
                        so_far = load(changes, cell + j * WIDTH)
                        store(changes, cell + j * WIDTH, multiply_add(above, term, so_far))


@kernel
def sweep(
    codes: Array, weights: Floats, joins: Joins, model: Spectrum, along: tuple[Floats, Floats],
    sums: Sums, alike: bool,
) -> float:  # fmt: skip
    """The log-likelihood, with as much of the gradient as `along`, from `decays_of`, was made for.

    `codes` are (blocks, tips + 1, WIDTH), with the shared states last. If each block is `alike` to
    the last in most tips, the value is found by refilling only the partials above the others.
    """
    states, rates, tips = len(model.values), len(model.rates), codes.shape[1] - 1
    (one, _, first, size), (decays, slopes) = _layout(model), along
    wanted = len(slopes) > 0
    changed = np.empty(2 * tips if alike and not wanted else 0, np.bool_)
    slots, depth = np.empty(len(joins.children), np.int64), 0
    for join in range(len(slots)):  # for the value alone, a join takes its children's place
        depth += 1 - (joins.children[join, 0] >= tips) - (joins.children[join, 1] >= tips)
        slots[join] = join if wanted or alike else depth - 1
    spare = np.empty(first + len(slots) * size + WIDTH)
    pool = spare[-(np.int64(spare.ctypes.data) // 8) % WIDTH :]
    changes = np.empty(rates * states * states * WIDTH)
    changes[:] = 0.0
    root, zero, value = first + slots[-1] * size + WIDTH, full(0.0), 0.0
    scale = zero
    for block in range(len(codes)):
        for tip in range(len(changed) // 2):
            differs = block == 0
            for lane in range(WIDTH):
                differs |= codes[block, tip, lane] != codes[max(block - 1, 0), tip, lane]
            changed[tip] = differs
        scale = scale if len(changed) else zero
        scale = scale + _rise(pool, codes, block, joins, (slots, changed), model, decays)
        weight, shared = load(weights, block * WIDTH), (block * (tips + 1) + tips) * WIDTH
        varying = speed = constant = zero
        for state in range(states):
            frequency = spread(model.frequencies, state)
            constant = constant + frequency * has_bit(codes, shared, state, zero)
            for rate in range(rates):
                term = (
                    frequency
                    * spread(model.shares, rate)
                    * load(pool, root + rate * one + state * WIDTH)
                )
                varying, speed = varying + term, speed + term * spread(model.rates, rate)
        constant = constant * full(model.invariant)
        kept = where_below(zero, constant, where_below(scale, zero, zero, full(1.0)), full(1.0))
        like = larger(multiply_add(varying, kept, constant), full(LEAST_LIKELIHOOD))
        logarithm = log(like, scale * kept)
        store(sums.logs, block * WIDTH, logarithm)
        store(sums.site_rates, block * WIDTH, speed * kept / like)
        value += total(weight * logarithm)
        for state in range(states if wanted else 0):
            seed = weight / like * spread(model.frequencies, state)
            unchanging = seed * has_bit(codes, shared, state, zero)
            sums.frequencies[state] += model.invariant * total(unchanging)
            for rate in range(rates):
                row, own = (
                    root + rate * one + state * WIDTH,
                    seed * kept * spread(model.shares, rate),
                )
                part = total(own * load(pool, row))
                sums.frequencies[state] += part
                sums.shares[rate] += part
                store(pool, row, own)
        if wanted:
            _descend(pool, joins, tips, model, decays, slopes, changes)
    for cell in range(rates * states * states if wanted else 0):
        sums.changes[cell] += total(load(changes, cell * WIDTH))
    return value
