"""Alignments that would give a tree with no meaning."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pilus.errors import InputError
from pilus.formats.alignments import listed
from pilus.numerics.arrays import Array, Flags, Floats
from pilus.phylo.data.topology import side, splits, walk

SAMPLED_ROWS, SAMPLED_COLUMNS = 12, 5000
DNA_WORD, PROTEIN_WORD = 12, 5
LEAST_SHIFTED, LEAST_SHIFTED_SHARE = 12, 0.03
SATURATED_DNA, SATURATED_PROTEIN = 2.0, 4.0
"""On a longer branch a sequence is hardly more like its neighbours than by chance."""


def check_aligned(codes: Array, names: Sequence[str], source: str) -> None:
    """Refuse rows that mostly share their words in different columns."""
    rows = np.unique(np.linspace(0, len(codes) - 1, SAMPLED_ROWS).astype(int)).tolist()
    words = [_words(codes[row, :SAMPLED_COLUMNS]) for row in rows]
    shifted, telling = [], 0
    for k in range(len(rows)):
        (ours, here), (theirs, there) = words[k - 1], words[k]
        _, i, j = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
        if len(i) >= max(LEAST_SHIFTED, LEAST_SHIFTED_SHARE * min(len(ours), len(theirs))):
            telling += 1
            if (here[i] != there[j]).mean() > 0.5:
                shifted.append((names[rows[k - 1]], names[rows[k]]))
    if len(shifted) > max(telling / 2, 1):
        raise InputError(
            f"{source}: the rows have one length but are not aligned; {shifted[0][0]} and "
            f"{shifted[0][1]}, for example, have the same stretches in different columns. Align "
            "them with `pilus align`"
        )


def _words(codes: Array) -> tuple[Array, Array]:
    """The words of plain letters that a row has once, and where."""
    size, count = (DNA_WORD, 4) if codes.dtype == np.uint8 else (PROTEIN_WORD, 20)
    if len(codes) < size:
        return np.zeros(0), np.zeros(0)
    states = np.where(
        np.bitwise_count(codes) == 1, np.bitwise_count(codes - 1), -(np.int64(count) ** size)
    )
    values = sum(states[k : len(codes) - size + k + 1] * count**k for k in range(size))
    words, places, times = np.unique(values, return_index=True, return_counts=True)
    once = (times == 1) & (words >= 0)
    return words[once], places[once]


def check_linked(known: Sequence[Flags], names: Sequence[str], source: str) -> None:
    """Require letters in every row, and that shared columns link all rows.

    `known` says for each partition which tips have a letter in which pattern.
    """
    if len(empty := np.flatnonzero(~np.any([part.any(axis=1) for part in known], axis=0))):
        raise InputError(
            f"{source}: {names[int(empty[0])]!r} has only gaps and unknown letters; remove it"
        )
    linked, count = np.arange(len(names)) == 0, 0
    while count < (count := int(linked.sum())) < len(names):
        for part in known:
            linked |= part[:, part[linked].any(axis=0)].any(axis=1)
    if not linked.all():
        groups = [
            listed([names[tip] for tip in np.flatnonzero(x).tolist()]) for x in (linked, ~linked)
        ]
        raise InputError(
            f"{source}: two groups of taxa share no site, so nothing says how they are related: "
            f"({groups[0]}) and ({groups[1]}). Check their names, or give each its own tree"
        )


def beyond_saturation(links: Array, lengths: Floats, protein: bool) -> list[int]:
    """The tips on the smaller side of each saturated branch."""
    order, parents, _, sizes = splits(links)
    tips, found = len(links) // 2 + 1, set()
    for node in order.tolist():
        if lengths[node, side(links, node, parents[node])] > (
            SATURATED_PROTEIN if protein else SATURATED_DNA
        ):
            ends = (node, parents[node]) if 2 * sizes[node] <= tips else (parents[node], node)
            found |= {tip for tip in walk(links, *ends, len(links))[0].tolist() if tip < tips}
    return sorted(found)
