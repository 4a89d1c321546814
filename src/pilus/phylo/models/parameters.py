"""The layout of a genome's `parameters`, which have one row for each partition."""

from __future__ import annotations

import numpy as np

MOST_FREE_RATES = 10

EXCHANGES = slice(0, 6)
"""Of DNA: AC, AG, AT, CG, CT and GT."""
SHAPE, INVARIANT = 6, 7
"""The gamma shape, and the share of invariant sites."""
MODEL = 8
"""Which of the partition's models it follows."""
SPEED = 9
"""The partition's rate, by which the tree's lengths are multiplied."""
GROUP = 10
"""The first of the partitions that it is merged with, which all have the same row."""
FREQUENCIES = 11
RATES = FREQUENCIES + 20
SHARES = RATES + MOST_FREE_RATES
"""Where the states' frequencies, the free rates and their shares start. Only ratios count."""
COUNT = SHARES + MOST_FREE_RATES

LOWER, UPPER = np.full(COUNT, 1e-4), np.full(COUNT, 1e4)
LOWER[[SHAPE, INVARIANT]], UPPER[[SHAPE, INVARIANT]] = (0.02, 1e-6), (1000.0, 0.99)
