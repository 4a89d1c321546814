"""The probability that two residues are aligned, averaged over an ensemble of pair models.

Each vector lane runs one model: a partition function over all alignments of two sequences, with
short and long affine gaps, and with overhangs at either end. The backward pass is the adjoint of
the forward one, statement by statement.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.align.pairs.anchors import Band
from pilus.numerics import lanes
from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel
from pilus.numerics.lanes import Lanes, total

LANES = 4
"""The models that are worked on side by side."""

_load, _, spread = lanes.makers(LANES, fused=True)

RESCALE_ROWS = 16
# Keeps every cell a normal number, and with that the backward values finite.
FLOOR = 1e-270
STORED_CELLS = 2**21
"""Past this many cells the forward values are kept for a block of rows, and computed twice."""


@kernel(inline=True, allocates=False)
def load(array: Floats, cell: int) -> Lanes:
    return _load(array, LANES * np.int64(cell))


@kernel(inline=True, allocates=False)
def store(array: Floats, cell: int, value: Lanes) -> None:
    lanes.store(array, LANES * np.int64(cell), value)


class Ensemble(NamedTuple):
    """The weights of the models, with the model as the last axis.

    Attributes
    ----------
    match
        (letters, letters, models): of aligning two letters.
    gaps
        (4, models): of a short gap's first and further residues, then of a long gap's.
    ends
        (longest sequence, models): of leaving that many residues unaligned at an end.
    """

    match: Floats
    gaps: Floats
    ends: Floats


class Residues(NamedTuple):
    """A sequence's letters, and the factor by which each weighs a gap that opens after it."""

    codes: Array
    openness: Floats


class _Pair(NamedTuple):
    """Two sequences and their models; with room for a block's forward values, and all scales."""

    x: Residues
    y: Residues
    ensemble: Ensemble
    band: Band
    matched: Floats
    scales: Floats


# For each column a state holds the sum of all states and the two gaps in y, and after the last
# column the scale and the sum Z.
_ALL, _SHORT, _LONG, _CELLS = range(4)
_SCALE, _SUM = range(2)


