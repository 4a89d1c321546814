"""Matching IUPAC strings against 512 sequences at a time, with the sequence as the bit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.motif.data.bases import PART_BASES, UNKNOWN, slices
from pilus.motif.data.contrast import GROUPS, Contrast
from pilus.motif.search.strings import ALLOWED, length_of
from pilus.numerics.arrays import Array, Floats, Ints
from pilus.numerics.jit import kernel

LANES = 8
BLOCK = 64 * LANES


@dataclass(frozen=True, eq=False)
class Planes:
    """For each letter and position, the bits of the sequences that the letter matches there.

    Sequences of one group and of like length share a block, which has LANES words a position.

    Attributes
    ----------
    bits
        (letter mask, word).
    edges, groups
        The first word of each block, and then the end; and each block's group.
    emphasis
        For each block and word, the mean emphasis of its 64 sequences, which are sorted by it.
    """

    bits: Array
    edges: Ints
    groups: Ints
    emphasis: Floats
    both: bool

    @classmethod
    def of(cls, contrast: Contrast, longest: int | None = None) -> Planes:
        """The planes of the sequences, or of their first `longest` bases."""
        bases = contrast.bases
        lengths = np.minimum(bases.lengths, longest or len(bases.codes))
        blocks: list[Ints] = []
        groups: list[int] = []
        emphasis: list[Floats] = []
        for group in range(GROUPS):
            members = np.flatnonzero(contrast.groups == group)
            members = members[np.argsort(-lengths[contrast.rows[members]], kind="stable")]
            for first in range(0, len(members), BLOCK):
                some = members[first : first + BLOCK]
                some = some[contrast.emphasis[some].argsort(kind="stable")]
                lanes = np.arange(len(some)) // 64
                sizes = np.maximum(np.bincount(lanes, None, LANES), 1)
                emphasis.append(np.bincount(lanes, contrast.emphasis[some], LANES) / sizes)
                blocks.append(contrast.rows[some])
                groups.append(group)
        edges = np.cumsum([0, *(LANES * lengths[rows].max() for rows in blocks)])
        store = np.zeros(16 * edges[-1] + LANES, np.uint64)
        aligned = -store.ctypes.data % 64 // 8
        bits = store[aligned : aligned + 16 * edges[-1]].reshape(16, -1)

        def fill(part: slice) -> None:
            for rows, edge in zip(blocks[part], edges[part].tolist(), strict=True):
                _set_bits(bases.codes, bases.starts, lengths, rows, edge, bits)
            own = bits[:, edges[part.start] : edges[part.stop]]
            for mask in np.flatnonzero(ALLOWED.sum(axis=1) > 1).tolist():
                np.bitwise_or(own[mask & -mask], own[mask & (mask - 1)], out=own[mask])

        side_by_side(fill, slices(len(blocks), 64 * edges[-1] / PART_BASES))
        return cls(bits, edges, np.array(groups), np.array(emphasis), contrast.both)

    def count(self, letters: Array) -> Floats:
        """For each string, how many sequences of each group it matches, by their emphasis."""
        hits = np.zeros((len(letters), GROUPS))
        bits, strands = self.bits.ravel(), 1 + self.both
        _count(bits, self.edges, self.groups, self.emphasis, letters, strands, hits)
        return hits


@kernel(allocates=False)
def _set_bits(
    codes: Array, starts: Ints, lengths: Ints, rows: Ints, edge: int, bits: Array
) -> None:
    for slot, row in enumerate(rows):
        word, bit = np.uint64(edge + slot // 64), np.uint64(1) << np.uint64(slot % 64)
        for i in range(np.uint64(starts[row]), np.uint64(starts[row] + lengths[row])):
            if codes[i] != UNKNOWN:
                bits[np.uint64(1 << codes[i]), word] |= bit
            word += np.uint64(LANES)


@kernel(inline=True)
def _place(letters: Array, row: int, length: int, strand: int, at: int, plane: int) -> int:
    """Where the words of a string's letter lie, relative to a block; past the end, the last's."""
    at = min(at, length - 1)
    mask = int(letters[row, length - 1 - at if strand else at])
    if strand:
        mask = (mask & 1) << 3 | (mask & 2) << 1 | (mask & 4) >> 1 | mask >> 3
    return mask * plane + at * LANES


@kernel
def _count(
    bits: Array,
    edges: Ints,
    groups: Ints,
    emphasis: Floats,
    letters: Array,
    strands: int,
    hits: Floats,
) -> None:
    plane, room = len(bits) // 16, 0
    for block in range(len(groups)):
        room = max(room, edges[block + 1] - edges[block])
    matches, found = np.empty(room, np.uint64), np.empty(LANES, np.uint64)
    for block in range(len(groups)):
        edge = edges[block]
        for row in range(len(letters)):
            length = length_of(letters, row)
            words = np.uint64(max(edges[block + 1] - edge - (length - 1) * LANES, 0))
            for lane in range(LANES):
                found[lane] = 0
            for strand in range(strands):
                for at in range(0, length, 4):
                    a = np.uint64(edge + _place(letters, row, length, strand, at, plane))
                    b = np.uint64(edge + _place(letters, row, length, strand, at + 1, plane))
                    c = np.uint64(edge + _place(letters, row, length, strand, at + 2, plane))
                    d = np.uint64(edge + _place(letters, row, length, strand, at + 3, plane))
                    if at:
                        for i in range(words):
                            matches[i] &= bits[a + i] & bits[b + i] & bits[c + i] & bits[d + i]
                    else:
                        for i in range(words):
                            matches[i] = bits[a + i] & bits[b + i] & bits[c + i] & bits[d + i]
                for i in range(np.uint64(0), words, np.uint64(LANES)):
                    for lane in range(LANES):
                        found[lane] |= matches[np.uint64(i) + np.uint64(lane)]
            for lane in range(LANES):
                word, total = found[lane], 0
                while word:  # LLVM turns this loop into a population count
                    word &= word - np.uint64(1)
                    total += 1
                hits[row, groups[block]] += total * emphasis[block, lane]
