"""The bootstrap samples that SH-aLRT and the ultrafast bootstrap score trees on."""

from __future__ import annotations

from typing import Any

import numpy as np

from pilus.engine.workers.threads import side_by_side
from pilus.numerics.arrays import Floats
from pilus.numerics.streams import new_stream
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.resampling import resample, totals

CHUNK = 50
MOST_KEPT = 2**24
"""Of more weights than this, the later chunks are drawn again whenever they are needed."""


class Samples:
    """Some samples of the sites, which are the same wherever they are drawn."""

    def __init__(self, likelihood: Likelihood, seed: int, count: int) -> None:
        self.likelihood, self.seed, self.count = likelihood, seed, count
        self._kept: dict[int, Floats] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def weights(self, sample: int) -> Floats:
        """The columns' weights in one sample."""
        return np.array(self._chunk(sample - sample % CHUNK)[sample % CHUNK])

    def totals(self, values: Floats) -> Floats:
        """The sum of each row of the columns' values in each sample: (rows, samples)."""
        firsts = range(0, self.count, CHUNK)
        return np.hstack(side_by_side(lambda first: totals(values, self._chunk(first)), firsts))

    @property
    def all_kept(self) -> bool:
        """Whether each sample is drawn only once."""
        return self.count * len(self.likelihood.patterns.weights) <= MOST_KEPT

    def _chunk(self, first: int) -> Floats:
        if (chunk := self._kept.get(first)) is None:
            count = min(CHUNK, self.count - first)
            chunk = resample(new_stream(self.seed, -1, first), self.likelihood, count=count)
            if first * chunk.shape[1] < MOST_KEPT:
                self._kept[first] = chunk
        return chunk
