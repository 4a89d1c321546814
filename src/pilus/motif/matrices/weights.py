"""Weight matrices, and their sites in sequences."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import PART_BASES, UNKNOWN, Bases, slices
from pilus.motif.matrices.sieve import LANES, losses_of, lowest_bit, passing
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel

BIT = 100
"""Scores are whole numbers, with this many to a bit."""

MAX_WIDTH = 100
NO_MATCH = -(2**24)
"""What an unknown base scores, and a sequence without a site."""


class Best(NamedTuple):
    """Each sequence's best window."""

    scores: Ints
    places: Ints


class Strand(NamedTuple):
    """A matrix as it reads on one strand, for a kernel.

    Attributes
    ----------
    weights
        Five to a column, of which the last is that of an unknown base.
    losses
        Those of the sieve; none if the strand is not searched.
    """

    weights: Ints
    losses: Array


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


def score_tails(weights: Ints, background: Floats) -> tuple[int, Floats]:
    """The least score of a window, and from there up the exact chance of each score or more."""
    lows = weights.min(axis=1, keepdims=True)
    return int(lows.sum()), _tails(weights - lows, background)


def best_sites(
    bases: Bases, rows: Ints, weights: Ints, both: bool, floor: int | None = None
) -> Best:
    """The best window of some sequences. One with none that reaches `floor` scores NO_MATCH.

    The higher the floor, the quicker this is.
    """
    if floor is None:
        best = best_sites(bases, rows, weights, both, 0)
        for lower in -8 * BIT, int(weights.min(axis=1).sum()):
            left = np.flatnonzero(best.scores == NO_MATCH)
            best.scores[left], best.places[left] = best_sites(
                bases, rows[left], weights, both, lower
            )
        return best
    best = Best(np.full(len(rows), NO_MATCH), bases.starts[rows])
    strands = _strands(weights, floor, both)
    codes, pairs = bases.codes, bases.pairs

    def search(part: slice) -> None:
        own = Best(best.scores[part], best.places[part])
        _best_sites(codes, pairs, bases.starts, rows[part], strands, floor, own)

    side_by_side(search, slices(len(rows), len(rows) * len(codes) / (len(bases) or 1) / PART_BASES))
    return best


def all_sites(bases: Bases, weights: Ints, threshold: int, both: bool) -> Hits:
    """Every window that reaches the threshold, on its better strand."""
    strands, pairs = _strands(weights, threshold, both), bases.pairs
    windows = max(len(bases.codes) - len(weights), 0)

    def search(part: slice) -> list[Ints]:
        found, first = [np.empty((0, 3), np.int64)], part.start
        while first < part.stop:
            room = np.empty((4096 << min(len(found), 8), 3), np.int64)
            first, count = _all_sites(
                bases.codes, pairs, first, part.stop, strands, threshold, room
            )
            found.append(room[:count])
        return found

    parts = side_by_side(search, slices(windows, windows / PART_BASES / 2))
    scores, places, reverse = np.concatenate([x for part in parts for x in part]).T
    return Hits(scores, places, reverse.astype(np.bool_))


def occupancy(bases: Bases, weights: Ints, both: bool) -> Floats:
    """For each sequence, log2 of 1 plus the sum of those windows' odds that reach 1."""
    hits = all_sites(bases, weights, 0, both)
    rows = bases.rows_at(hits.places)
    bits: Floats = np.log2(1 + np.bincount(rows, np.exp2(hits.scores / BIT), len(bases)))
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


def _strands(weights: Ints, threshold: int, both: bool) -> tuple[Strand, Strand]:
    padded = np.full((2, len(weights), UNKNOWN + 1), NO_MATCH)
    padded[0, :, :4], padded[1, :, :4] = weights, weights[::-1, ::-1]
    reverse = losses_of(padded[1], threshold) if both else np.zeros(0, np.uint8)
    forward = Strand(padded[0].ravel(), losses_of(padded[0], threshold))
    return forward, Strand(padded[1].ravel(), reverse)


@kernel
def _tails(steps: Ints, background: Floats) -> Floats:
    size = 1
    for i in range(len(steps)):
        size += max(steps[i, 0], steps[i, 1], steps[i, 2], steps[i, 3])
    chances, wider, reach = np.zeros(size), np.zeros(size), 1
    chances[0] = 1.0
    for i in range(len(steps)):
        for base in range(4):
            step, chance = np.uint64(steps[i, base]), background[base]
            for k in range(np.uint64(reach)):
                wider[step + k] += chance * chances[k]
        for k in range(np.uint64(reach)):
            chances[k] = 0.0
        reach += max(steps[i, 0], steps[i, 1], steps[i, 2], steps[i, 3])
        chances, wider = wider, chances
    for score in range(size - 2, -1, -1):
        chances[score] = min(chances[score] + chances[score + 1], 1.0)
    return chances


@kernel(inline=True, allocates=False)
def _passing(pairs: Array, first: int, end: int, strand: Strand) -> int:
    if not len(strand.losses):
        return 0
    return int(passing(pairs, first, strand.losses) & ((1 << min(end - first, LANES)) - 1))


@kernel(inline=True, allocates=False)
def _score(codes: Array, place: int, weights: Ints) -> int:
    score, at = 0, np.uint64(place)
    for column in range(np.uint64(0), np.uint64(len(weights)), np.uint64(UNKNOWN + 1)):
        score += weights[np.uint64(column) + np.uint64(codes[at])]
        at += np.uint64(1)
    return score


@kernel(allocates=False)
def _best_sites(
    codes: Array,
    pairs: Array,
    starts: Ints,
    rows: Ints,
    strands: tuple[Strand, Strand],
    floor: int,
    best: Best,
) -> None:
    forward, reverse = strands
    for k in range(len(rows)):
        end, top = starts[rows[k] + 1] - len(forward.weights) // (UNKNOWN + 1), floor - 1
        for first in range(starts[rows[k]], end, LANES):
            bits = _passing(pairs, first, end, forward)
            bits |= _passing(pairs, first, end, reverse) << LANES
            while bits:
                lane = lowest_bit(bits)
                bits &= bits - 1
                place = first + lane % LANES
                score = _score(codes, place, forward.weights if lane < LANES else reverse.weights)
                if score > top:
                    top = best.scores[k] = score
                    best.places[k] = place


@kernel(allocates=False)
def _all_sites(
    codes: Array,
    pairs: Array,
    first: int,
    end: int,
    strands: tuple[Strand, Strand],
    threshold: int,
    found: Ints,
) -> tuple[int, int]:
    """Fill `found` with score, place and strand while there is room; give the next place."""
    (forward, reverse), count = strands, 0
    while first < end and count + LANES <= len(found):
        ahead, back = _passing(pairs, first, end, forward), _passing(pairs, first, end, reverse)
        bits = ahead | back
        while bits:
            lane = lowest_bit(bits)
            bits &= bits - 1
            ours = _score(codes, first + lane, forward.weights) if ahead >> lane & 1 else NO_MATCH
            theirs = _score(codes, first + lane, reverse.weights) if back >> lane & 1 else NO_MATCH
            if max(ours, theirs) >= threshold:
                found[count, 0], found[count, 1] = max(ours, theirs), first + lane
                found[count, 2] = theirs > ours
                count += 1
        first += LANES
    return first, count
