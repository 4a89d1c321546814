"""Finding the sequences that repeat an earlier one, and so are no further evidence."""

from __future__ import annotations

import numpy as np

from pilus.motif.data.bases import UNKNOWN, Bases
from pilus.numerics.arrays import Array, Flags, Ints
from pilus.numerics.jit import kernel

PROBE = 20
LEAST_SHARED = 48
"""More than any motif of the usual width, so that sharing a site makes no copy."""


def originals(bases: Bases) -> Flags:
    """Flag the sequences that have a known base and copy no earlier one, on either strand.

    A copy is equal to an earlier sequence, or has over half of its known bases, and at least
    LEAST_SHARED, in words of PROBE bases from earlier ones. A quarter of the words is looked at.
    """
    flags = np.zeros(len(bases), np.bool_)
    seen = np.zeros(1 << (len(bases.codes) // 2 + 2 * len(bases) + 64).bit_length(), np.uint32)
    marks = np.empty((2, bases.lengths.max(initial=0) + 1), np.uint64)
    _originals(bases.codes, bases.starts, seen, marks, flags)
    return flags


@kernel(inline=True)
def mixed(word: np.uint64) -> np.uint64:
    word = (word + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (word ^ (word >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel(inline=True)
def _is_seen(seen: Array, mark: np.uint64, note: bool) -> bool:
    """Look in a hash set of fingerprints. Its probes are bounded, so it may forget but not hang."""
    tag = np.uint32(mark) | np.uint32(1)
    for probe in range(16):
        slot = (np.int64(mark >> np.uint64(32)) + probe) & (len(seen) - 1)
        if seen[slot] == tag:
            return True
        if not seen[slot]:
            if note:
                seen[slot] = tag
            break
    return False


@kernel
def _originals(codes: Array, starts: Ints, seen: Array, marks: Array, flags: Flags) -> None:
    for row in range(len(flags)):
        first, end = starts[row], starts[row + 1] - 1
        whole = mirror = np.uint64(0)
        forward = backward = run = known = count = 0
        for i in range(first, end):
            code, opposite = codes[i], codes[end - 1 - (i - first)]
            whole = mixed(whole + np.uint64(code))
            mirror = mixed(mirror + np.uint64(opposite ^ 3 * (opposite != UNKNOWN)))
            known += code != UNKNOWN
            run = 0 if code == UNKNOWN else run + 1
            forward = ((forward << 2) | (code & 3)) & (4**PROBE - 1)
            backward = (backward >> 2) | ((3 - (code & 3)) << (2 * PROBE - 2))
            mark = mixed(np.uint64(min(forward, backward)))
            marks[0, count], marks[1, count] = mark, i - first
            count += (run >= PROBE) & (mark >> np.uint64(62) == 0)
        shared, reached = 0, -1
        for k in range(count):
            if _is_seen(seen, marks[0, k], False):
                place = int(np.int64(marks[1, k]))
                shared, reached = shared + min(PROBE, place - reached), place
        equal = _is_seen(seen, min(whole, mirror), True)
        flags[row] = known > 0 and not equal and (shared < LEAST_SHARED or 2 * shared <= known)
        for k in range(count):
            _is_seen(seen, marks[0, k], True)
