"""Shuffles that keep each sequence's short words (Altschul and Erickson 1985)."""

from __future__ import annotations

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import PART_BASES, UNKNOWN, Bases
from pilus.numerics.arrays import Array, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, new_stream


def order_for(bases: Bases) -> int:
    """The order of shuffle that still breaks up a motif: short reads have too few triplets."""
    return 1 + int(bases.lengths.mean() >= 60)


def shuffled(stream: Stream, bases: Bases, order: int = 1) -> Bases:
    """Each run of known bases, drawn evenly from all with its start and its words of order + 1."""
    codes = bases.codes.copy()
    parts = bases.parts(PART_BASES // 4)
    streams = [stream] + [new_stream(int(stream[0]), part) for part in range(1, len(parts))]

    def shuffle(part: int) -> None:
        rows, span = parts[part]
        exits = np.empty((4**order, bases.lengths[rows].max(initial=0)), np.uint8)
        _shuffle_runs(streams[part], codes[span], order, exits)

    side_by_side(shuffle, range(len(parts)))
    return Bases(codes, bases.starts)


@kernel
def _shuffle_runs(stream: Stream, codes: Array, order: int, exits: Array) -> None:
    """A run is an Euler path over words of `order` bases; exits[w] lists what follows each w."""
    words, mask = len(exits), len(exits) - 1
    counts, last = np.zeros(words, np.int64), np.zeros(words, np.int64)
    rooted = np.zeros(words, np.int64)
    first = 0
    while first < len(codes):
        end, start = first, 0
        while codes[end] != UNKNOWN and end < first + order:
            start = start << 2 | codes[end]
            end += 1
        final = start
        while codes[end] != UNKNOWN:
            exits[final, counts[final]] = codes[end]
            counts[final] += 1
            final = (final << 2 | codes[end]) & mask
            end += 1
        if end > first + order:
            # The last exits must form a tree towards the final word: Wilson's walk draws one.
            for word in range(words):
                rooted[word] = word == final
            for word in range(words):
                at = word
                while counts[at] and not rooted[at]:
                    last[at] = below(stream, counts[at])
                    at = (at << 2 | exits[at, last[at]]) & mask
                at = word
                while counts[at] and not rooted[at]:
                    rooted[at] = 1
                    at = (at << 2 | exits[at, last[at]]) & mask
            for word in range(words):
                kept = int(counts[word] > 0 and word != final)
                if kept:
                    exits[word, 0], exits[word, last[word]] = (
                        exits[word, last[word]],
                        exits[word, 0],
                    )
                for i in range(counts[word] - 1, kept, -1):
                    j = kept + below(stream, i + 1 - kept)
                    exits[word, i], exits[word, j] = exits[word, j], exits[word, i]
            for i in range(first + order, end):
                counts[start] -= 1
                codes[i] = exits[start, counts[start]]
                start = (start << 2 | codes[i]) & mask
        first = end + 1
