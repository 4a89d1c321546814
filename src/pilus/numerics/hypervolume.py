"""The volume that a front dominates, up to a reference point. Every objective is minimised."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Floats, Ints, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import new_stream, uniform

EXACT_OBJECTIVES = 4
SAMPLES = 200_000


def hypervolume(scores: Floats, reference: Floats) -> float:
    """Exact for two to EXACT_OBJECTIVES, and beyond that from SAMPLES fixed random points.

    Rows that are not finite, or not better than the reference in every objective, add nothing.
    """
    sides = reference - scores
    sides = sides[((sides > 0) & (sides < np.inf)).all(axis=1)]
    if not len(sides):
        return 0.0
    if sides.shape[1] > EXACT_OBJECTIVES:
        box = sides.max(axis=0)
        return float(box.prod() * _share_covered(new_stream(0), sides / box))
    # Each row is a box at the origin. Missing sides of 1 make every case one of four dimensions.
    sides = np.pad(sides, [(0, 0), (0, EXACT_OBJECTIVES - sides.shape[1])], constant_values=1.0)
    sides = sides[np.argsort(-sides[:, 0])]
    return _union(sides, np.unique(sides[:, 2]), np.unique(sides[:, 3]))


@kernel
def _union(sides: Floats, heights: Floats, depths: Floats) -> float:
    """Sum the areas of the slices at each height and depth; the rows come widest first."""
    volume, last_depth = 0.0, 0.0
    for depth in depths:
        rows: Ints = np.nonzero(sides[:, 3] >= depth)[0]
        last_height = 0.0
        for height in heights:
            area = reach = 0.0
            for row in rows:
                if sides[row, 2] >= height and sides[row, 1] > reach:
                    area += sides[row, 0] * (sides[row, 1] - reach)
                    reach = sides[row, 1]
            volume += area * (height - last_height) * (depth - last_depth)
            last_height = height
        last_depth = depth
    return volume


@kernel
def _share_covered(stream: Stream, sides: Floats) -> float:
    point, hits = np.empty(sides.shape[1]), 0
    for _ in range(SAMPLES):
        for k in range(len(point)):
            point[k] = uniform(stream)
        for row in range(len(sides)):
            inside = True
            for k in range(len(point)):
                inside &= point[k] < sides[row, k]
            if inside:
                hits += 1
                break
    return hits / SAMPLES
