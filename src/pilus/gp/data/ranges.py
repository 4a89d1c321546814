"""Where the inputs of new rows may lie."""

from __future__ import annotations

import numpy as np

from pilus.numerics.arrays import Floats

NEAR, FAR = 0, 2
"""The columns of a box that hold each input's lower end, with its upper end after it."""


def widened(low: Floats, high: Floats) -> Floats:
    """The near box, in which new rows are expected, and the far one, which a rare row may reach.

    They are wider by a tenth and by a half each way, but never cross zero.
    """
    ends = []
    for share, least in (0.1, 0.5), (0.5, 1e-3):
        margin = share * (high - low)
        ends.append(np.where(low >= 0, np.maximum(low - margin, least * low), low - margin))
        ends.append(np.where(high <= 0, np.minimum(high + margin, least * high), high + margin))
    return np.column_stack(ends)
