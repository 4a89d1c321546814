"""How alike two motifs are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from pilus.formats.motifs import Matrix
from pilus.motif.search.strings import MIXES
from pilus.numerics.arrays import Array, Floats

_PROFILES = np.rint(12 * MIXES) - 3  # whole numbers, whose sums are exact in any order


def correlation(ours: Floats, theirs: Floats, both: bool = True) -> float:
    """Pearson's r of two probability matrices at their best offset, padded with even columns."""
    ours, theirs = ours - 0.25, theirs - 0.25
    return _overlap(ours, theirs, both) / float(np.sqrt((ours**2).sum() * (theirs**2).sum()) or 1)


def nearest(probabilities: Floats, known: Sequence[Matrix], both: bool) -> tuple[str, float]:
    """The name of the known motif that correlates best, and that correlation."""
    scores = [correlation(probabilities, other.probabilities, both) for other in known]
    best = known[int(np.argmax(scores))]
    return f"{best.name} {best.label}".strip(), max(scores)


def unlike(strings: Iterable[Array], count: int, both: bool) -> Array:
    """The first `count` strings of which none is mostly a part of an earlier one, or holds it."""
    chosen: list[tuple[Array, Floats, float]] = []
    for letters in strings:
        profile = _PROFILES[letters[letters > 0]]
        size = float((profile**2).sum())
        if all(_overlap(profile, other, both) < 0.7 * min(size, its) for _, other, its in chosen):
            chosen.append((letters, profile, size))
            if len(chosen) == count:
                break
    return np.array([letters for letters, _, _ in chosen])


def _overlap(ours: Floats, theirs: Floats, both: bool) -> float:
    """The largest sum of products over offsets and strands."""
    strands = (theirs.ravel(), theirs.ravel()[::-1])[: 1 + both]
    return float(max(np.correlate(ours.ravel(), x, "full")[3::4].max() for x in strands))
