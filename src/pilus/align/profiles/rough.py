"""A rough alignment from anchors alone, for a run that is cut short."""

from __future__ import annotations

import numpy as np

from pilus.align.pairs.anchors import anchored, extended
from pilus.align.pairs.words import Words
from pilus.align.profiles.grouping import spanning
from pilus.numerics.arrays import Array, Floats, Ints

HUBS = 1000


def laid_out(
    sequences: list[Array], sketches: Array, words: Words, scores: Floats
) -> tuple[list[Ints], int]:
    """Each residue's place in a root sequence or -1, and the length of that root.

    A sequence that has few anchors in the root also follows those in its nearest hub.
    """
    count, unknown = len(sequences), len(scores) - 1
    hubs = np.linspace(0, count - 1, min(count, HUBS)).astype(np.int64)
    root = int(np.argmax([np.count_nonzero(sequences[hub] < unknown) for hub in hubs]))
    target, own = sequences[hubs[root]], sketches[hubs]
    links = [(hubs[a], hubs[b]) for a, b in spanning(words.distances(own, own), root)]
    for rest in np.array_split(np.setdiff1d(np.arange(count), hubs), 1 + count // HUBS):
        links += zip(rest, hubs[words.distances(sketches[rest], own).argmin(axis=1)], strict=True)
    laid = {hubs[root]: np.arange(len(target))}
    for k, hub in links:
        sure = anchored(sequences[k], target, scores)[0]
        if 2 * np.count_nonzero(sure >= 0) < len(sure):
            near = np.append(laid[hub], -1)[anchored(sequences[k], sequences[hub], scores)[0]]
            sure = max(sure, near, key=lambda partners: np.count_nonzero(partners >= 0))
        laid[k] = extended(sure, len(target))
    return [laid[k] for k in range(count)], len(target)
