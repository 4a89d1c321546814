"""Sharp motifs with few sites, which the strings pass over: found by likelihood, in a large set."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pilus.engine.protocols import Memory
from pilus.motif.data.bases import UNKNOWN, Bases
from pilus.motif.data.contrast import TEST, Contrast, for_each
from pilus.motif.likelihood.climb import search
from pilus.motif.likelihood.text import Background
from pilus.motif.matrices.similarity import ALIKE, correlation
from pilus.motif.search.refine import polished
from pilus.motif.search.strings import ANY
from pilus.motif.search.verdicts import is_repeat, probabilities_of
from pilus.numerics.arrays import Array

SEEDS = 200
MATRICES = 12
BASES = 300_000
"""Only so many bases are searched, those of the strongest peaks if they have scores."""

_CODES = np.full(16, -1, np.int8)
_CODES[[1, 2, 4, 8, ANY]] = 0, 1, 2, 3, UNKNOWN


def rare_matrices(training: Contrast, longest: int, words: Array, _: Memory) -> list[Memory]:
    """Unlike matrices, grown from the likelihood's own seeds and from `words`; see `rated`."""
    is_test, both = training.groups == TEST, training.both
    rows = training.rows[is_test][np.argsort(-training.emphasis[is_test], kind="stable")]
    rows = rows[: 1 + training.bases.lengths[rows].cumsum().searchsorted(BASES)]
    bases = training.bases.reordered(rows)
    background = Background.of(bases, both, longest)
    inputs: list[Callable[[Bases], Any]] = [partial(background.seeds, count=SEEDS), background.text]
    seeds, text = for_each(training, lambda make: make(bases), inputs)
    seeds = np.concatenate([seeds, _CODES[words[: SEEDS // 2]]])
    found: list[Memory] = []
    for model in search(text, seeds):
        matrix = {"counts": model.filled(training.background), "likelihood": model.score}
        shares = probabilities_of(matrix)
        if not is_repeat(shares) and all(
            correlation(shares, probabilities_of(x), both) < ALIKE for x in found
        ):
            found.append(matrix)
            if len(found) == MATRICES:
                break
    return rated(training, longest, found, 2)


def rated(training: Contrast, longest: int, matrices: list[Memory], passes: int) -> list[Memory]:
    """Some matrices, refined and each with a "score", best first.

    It is their enrichment with no cost of columns, which their likelihood has paid for, and a
    little more for that likelihood.
    """

    def rate(matrix: Memory) -> Memory:
        fitted = polished(training, matrix["counts"], longest, passes)
        score = fitted.enrichment + min(matrix["likelihood"] / 10, 10)
        return matrix | {"counts": fitted.counts, "score": score}

    return sorted(for_each(training, rate, matrices), key=lambda matrix: -matrix["score"])
