"""Weight matrices, and their sites in sequences.

A window's score is summed from tables of WORD columns each, with both strands in one number.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.motif.data.bases import WORD, WORD_CODES, Bases
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel

BIT = 100
"""Scores are whole numbers, with this many to a bit."""

MAX_WIDTH = 100
NO_MATCH = -(2**24)
"""What a word with an unknown base scores. A window below half of this holds one."""

TILE = 1024


class Best(NamedTuple):
    """Each sequence's best window, and how many of its windows hold only known bases."""

    scores: Ints
    places: Ints
    windows: Ints


class Hits(NamedTuple):
    """Windows, in the order of their places in `Bases.codes`."""

    scores: Ints
    places: Ints
    reverse: Flags


def log_odds(counts: Floats, background: Floats) -> Ints:
    """The weights of a (width, 4) matrix of counts, softened by one site and by 2% of them."""
    sites = counts.sum(axis=1, keepdims=True)
    prior = 1 + 0.02 * sites
    odds = (counts / background + prior) / (sites + prior)
    weights: Ints = np.rint(BIT * np.log2(odds)).astype(np.int64)
    return weights


def best_sites(bases: Bases, rows: Ints, weights: Ints, both: bool) -> Best:
    """The best window of some sequences. One without a window scores about NO_MATCH or less."""
    marks, windows = np.empty((2, len(rows)), np.int64)
    _best_sites(
        bases.words, bases.starts, rows, _tables(weights, both), len(weights), marks, windows
    )
    places = bases.starts[rows] + ((marks & 0xFFFFFFFF) >> 1)
    return Best(marks >> 32, places, windows)


def all_sites(bases: Bases, weights: Ints, threshold: int, both: bool) -> Hits:
    """Every window that reaches the threshold, on its better strand."""
    tables, end = _tables(weights, both), len(bases.codes) - len(weights)
    found = [np.empty((0, 2), np.int64)]
    room = np.empty((min(2**20, len(bases.codes)), 2), np.int64)
    for first in range(0, end, len(room) or 1):
        count = _all_sites(bases.words, first, min(first + len(room), end), tables, threshold, room)
        found.append(room[:count].copy())
    marks, places = np.concatenate(found).T
    return Hits(marks >> 32, places, (marks & 1).astype(np.bool_))


def occupancy(bases: Bases, weights: Ints, both: bool) -> Floats:
    """For each sequence, log2 of 1 plus the sum of those windows' odds that reach 1."""
    totals = np.ones(len(bases))
    _add_odds(bases.words, bases.starts, _tables(weights, both), len(weights), totals)
    bits: Floats = np.log2(totals)
    return bits


def apart(hits: Hits, width: int) -> Hits:
    """The hits that overlap no better one that is kept."""
    kept = np.ones(len(hits.places), np.bool_)
    close = np.flatnonzero(np.diff(hits.places) < width)
    crowded = np.flatnonzero(np.bincount(np.append(close, close + 1)))
    if len(crowded):
        places = hits.places[crowded]
        lows, highs = places.searchsorted(places - width + 1), places.searchsorted(places + width)
        free = np.ones(len(crowded), np.bool_)
        for i in np.argsort(-hits.scores[crowded], kind="stable").tolist():
            if free[i]:
                free[lows[i] : i] = free[i + 1 : highs[i]] = False
        kept[crowded] = free
    return Hits(hits.scores[kept], hits.places[kept], hits.reverse[kept])


def _tables(weights: Ints, both: bool) -> Ints:
    """For each WORD columns and each word, the forward score plus 2**32 times the reverse one.

    On one strand the forward score stands twice.
    """
    columns = np.zeros((-(-len(weights) // WORD), WORD, 4), np.int64)
    reverse = weights[::-1, ::-1] if both else weights
    columns.reshape(-1, 4)[: len(weights)] = weights + (reverse << 32)
    sums = columns[:, 0]
    for k in range(1, WORD):
        sums = (sums[:, :, None] + columns[:, k, None]).reshape(len(columns), -1)
    tables = np.full((len(columns), WORD + 1, 256), NO_MATCH + (NO_MATCH << 32))
    tables[:, 0] = sums
    tables[-1, : -len(weights) % WORD + 1] = sums[-1]
    return tables.ravel()


@kernel
def _score(words: Array, first: int, count: int, tables: Ints, marks: Ints) -> None:
    """For each window: its better score times 2**32, plus 1 if that is on the reverse strand."""
    for i in range(np.uint64(count)):
        marks[i] = 0
    chunks = len(tables) // WORD_CODES
    for chunk in range(0, chunks - 1, 2):
        a, b = np.uint64(first + WORD * chunk), np.uint64(first + WORD * chunk + WORD)
        one, two = np.uint64(WORD_CODES * chunk), np.uint64(WORD_CODES * chunk + WORD_CODES)
        for i in range(np.uint64(count)):
            marks[i] += tables[one + words[a + i]] + tables[two + words[b + i]]
    if chunks % 2:
        a, one = np.uint64(first + WORD * (chunks - 1)), np.uint64(WORD_CODES * (chunks - 1))
        for i in range(np.uint64(count)):
            marks[i] += tables[one + words[a + i]]
    for i in range(np.uint64(count)):
        forward = marks[i] << 32
        reverse = marks[i] - (forward >> 32)
        marks[i] = reverse + 1 if reverse > forward else forward


@kernel
def _best_sites(
    words: Array, starts: Ints, rows: Ints, tables: Ints, width: int, best: Ints, windows: Ints
) -> None:
    marks = np.empty(TILE, np.int64)
    for k in range(len(rows)):
        first, end = starts[rows[k]], starts[rows[k] + 1] - width
        top, whole = NO_MATCH << 32, 0
        for tile in range(first, end, TILE):
            count = min(TILE, end - tile)
            _score(words, tile, count, tables, marks)
            for i in range(np.uint64(count)):
                top = max(top, marks[i] + 2 * (tile - first + np.int64(i)))
                whole += marks[i] > NO_MATCH << 31
        best[k], windows[k] = top, whole


@kernel
def _all_sites(
    words: Array, first: int, end: int, tables: Ints, threshold: int, found: Ints
) -> int:
    marks, total = np.empty(TILE, np.int64), 0
    for tile in range(first, end, TILE):
        count = min(TILE, end - tile)
        _score(words, tile, count, tables, marks)
        for i in range(count):
            if marks[i] >= threshold << 32:
                found[total, 0], found[total, 1] = marks[i], tile + i
                total += 1
    return total


@kernel
def _add_odds(words: Array, starts: Ints, tables: Ints, width: int, totals: Floats) -> None:
    marks = np.empty(TILE, np.int64)
    for row in range(len(totals)):
        end = starts[row + 1] - width
        for tile in range(starts[row], end, TILE):
            count = min(TILE, end - tile)
            _score(words, tile, count, tables, marks)
            for i in range(count):
                if marks[i] >= 0:
                    totals[row] += 2.0 ** ((marks[i] >> 32) / BIT)
