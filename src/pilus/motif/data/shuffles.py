"""Shuffles that keep each sequence's dinucleotides (Altschul and Erickson 1985)."""

from __future__ import annotations

import numpy as np

from pilus.motif.data.bases import UNKNOWN, Bases
from pilus.numerics.arrays import Array, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below


def shuffled(stream: Stream, bases: Bases) -> Bases:
    """Each run of known bases, drawn evenly from all with its dinucleotides and first base."""
    codes = bases.codes.copy()
    _shuffle_runs(stream, codes, np.empty((4, bases.lengths.max(initial=0)), np.uint8))
    return Bases(codes, bases.starts)


@kernel
def _shuffle_runs(stream: Stream, codes: Array, exits: Array) -> None:
    """A run is an Euler path over the four bases, and exits[b] lists what follows each b."""
    counts, last, rooted = np.zeros(4, np.int64), np.zeros(4, np.int64), np.zeros(4, np.int64)
    first = 0
    while first < len(codes):
        for base in range(4):
            counts[base] = rooted[base] = 0
        end = first
        while codes[end] != UNKNOWN and codes[end + 1] != UNKNOWN:
            exits[codes[end], counts[codes[end]]] = codes[end + 1]
            counts[codes[end]] += 1
            end += 1
        if end > first:
            # The last exits must form a tree towards the final base: Wilson's walk draws one.
            rooted[codes[end]] = 1
            for base in range(4):
                at = base
                while counts[at] and not rooted[at]:
                    last[at] = below(stream, counts[at])
                    at = exits[at, last[at]]
                at = base
                while counts[at] and not rooted[at]:
                    rooted[at] = 1
                    at = exits[at, last[at]]
            for base in range(4):
                kept = int(counts[base] > 0 and base != codes[end])
                if kept:
                    exits[base, 0], exits[base, last[base]] = (
                        exits[base, last[base]],
                        exits[base, 0],
                    )
                for i in range(counts[base] - 1, kept, -1):
                    j = kept + below(stream, i + 1 - kept)
                    exits[base, i], exits[base, j] = exits[base, j], exits[base, i]
            base = codes[first]
            for i in range(first + 1, end + 1):
                counts[base] -= 1
                base = codes[i] = exits[base, counts[base]]
        first = end + 1