def new_scratch(longest: int) -> Floats:
    """Room for the forward values of any pair of sequences up to a length."""
    cells = max(min(longest * longest, STORED_CELLS), longest)
    room = np.empty((cells + 2) * LANES)
    return room[-room.ctypes.data % 64 // 8 :][: cells * LANES]


@kernel
def posteriors(
    x: Residues, y: Residues, ensemble: Ensemble, band: Band, cutoff: float, scratch: Floats
) -> tuple[Array, Array, Array]:
    """Positions in x, positions in y and probabilities above `cutoff`, last pair first."""
    n, m = len(x.codes), len(y.codes)
    edges, blocks = np.zeros(n + 1, np.int64), 1
    for i in range(n):
        blocks += band.starts[i + 1] - band.starts[edges[blocks - 1]] > len(scratch) // LANES
        edges[blocks] = i + 1
    size = (_CELLS * m + 2) * LANES
    state, saved = np.zeros(size), np.empty((blocks - 1, size))
    pair = _Pair(x, y, ensemble, band, scratch, np.empty((n // RESCALE_ROWS + 1) * LANES))
    store(state, _CELLS * m + _SCALE, spread(1.0))
    for turn in range(blocks):
        for k in range(_CELLS * m + 2 if turn < blocks - 1 else 0):
            store(saved[turn], k, load(state, k))
        _forward(pair, (edges[turn], edges[turn + 1]), state)
    back = np.zeros(size)
    store(back, _CELLS * m + _SCALE, spread(1.0 / LANES) / load(state, _CELLS * m + _SUM))
    room = int(min(n, m) / cutoff) + m + 1
    found = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    count = np.int64(0)
    for turn in range(blocks - 1, -1, -1):
        rows = edges[turn], edges[turn + 1]
        if turn < blocks - 1:
            _forward(pair, rows, saved[turn])
        count = _backward(pair, rows, back, cutoff, found, count)
    return found[0][:count], found[1][:count], found[2][:count]


@kernel
def _forward(both: _Pair, rows: tuple[int, int], state: Floats) -> None:
    (x, open_x), (y, open_y), (match, gaps, ends), (lows, highs, starts), matched, scales = both
    n, m, letters = len(x), len(y), match.shape[1]
    open_short, more_short = load(gaps, 0), load(gaps, 1)
    open_long, more_long = load(gaps, 2), load(gaps, 3)
    zero, floor = spread(0.0), spread(FLOOR)
    for i in range(rows[0], rows[1]):
        low, high = lows[i], highs[i]
        if i % RESCALE_ROWS == 0:
            mass = load(state, _CELLS * m + _SCALE) * load(ends, i) + load(state, _CELLS * m + _SUM)
            for j in range(max(low - 1, 0), high):
                mass = mass + load(state, _CELLS * j + _ALL)
            scale = spread(1.0) / mass
            store(scales, i // RESCALE_ROWS, scale)
            _rescale(state, _CELLS * max(low - 1, 0), _CELLS * high, scale)
            _rescale(state, _CELLS * m, _CELLS * m + 2, scale)
        start, opening = load(state, _CELLS * m + _SCALE) * load(ends, i), open_x[i]
        odds, row = x[i] * letters, starts[i] - starts[rows[0]] - low
        diagonal = short_x = long_x = ended = zero
        if low:
            diagonal = load(state, _CELLS * (low - 1) + _ALL)
            store(state, _CELLS * (low - 1) + _ALL, zero)
        for j in range(max(low, 0), high):
            pair = load(match, odds + y[j]) * (diagonal + (start * load(ends, j) + floor))
            store(matched, row + j, pair)
            ended = pair * load(ends, m - 1 - j) + ended
            diagonal = load(state, _CELLS * j + _ALL)
            short_y, long_y = load(state, _CELLS * j + _SHORT), load(state, _CELLS * j + _LONG)
            gapped, opened = short_y + long_y, pair * spread(opening * open_y[j])
            store(state, _CELLS * j + _ALL, (pair + gapped) + (short_x + long_x))
            store(state, _CELLS * j + _SHORT, short_y * more_short + opened * open_short)
            store(state, _CELLS * j + _LONG, long_y * more_long + opened * open_long)
            # Only a long gap may follow a gap in the other sequence: an unalignable stretch.
            short_x = short_x * more_short + opened * open_short
            long_x = long_x * more_long + (opened + gapped) * open_long
        store(
            state, _CELLS * m + _SUM, load(state, _CELLS * m + _SUM) + ended * load(ends, n - 1 - i)
        )


@kernel
def _backward(
    both: _Pair, rows: tuple[int, int], back: Floats,
    cutoff: float, found: tuple[Array, Array, Array], count: np.int64,
) -> np.int64:  # fmt: skip
    (x, open_x), (y, open_y), (match, gaps, ends), (lows, highs, starts), matched, scales = both
    n, m, letters = len(x), len(y), match.shape[1]
    open_short, more_short = load(gaps, 0), load(gaps, 1)
    open_long, more_long = load(gaps, 2), load(gaps, 3)
    zero, floor = spread(0.0), spread(FLOOR)
    in_x, in_y, chances = found
    for i in range(rows[1] - 1, rows[0] - 1, -1):
        low, high = lows[i], highs[i]
        end, opening = load(back, _CELLS * m + _SCALE) * load(ends, n - 1 - i), open_x[i]
        odds, row = x[i] * letters, starts[i] - starts[rows[0]] - low
        diagonal = short_x = long_x = zero
        for done in range(m - high, m - low):
            j = m - 1 - done
            after = load(back, _CELLS * j + _ALL)
            store(back, _CELLS * j + _ALL, diagonal)
            short_y, long_y = load(back, _CELLS * j + _SHORT), load(back, _CELLS * j + _LONG)
            opened = (short_x + short_y) * open_short + (long_x + long_y) * open_long
            pair = opened * spread(opening * open_y[j]) + (end * load(ends, done) + floor) + after
            gapped = long_x * open_long + after
            store(back, _CELLS * j + _SHORT, short_y * more_short + gapped)
            store(back, _CELLS * j + _LONG, long_y * more_long + gapped)
            short_x, long_x = short_x * more_short + after, long_x * more_long + after
            diagonal = pair * load(match, odds + y[j])
            chance = total(pair * load(matched, row + j))
            if chance > cutoff and count < len(chances):
                in_x[count], in_y[count], chances[count] = i, j, min(chance, 1.0)
                count += 1
        if low:
            store(back, _CELLS * (low - 1) + _ALL, diagonal)
        if i % RESCALE_ROWS == 0:
            scale = load(scales, i // RESCALE_ROWS)
            _rescale(back, _CELLS * max(low - 1, 0), _CELLS * high, scale)
            _rescale(back, _CELLS * m, _CELLS * m + _SUM, scale)
    return count


@kernel(inline=True, allocates=False)
def _rescale(state: Floats, first: int, end: int, scale: Lanes) -> None:
    for k in range(first, end):
        store(state, k, load(state, k) * scale)
