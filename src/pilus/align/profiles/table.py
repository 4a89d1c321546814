"""The probability that two profiles' columns are aligned, within a band.

The model is that of `pairs.pairhmm`, with weights that differ from column to column, since a gap is
cheap where some rows have one already. Between two pairs of columns, a's are skipped before b's.
The backward pass is the adjoint of the forward one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.align.pairs.anchors import Band
from pilus.align.pairs.library import Library
from pilus.align.pairs.pairhmm import FLOOR, RESCALE_ROWS
from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel

CUTOFF = 0.01

# The weights of a column. START and END are of the overhangs if it is the first or last that is
# paired, and OPENNESS is the factor on a new gap after it. The rest lead into the next column: from
# a pair to a pair, to a gap that some rows have, or to a new gap; on in a gap; and out of one.
(START, END, OPENNESS, STAY, OWN_OPEN, SHORT_OPEN, LONG_OPEN, SHORT_MORE, LONG_MORE,
 SHORT_CLOSE, LONG_CLOSE, WEIGHTS) = range(12)  # fmt: skip
_READY, _SHORT, _LONG, _STATES = range(4)


class Tables(NamedTuple):
    """Two profiles, a down the rows and b across.

    Attributes
    ----------
    shares
        (columns of a, letters): of each letter.
    odds
        (letters, columns of b): of pairing each letter with each column.
    down, across
        (columns, WEIGHTS) of a and of b.
    """

    shares: Array
    odds: Array
    down: Floats
    across: Floats


class _Forward(NamedTuple):
    odds: Array
    matched: Floats
    scales: Floats


@kernel
def column_posteriors(tables: Tables, band: Band) -> tuple[Library, float]:
    """The probabilities above CUTOFF, with b's columns numbered after a's; and the log of Z."""
    cells = band.starts[len(band.lows)]
    kept = _Forward(np.zeros(cells, np.float32), np.empty(cells), np.empty(len(band.lows)))
    for i in range(len(band.lows)):
        low, row = np.uint64(band.lows[i]), np.uint64(band.starts[i])
        for letter in range(len(tables.odds)):
            share = tables.shares[i, letter]
            for k in range(np.uint64(band.highs[i] - band.lows[i] if share else 0)):
                kept.odds[row + k] += share * tables.odds[letter, low + k]
    total, log_scale = _forward(tables, band, kept)
    return _backward(tables, band, kept, total), np.log(total) - log_scale


@kernel(fastmath={"contract"})
def _forward(tables: Tables, band: Band, kept: _Forward) -> tuple[float, float]:
    (_, _, down, across), (lows, highs, starts), (odds, matched, scales) = tables, band, kept
    state = np.zeros((len(across), _STATES))
    unit, total, log_scale = 1.0, 0.0, 0.0
    for i in range(len(lows)):
        low, high = lows[i], highs[i]
        if i % RESCALE_ROWS == 0:
            mass = unit * down[i, START] + total
            for column in range(max(low - 1, 0), high):
                mass += state[column, _READY] + state[column, _LONG]
            scales[i] = scale = 1 / mass
            for column in range(max(low - 1, 0), high):
                for k in range(_STATES):
                    state[column, k] *= scale
            unit, total, log_scale = unit * scale, total * scale, log_scale + np.log(scale)
        start, openness, stay = unit * down[i, START], down[i, OPENNESS], down[i, STAY]
        own_open, short_open, long_open = down[i, OWN_OPEN], down[i, SHORT_OPEN], down[i, LONG_OPEN]
        short_more, long_more = down[i, SHORT_MORE], down[i, LONG_MORE]
        short_close, long_close = down[i, SHORT_CLOSE], down[i, LONG_CLOSE]
        diagonal = short_b = long_b = ended = 0.0
        if low:
            diagonal, state[low - 1, _READY] = state[low - 1, _READY], 0.0
        for step in range(np.uint64(high - low)):
            j, cell = np.uint64(low) + step, np.uint64(starts[i]) + step
            matched[cell] = pair = odds[cell] * (diagonal + (start * across[j, START] + FLOOR))
            ended += pair * across[j, END]
            diagonal, short_a, long_a = state[j, _READY], state[j, _SHORT], state[j, _LONG]
            ready, opened = (
                pair * stay + short_a * short_close + long_a * long_close,
                across[j, OPENNESS],
            )
            state[j, _SHORT] = short_a * short_more + pair * (own_open + opened * short_open)
            state[j, _LONG] = long_a * long_more + pair * (opened * long_open)
            state[j, _READY] = (
                ready * across[j, STAY]
                + short_b * across[j, SHORT_CLOSE]
                + long_b * across[j, LONG_CLOSE]
            )
            opening = across[j, OWN_OPEN] + openness * across[j, SHORT_OPEN]
            short_b = ready * opening + short_b * across[j, SHORT_MORE]
            long_b = ready * (openness * across[j, LONG_OPEN]) + long_b * across[j, LONG_MORE]
        total += ended * down[i, END]
    return total, log_scale


@kernel(fastmath={"contract"})
def _backward(tables: Tables, band: Band, kept: _Forward, total: float) -> Library:
    (_, _, down, across), (lows, highs, starts), (odds, matched, scales) = tables, band, kept
    n, m = len(down), len(across)
    back, unit = np.zeros((m, _STATES)), 1 / total
    # The entries are found last first, so they fill the arrays from the end.
    room = free = min(starts[n], int(min(n, m) / CUTOFF))
    partners, chances = np.empty(room, np.int32), np.empty(room, np.float32)
    firsts = np.empty(n + m + 1, np.int64)
    for i in range(n, n + m + 1):
        firsts[i] = room
    for i in range(n - 1, -1, -1):
        low, high = lows[i], highs[i]
        end, openness, stay = unit * down[i, END], down[i, OPENNESS], down[i, STAY]
        own_open, short_open, long_open = down[i, OWN_OPEN], down[i, SHORT_OPEN], down[i, LONG_OPEN]
        short_more, long_more = down[i, SHORT_MORE], down[i, LONG_MORE]
        short_close, long_close = down[i, SHORT_CLOSE], down[i, LONG_CLOSE]
        diagonal = short_b = long_b = 0.0
        for step in range(np.uint64(high - low)):
            j, cell = np.uint64(high - 1) - step, np.uint64(starts[i + 1] - 1) - step
            after, short_a, long_a = back[j, _READY], back[j, _SHORT], back[j, _LONG]
            ready = (
                after * across[j, STAY]
                + short_b * (across[j, OWN_OPEN] + openness * across[j, SHORT_OPEN])
                + long_b * (openness * across[j, LONG_OPEN])
            )
            opened = across[j, OPENNESS] * (short_a * short_open + long_a * long_open)
            pair = ready * stay + short_a * own_open + opened + (end * across[j, END] + FLOOR)
            back[j, _READY], diagonal = diagonal, pair * odds[cell]
            back[j, _SHORT] = short_a * short_more + ready * short_close
            back[j, _LONG] = long_a * long_more + ready * long_close
            short_b = after * across[j, SHORT_CLOSE] + short_b * across[j, SHORT_MORE]
            long_b = after * across[j, LONG_CLOSE] + long_b * across[j, LONG_MORE]
            chance = pair * matched[cell]
            if chance > CUTOFF and free:
                free -= 1
                partners[free], chances[free] = n + np.int64(j), min(chance, 1.0)
        firsts[i] = free
        if low:
            back[low - 1, _READY] = diagonal
        if i % RESCALE_ROWS == 0:
            unit *= scales[i]
            for column in range(max(low - 1, 0), high):
                for k in range(_STATES):
                    back[column, k] *= scales[i]
    return Library(firsts, partners, chances)
