"""A sparse matrix of weights between residues, and the consistency transform on it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Array, Flags, Floats, Ints
from pilus.numerics.jit import kernel
from pilus.numerics.spans import spans

SHARED_ENTRIES = 400_000
"""A pass over so many entries is worth a thread."""
_MOST_SHARES = 8

Entries: TypeAlias = tuple[Array, Array, Array]
"""Residues (int32), their partners (int32), and weights (float32)."""


class Library(NamedTuple):
    """Residue r has the `partners` and `weights` from starts[r] up to starts[r + 1]."""

    starts: Ints
    partners: Array
    weights: Array


def gather(parts: Sequence[Entries], residues: int, repeats: bool = True) -> Library:
    """Sort entries by residue, and add up those of the same pair if there may be `repeats`."""
    pieces = sum(len(own) for own, _, _ in parts) / SHARED_ENTRIES
    shares = [parts[first:end] for first, end in spans(len(parts), pieces, _MOST_SHARES)]
    free = np.zeros((len(shares), residues), np.int64)

    def count(k: int) -> None:
        for own, _, _ in shares[k]:
            _count(own, free[k])

    def place(k: int) -> None:
        for part in shares[k]:
            _place(*part, free[k], partners, weights)

    side_by_side(count, range(len(shares)))
    starts = np.append(0, free.sum(axis=0).cumsum())
    free = free.cumsum(axis=0) - free + starts[:-1]
    partners, weights = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    side_by_side(place, range(len(shares)))
    if not repeats:
        return Library(starts, partners, weights)
    counts, stretches = np.zeros(residues + 1, np.int64), spans(residues, pieces)
    ends = side_by_side(partial(_add_repeats, starts, partners, weights, counts), stretches)
    kept = counts.cumsum()
    for (first, last), end in zip(stretches, ends, strict=True):
        for array in partners, weights:
            array[kept[first] : kept[last]] = array[starts[first] : end]
    return Library(kept, partners[: kept[-1]], weights[: kept[-1]])


@kernel(allocates=False)
def _count(own: Array, counts: Ints) -> None:
    for k in range(len(own)):
        counts[own[k]] += 1


@kernel(allocates=False)
def _place(
    own: Array, other: Array, given: Array, free: Ints, partners: Array, weights: Array
) -> None:
    for k in range(len(own)):
        at = free[own[k]]
        partners[at], weights[at], free[own[k]] = other[k], given[k], at + 1


@kernel
def _add_repeats(
    starts: Ints, partners: Array, weights: Array, counts: Ints, span: tuple[int, int]
) -> int:
    """Close up the entries of some residues, and give their end. Residue r keeps counts[r + 1]."""
    places, kept = np.zeros(len(starts), np.int64), starts[span[0]]
    for residue in range(span[0], span[1]):
        first = kept
        for k in range(starts[residue], starts[residue + 1]):
            partner = partners[k]
            if places[partner] > first:
                weights[places[partner] - 1] += weights[k]
            else:
                partners[kept], weights[kept] = partner, weights[k]
                kept += 1
                places[partner] = kept
        counts[residue + 1] = kept - first
    return int(kept)


class Links(NamedTuple):
    """A family's `offsets` and `owners`, its `chosen` pairs, and the settings of `relax`."""

    offsets: Ints
    owners: Array
    chosen: Flags
    trust: Floats
    paths: int


@kernel
def relax(library: Library, links: Links, row: int) -> Array:
    """One round of consistency (Do et al. 2005) for the entries of one sequence.

    A pair's new probability is a mean over the third sequences that link it, each counted by its
    `trust`, and over the pair itself, counted by the trust of its own two.
    A residue follows about `paths` of its partners: the strong ones, and an unbiased systematic
    sample of the weak.
    """
    (starts, partners, weights), (offsets, owners, chosen, trust, paths) = library, links
    origin = starts[offsets[row]]
    relaxed = np.empty(starts[offsets[row + 1]] - origin, np.float32)
    norms = np.empty(len(trust))
    for other in range(len(trust)):
        norms[other] = trust[row] + trust[other]
    for third in range(len(trust)):
        if chosen[row, third]:
            for other in range(len(trust)):
                norms[other] += trust[third] * chosen[third, other]
    sums = np.zeros(len(owners), np.float32)
    for residue in range(offsets[row], offsets[row + 1]):
        first, end, mass = starts[residue], starts[residue + 1], 0.0
        for k in range(first, end):
            share = trust[owners[partners[k]]]
            sums[partners[k]] = (trust[row] + share) * weights[k]
            mass += share * weights[k]
        step = mass / paths if end - first > paths else 0.0
        carried = step * (residue * 0.6180339887498949 % 1.0)
        for k in range(first, end):
            link = partners[k]
            strength = trust[owners[link]] * weights[k]
            if strength < step:
                carried += strength
                if carried < step:
                    continue
                carried, strength = carried - step, step
            # Sums for residues that are not this one's partners are never read.
            factor = np.float32(strength)
            for onward in range(np.uint64(starts[link]), np.uint64(starts[link + 1])):
                sums[np.uint32(partners[onward])] += factor * weights[onward]
        for k in range(first, end):
            relaxed[k - origin] = min(sums[partners[k]] / norms[owners[partners[k]]], 1.0)
    return relaxed
