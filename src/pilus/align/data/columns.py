"""Kernels that rearrange an alignment's columns, whatever the objective."""

from __future__ import annotations

import zlib
from typing import NamedTuple

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Ints
from pilus.numerics.jit import kernel

_PIECE = 2**19


class Side(NamedTuple):
    """Some rows within a window: column k holds residues[starts[k] : starts[k + 1]]."""

    starts: Ints
    residues: Array


def side(columns: Array, offsets: Ints, rows: Ints, low: int, high: int) -> Side:
    """The columns from `low` up to `high` that are not empty in the given rows."""
    return Side(*_side(columns, offsets, rows, low, high))


@kernel
def _side(columns: Array, offsets: Ints, rows: Ints, low: int, high: int) -> tuple[Ints, Array]:
    free = np.zeros(high - low, np.int64)
    bounds = np.empty((len(rows), 2), np.int64)
    for k in range(len(rows)):
        first, end = offsets[rows[k]], offsets[rows[k] + 1]
        bounds[k, 0] = _first_at(columns, first, end, low)
        bounds[k, 1] = _first_at(columns, first, end, high)
        for residue in range(bounds[k, 0], bounds[k, 1]):
            free[columns[residue] - low] += 1
    starts = np.zeros(high - low + 1, np.int64)
    width = 0
    for column in range(high - low):
        if free[column]:
            starts[width + 1] = starts[width] + free[column]
            free[column] = starts[width]
            width += 1
    residues = np.empty(starts[width], np.int32)
    for k in range(len(rows)):
        for residue in range(bounds[k, 0], bounds[k, 1]):
            residues[free[columns[residue] - low]] = residue
            free[columns[residue] - low] += 1
    return starts[: width + 1], residues


@kernel(inline=True)
def _first_at(columns: Array, first: int, end: int, column: int) -> int:
    while first < end:
        middle = (first + end) // 2
        first, end = (middle + 1, end) if columns[middle] < column else (first, middle)
    return first


@kernel
def merge(columns: Array, one: Side, other: Side, partners: Ints, low: int, high: int) -> int:
    """Interleave two sides from column `low`, and give the column after them.

    Column k of one joins column partners[k] of the other, or none if that is negative.
    Residues from column `high` on move to make room, unless `high` is negative.
    """
    (a_starts, a_residues), (b_starts, b_residues) = one, other
    b_width = len(b_starts) - 1
    end = low + b_width
    for partner in partners:
        end += partner < 0
    if 0 <= high != end:
        for residue in range(len(columns)):
            columns[residue] += (columns[residue] >= high) * (end - high)
    a = b = 0
    for column in range(low, end):
        takes_a = a < len(partners) and partners[a] <= b
        takes_b = not takes_a or partners[a] == b
        if takes_a:
            for k in range(a_starts[a], a_starts[a + 1]):
                columns[a_residues[k]] = column
        if takes_b:
            for k in range(b_starts[b], b_starts[b + 1]):
                columns[b_residues[k]] = column
        a, b = a + takes_a, b + takes_b
    return end


def closed_up(columns: Array) -> Array:
    """The alignment without its empty columns."""
    ranks: Array = np.cumsum(np.bincount(columns) > 0, dtype=np.int32) - 1
    return ranks.take(columns)


@kernel
def common_cuts(one: Array, two: Array) -> Ints:
    """The places at which two alignments part the residues alike, as rows of two columns.

    Between two such cuts both hold the same residues, so either's block fits into the other.
    """
    width = 0
    for column in one:
        width = max(width, column + 1)
    # For each column of `one`, the first and last columns of `two` that its residues are in.
    first, last = np.zeros(width + 1, np.int64), np.zeros(width, np.int64)
    for column in range(width + 1):
        first[column] = len(one)
    for residue in range(len(one)):
        first[one[residue]] = min(first[one[residue]], two[residue])
        last[one[residue]] = max(last[one[residue]], two[residue])
    for column in range(width - 1, -1, -1):
        first[column] = min(first[column], first[column + 1])
    cuts = np.zeros((width + 1, 2), np.int64)
    count, reach = 1, 0
    for column in range(width):
        reach = max(reach, last[column] + 1)
        if reach <= first[column + 1]:
            cuts[count, 0], cuts[count, 1] = column + 1, reach
            count += 1
    return cuts[:count]


def with_blocks(own: Array, donor: Array, cuts: Ints, taken: Array) -> Array:
    """An alignment with the `taken` blocks between its `common_cuts` as the donor has them."""
    widths = np.diff(cuts, axis=0)
    starts = np.where(taken, widths[:, 1], widths[:, 0])
    starts = starts.cumsum() - starts
    blocks = np.repeat(np.arange(len(widths)), widths[:, 0]).take(own)
    shifts = starts - np.where(taken, cuts[:-1, 1], cuts[:-1, 0])
    return np.asarray(np.where(taken.take(blocks), donor, own) + shifts.take(blocks), np.int32)


@kernel
def stacked(places: Array, offsets: Ints, width: int) -> tuple[Array, Ints]:
    """Make room for the residues whose place among `width` columns is -1.

    Each run of them follows its row's last placed residue, or ends at the row's first, and shares
    columns with the other runs there. Gives the alignment, and where each column and the end go.
    """
    goals, columns = np.zeros(width + 1, np.int64), np.empty(len(places), np.int32)
    for row in range(len(offsets) - 1):
        slot = run = 0
        for residue in range(offsets[row], offsets[row + 1]):
            if places[residue] < 0:
                run += 1
                continue
            slot = slot or places[residue]
            goals[slot], slot, run = max(goals[slot], run), places[residue] + 1, 0
        goals[slot] = max(goals[slot], run)
    for slot in range(width):
        goals[slot + 1] += goals[slot] + 1
    for row in range(len(offsets) - 1):
        first = offsets[row]
        while first < offsets[row + 1] and places[first] < 0:
            first += 1
        column = goals[places[first] if first < offsets[row + 1] else 0] - (first - offsets[row])
        for residue in range(offsets[row], offsets[row + 1]):
            columns[residue] = column if places[residue] < 0 else goals[places[residue]]
            column = columns[residue] + 1
    return columns, goals


def packed(columns: Array) -> list[Array]:
    """An alignment as a few bytes, for a checkpoint: its steps from column to column, deflated."""

    def piece(first: int) -> Array:
        steps = np.diff(columns[first : first + _PIECE], prepend=np.int32(0))
        return np.frombuffer(zlib.compress(steps.astype("<i4", copy=False).data, 1), np.uint8)

    return side_by_side(piece, range(0, len(columns), _PIECE))


def unpacked(pieces: list[Array]) -> Array:
    """The inverse of `packed`."""

    def columns(piece: Array) -> Array:
        return np.frombuffer(zlib.decompress(piece.data), "<i4").cumsum(dtype=np.int32)

    return np.concatenate(side_by_side(columns, pieces))
