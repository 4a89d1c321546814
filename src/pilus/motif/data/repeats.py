"""Setting repeats aside, which ordinary genomic DNA has far more of than its shuffles."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import UNKNOWN, Bases
from pilus.motif.data.copies import mixed
from pilus.numerics.arrays import Array, Flags, Ints
from pilus.numerics.jit import kernel

LEAST_SCORES = 7, 10, 12, 12, 12, 13
"""For units of 1 to 6 bases. A base scores 1 if it equals that a unit before, and else -2."""

BEYOND = 8
"""What two stretches must score outside their best window of a motif's width, to be one repeat.
A match scores 1 and a mismatch -1."""

DROP = 9
"""How far a score may fall before an extension ends."""


class Probe(NamedTuple):
    """Words of `length` bases are looked up, one in `sparsity`. Motifs are at most `longest`."""

    length: int
    sparsity: int
    longest: int


class SimpleRepeat(NamedTuple):
    """A unit such as A or AC, and the shares of the sequences that have a run of it."""

    unit: str
    test_share: float
    control_share: float | None


class Repeats(NamedTuple):
    """What was set aside.

    Attributes
    ----------
    units
        The commonest simple repeats.
    simple, copied
        The shares of the test set's bases that were masked as simple repeats, and as copies.
    decayed
        The consensus of each significant matrix that was taken for a decayed repeat.
    """

    units: tuple[SimpleRepeat, ...] = ()
    simple: float = 0.0
    copied: float = 0.0
    decayed: tuple[str, ...] = ()


def without_repeats(parts: list[Bases], both: bool, longest: int) -> tuple[list[Bases], Repeats]:
    """Mask the simple repeats of a test set and any control, and the test set's later copies.

    The control keeps its copies. That can only make a repeat seem less enriched.
    """

    def mask(role: int) -> tuple[Bases, Bases, dict[str, float]]:
        bases, shares = without_simple_repeats(parts[role], both)
        return bases if role else without_later_copies(bases, longest), bases, shares

    masked, plain, shares = zip(*side_by_side(mask, range(len(parts))), strict=True)
    common = sorted(shares[0].items(), key=lambda item: -item[1])[:10]
    units = tuple(
        SimpleRepeat(unit, share, shares[1].get(unit, 0.0) if len(parts) > 1 else None)
        for unit, share in common
    )
    known = [int(np.count_nonzero(x.codes != UNKNOWN)) for x in (parts[0], plain[0], masked[0])]
    simple, copied = (-np.diff(known) / known[0]).tolist()
    return list(masked), Repeats(units, simple, copied)


def without_simple_repeats(bases: Bases, both: bool) -> tuple[Bases, dict[str, float]]:
    """Mask runs such as poly-A and (CA)n; and give each unit's share of the sequences."""
    codes, holders = bases.codes.copy(), defaultdict(set)

    def runs_of(period: int, least: int, _: slice, span: slice) -> Ints:
        spans = np.empty((len(codes[span]) // 8 + 1, 2), np.int64)
        return np.asarray(span.start + spans[: _tandems(codes[span], period, least, spans)])

    for period, least in enumerate(LEAST_SCORES, 1):
        spans = np.concatenate(bases.in_parts(partial(runs_of, period, least)))
        rows = bases.rows_at(spans[:, 0])
        units = codes[spans[:, 1, None] + np.arange(-period, 0)].astype(np.int64)
        turns = np.add.outer(np.arange(period), np.arange(period)) % period
        strands = (units, 3 - units[:, ::-1])[: 1 + both]
        numbers = np.hstack([x[:, turns] @ 10 ** np.arange(period)[::-1] for x in strands])
        for number, row in zip(numbers.min(axis=1).tolist(), rows.tolist(), strict=True):
            unit = f"{number:0{period}}"
            holders[unit[: (unit * 2).index(unit, 1)]].add(row)
        _mask(codes, spans)
    spelling = str.maketrans("0123", "ACGT")
    shares = {unit.translate(spelling): len(rows) / len(bases) for unit, rows in holders.items()}
    return Bases(codes, bases.starts), shares


def without_later_copies(bases: Bases, longest: int) -> Bases:
    """Mask each stretch that is like an earlier one, on either strand, for more than a motif is.

    Such are the copies of a transposon. The first of them stays.
    """
    size = len(bases.codes)
    length, sparsity = (10, 1) if size < 10**5 else (12, 1) if size < 10**6 else (13, 4)
    latest = np.zeros(1 << (size // sparsity + 64).bit_length(), np.int64)
    copied = np.zeros(size, np.bool_)
    _find_copies(bases.codes, Probe(length, sparsity, max(longest, 30)), latest, copied)
    return Bases(np.where(copied, np.uint8(UNKNOWN), bases.codes), bases.starts)


@kernel
def _tandems(codes: Array, period: int, least: int, spans: Ints) -> int:
    """Fill `spans` with the start and end of each run of a period, and give their count."""
    count, i = 0, period
    while i < len(codes):
        # Every run has four matches in a row, which few other places have.
        streak = 0
        while i < len(codes) and streak < 4:
            code = codes[np.uint64(i)]
            streak = (streak + 1) * ((code == codes[np.uint64(i - period)]) & (code != UNKNOWN))
            i += 1
        first, end, score, top = i - streak - period, i, streak, streak
        while i < len(codes) and score > max(top - 6, 0) and codes[i] != UNKNOWN:
            score += 1 if codes[i] == codes[i - period] else -2
            i += 1
            if score > top:
                top, end = score, i
        if top >= least:
            spans[count, 0], spans[count, 1] = first, end
            count += 1
        i = end
    return count


@kernel
def _mask(codes: Array, spans: Ints) -> None:
    for k in range(len(spans)):
        for i in range(spans[k, 0], spans[k, 1]):
            codes[i] = UNKNOWN


@kernel(inline=True)
def _match(codes: Array, here: int, there: int, turn: int, step: int) -> int:
    """The score of two bases `step` further on. `turn` is -1 if the other runs backwards."""
    return 1 if codes[here + step] == codes[there + turn * step] ^ (3 * (turn < 0)) else -1


@kernel(inline=True)
def _reach(codes: Array, here: int, there: int, turn: int, way: int) -> tuple[int, int]:
    """How many steps a likeness goes on in one direction, and its score."""
    step = score = top = best = 0
    while score > top - DROP:
        step += way
        a, b = here + step, there + turn * step
        if min(a, b) < 0 or codes[a] == UNKNOWN or codes[b] == UNKNOWN or a <= b:
            break
        score += _match(codes, here, there, turn, step)
        if score > top:
            top, best = score, step
    return best, top


@kernel
def _find_copies(codes: Array, probe: Probe, latest: Ints, copied: Flags) -> None:
    """`latest` holds, for a word's hash, a fingerprint, its last place and its strand there."""
    length, sparsity, longest = probe
    forward = backward = run = 0
    for here in range(len(codes)):
        code = codes[here]
        run = 0 if code == UNKNOWN else run + 1
        forward = ((forward << 2) | (code & 3)) & ((1 << 2 * length) - 1)
        backward = (backward >> 2) | ((3 - (code & 3)) << (2 * length - 2))
        mark = np.int64(mixed(np.uint64(min(forward, backward))) >> np.uint64(4))
        if run < length or (mark >> 56) & (sparsity - 1):
            continue
        slot, tag, strand = (mark >> 24) & (len(latest) - 1), mark & 0xFFFFFF, forward < backward
        before, latest[slot] = latest[slot], tag << 36 | here << 1 | strand
        if before >> 36 != tag or not before or copied[here]:
            continue
        turn = 1 if before & 1 == strand else -1
        there = ((before & (2**36 - 1)) >> 1) - (length - 1) * (turn < 0)
        (first, left), (last, right) = (
            _reach(codes, here, there, turn, -1),
            _reach(codes, here, there, turn, 1),
        )
        if last - first < longest + BEYOND:
            continue
        window = top = 0
        for step in range(first, last + 1):
            window += _match(codes, here, there, turn, step)
            if step - longest >= first:
                window -= _match(codes, here, there, turn, step - longest)
            top = max(top, window)
        if left + right + 1 - top >= BEYOND:
            for step in range(first, last + 1):
                copied[here + step] = True
