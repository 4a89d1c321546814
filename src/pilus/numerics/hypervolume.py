"""The volume that a front dominates, up to a reference point. Every objective is minimised."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Floats

EXACT_OBJECTIVES = 5


def hypervolume(scores: Floats, reference: Floats) -> float:
    """Exact up to EXACT_OBJECTIVES, and beyond that a repeatable estimate.

    Rows that are not finite, or not better than the reference in every objective, add nothing.
    """
    import moocore

    scores = scores[(np.isfinite(scores) & (scores < reference)).all(axis=1)]
    if not len(scores):
        return 0.0
    exact = scores.shape[1] <= EXACT_OBJECTIVES
    return float((moocore.hypervolume if exact else moocore.hv_approx)(scores, ref=reference))
