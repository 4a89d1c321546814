"""Anchors between two sequences, and the band of cells that they leave in doubt.

An anchor is a stretch without gaps, grown from a shared word, that scores more than chance would
give. The best chain of anchors is kept, and the search is repeated between them with shorter words.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

SURE = 3.0
"""By how many nats an anchor must beat the best that chance is expected to give."""
DROP = 6.0
"""An anchor stops growing once its score has fallen this far."""
TRIM = 6
"""The residues at either end of an anchor that stay in doubt."""
COVERED, AFFORDABLE_CELLS = 0.2, 4e6
END_REACH = 300
"""How far a sequence may leave its diagonal beyond its outermost anchor."""
_REPEATS, _LOOKBACK, _LEAST_CELLS = 4, 64, 900
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_X, _Y, _LENGTH, _BEFORE, _FIELDS = range(5)


class Band(NamedTuple):
    """Row i has the cells from lows[i] up to highs[i]; neither ever falls.

    They are numbered from starts[i].
    """

    lows: Ints
    highs: Ints
    starts: Ints


@kernel
def sure_partners(x: Array, y: Array, scores: Floats) -> Ints:
    """Each residue's sure partner in y, or -1.

    A few anchors may be a repeat or a swapped domain, so they count only where the whole table
    would be costly.
    """
    partners = anchored(x, y, scores)[0]
    count = 0
    for partner in partners:
        count += partner >= 0
    if count < COVERED * min(len(x), len(y)) and len(x) * len(y) < AFFORDABLE_CELLS:
        for i in range(len(x)):
            partners[i] = -1
    return partners


@kernel
def anchored(x: Array, y: Array, scores: Floats) -> tuple[Ints, float]:
    """Each residue's sure partner in y or -1, and the nats by which the chain beats chance."""
    partners = np.empty(len(x), np.int64)
    for i in range(len(x)):
        partners[i] = -1
    pending = np.empty((len(x) // 4 + 2, 4), np.int64)
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, len(x), 0, len(y)
    depth, strength = 1, 0.0
    while depth:
        depth -= 1
        x_low, x_high = pending[depth, 0], pending[depth, 1]
        y_low, y_high = pending[depth, 2], pending[depth, 3]
        anchors, gains = _anchors(x[x_low:x_high], y[y_low:y_high], scores)
        last, score = _chain(anchors, gains)
        if strength == 0 and last >= 0:
            strength = score - np.log(len(x) * len(y))
        x_end, y_end, found = x_high - x_low, y_high - y_low, last >= 0
        while found:
            i, j, length = 0, 0, 0
            if last >= 0:
                i, j, length = anchors[last, _X], anchors[last, _Y], anchors[last, _LENGTH]
            room = min(x_end - i - length, y_end - j - length)
            if room > 2 * TRIM and (x_end - i - length) * (y_end - j - length) > _LEAST_CELLS:
                pending[depth, 0], pending[depth, 1] = x_low + i + length, x_low + x_end
                pending[depth, 2], pending[depth, 3] = y_low + j + length, y_low + y_end
                depth += 1
            if last < 0:
                break
            # Where two anchors overlap, a gap could be anywhere in a repeat.
            before, overlap = anchors[last, _BEFORE], 0
            if before >= 0:
                overlap = max(_overlap(anchors, before, last), 0)
            for k in range(overlap + TRIM, length + min(room, 0) - TRIM):
                partners[x_low + i + k] = y_low + j + k
            x_end, y_end, last = i, j, before
    return partners, strength


@kernel(inline=True, allocates=False)
def _overlap(anchors: Ints, first: int, second: int) -> int:
    ahead = min(anchors[second, _X] - anchors[first, _X], anchors[second, _Y] - anchors[first, _Y])
    return int(anchors[first, _LENGTH] - ahead)


@kernel
def _anchors(x: Array, y: Array, scores: Floats) -> tuple[Ints, Floats]:
    """The anchors, in the order of their words in x, and their scores."""
    n, m, unknown = len(x), len(y), len(scores) - 1
    places = 4
    while 1 << places < 2 * m:
        places += 1
    shift = 2 if unknown == 4 else 5
    size = (places + 2) // 2 if unknown == 4 else max(places // 4 + 1, 3)
    mask, drop = (1 << shift * size) - 1, np.uint64(64 - places)
    # Each word of y is listed under its hash by where it ends, counted from 1.
    latest, earlier = np.zeros(1 << places, np.int32), np.empty(m + 1, np.int32)
    words = np.empty(m + 1, np.int64)
    word = run = 0
    for j in range(m):
        word, run = (word << shift | y[j]) & mask, (run + 1) * (y[j] != unknown)
        if run >= size:
            slot = np.uint64(word) * _MIXER >> drop
            words[j + 1], earlier[j + 1], latest[slot] = word, latest[slot], j + 1
    anchors, gains = np.empty((n // 4 + 8, _FIELDS), np.int64), np.empty(n // 4 + 8)
    reached, hits = np.zeros(n + m + 1, np.int32), np.empty(_REPEATS + 1, np.int64)
    least, count, run = np.log(n * m) + SURE, 0, 0
    for i in range(n):
        word, run = (word << shift | x[i]) & mask, (run + 1) * (x[i] != unknown)
        end, met = latest[np.uint64(word) * _MIXER >> drop] * (run >= size), 0
        while end and met <= _REPEATS:
            hits[met] = end - 1
            met, end = met + (words[end] == word), earlier[end]
        for hit in range(met if met <= _REPEATS else 0):
            j = hits[hit]
            if reached[n + j - i] > i or count == len(gains):
                continue
            gain, right = _grown(x, y, scores, (i, j), 1, min(n - i, m - j))
            more, left = _grown(x, y, scores, (i - 1, j - 1), -1, min(i - reached[n + j - i], j))
            if gain + more > least:
                anchors[count, _X], anchors[count, _Y] = i - left, j - left
                anchors[count, _LENGTH], gains[count] = left + right, gain + more
                reached[n + j - i], count = i + right, count + 1
    return anchors[:count], gains[:count]


@kernel(inline=True, allocates=False)
def _grown(
    x: Array, y: Array, scores: Floats, start: tuple[int, int], step: int, most: int
) -> tuple[float, int]:
    """The best score along a diagonal, and its length."""
    score, best, length = 0.0, 0.0, 0
    for k in range(most):
        score += scores[x[np.uint64(start[0] + step * k)], y[np.uint64(start[1] + step * k)]]
        if score > best:
            best, length = score, k + 1
        elif score < best - DROP:
            break
    return best, length


@kernel
def _chain(anchors: Ints, gains: Floats) -> tuple[int, float]:
    """Link each anchor to the best before it, and give the best chain's last anchor and score."""
    totals, last, best = np.empty(len(gains)), -1, 0.0
    for k in range(len(gains)):
        totals[k], anchors[k, _BEFORE] = gains[k], -1
        length, diagonal = anchors[k, _LENGTH], anchors[k, _Y] - anchors[k, _X]
        for back in range(min(k, _LOOKBACK) + (k > 0)):
            other = k - back if back else last
            overlap = max(_overlap(anchors, other, k), 0)
            if overlap < min(length, anchors[other, _LENGTH]):
                gap = abs(diagonal - anchors[other, _Y] + anchors[other, _X])
                total = totals[other] + gains[k] * (1 - overlap / length) - 3 * np.log(1.0 + gap)
                if total > totals[k]:
                    totals[k], anchors[k, _BEFORE] = total, other
        if totals[k] > best:
            last, best = k, totals[k]
    return last, best


@kernel
def band_of(partners: Ints, m: int, margin: int, cells: float) -> Band:
    """The cells between sure pairs, and those within a margin of them, in rows of m.

    To keep to about so many `cells`, a large stretch without anchors has only those near the line
    between its corners.
    """
    n = len(partners)
    lows, highs, starts = np.empty(n, np.int64), np.empty(n, np.int64), np.zeros(n + 1, np.int64)
    reach = max(int(cells / (n + m)), 16)
    i_last = j_last = -1
    for i_next in range(n + 1):
        if i_next < n and partners[i_next] < 0:
            continue
        j_next = partners[i_next] if i_next < n else m
        down, across = i_next - i_last, j_next - j_last
        end, near = (i_last < 0) != (i_next == n), min(reach, END_REACH)
        for i in range(max(i_last, 0), min(i_next + 1, n)):
            low, high = j_last, j_next
            if end:  # past the outermost anchor, a sequence keeps near its diagonal
                middle = j_next - (i_next - i) if i_last < 0 else j_last + (i - i_last)
                low, high = max(low, middle - near), min(high, middle + near)
            elif down * across > reach * (down + across):
                low = max(low, j_last + (i - 1 - i_last) * across // down - reach // 2)
                high = min(high, j_last + (i + 1 - i_last) * across // down + reach // 2)
            if i > i_last:
                lows[i] = min(max(low - margin, 0), m)
            highs[i] = min(max(high + margin + 1, 0), m)
        i_last, j_last = i_next, j_next
    for i in range(n):
        starts[i + 1] = starts[i] + highs[i] - lows[i]
    return Band(lows, highs, starts)


@kernel
def extended(partners: Ints, m: int) -> Ints:
    """Sure partners among m, with the residues between them paired along their diagonals."""
    n, filled = len(partners), partners.copy()
    i_last = j_last = -1
    for i_next in range(n + 1):
        if i_next < n and partners[i_next] < 0:
            continue
        j_next = partners[i_next] if i_next < n else m
        pairs = min(i_next - i_last, j_next - j_last) - 1
        left = pairs if i_next == n else 0 if i_last < 0 else pairs // 2
        for k in range(1, left + 1):
            filled[i_last + k] = j_last + k
        for k in range(1, pairs - left + 1):
            filled[i_next - k] = j_next - k
        i_last, j_last = i_next, j_next
    return filled


def whole(n: int, m: int) -> Band:
    """Every cell."""
    return Band(np.zeros(n, np.int64), np.full(n, m), np.arange(n + 1) * m)
