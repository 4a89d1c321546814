"""Which population comes next, and when a run has done enough."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

POPULATIONS = 10, 32, 150, 360, 720, 1440, 2880
REGION_POPULATIONS = 10, 20, 40, 80, 160
EARLIEST_END, USUAL_END, LATEST_END = 2, 3, 4
"""Places in POPULATIONS."""
SMALL_SITES, MEDIUM_SITES = 900, 3000
"""Up to MEDIUM_SITES a run may end early on a small gain."""
SMALL_POPULATION, SITES_PER_EXTRA_MEMBER = 220, 16
"""The population at which it may: a small problem affords more members, and a larger needs them."""
WHOLE_SITES = 20_000
"""Above this, the regions of a tour are evolved first."""
MOST_CELLS = 30_000_000
LEAST_WHOLE_POPULATION = 300
AGREED = 2
SMALL_GAIN = 8.0
"""In mean edges. If a population gains less, the next would seldom find anything."""


class Outcome(NamedTuple):
    """What a population did.

    Attributes
    ----------
    gain
        By how many mean edges it shortened the champion.
    agreed
        How many populations in a row, with this one, have found the champion's length unaided.
    """

    gain: float
    agreed: int


@dataclass(frozen=True)
class Schedule:
    """Populations that grow, so that a stop at any time finds one of a fitting size finished.

    Attributes
    ----------
    timed
        Whether there is a time limit to use up.
    tied
        Whether most sites have two equally near neighbours, as on a grid. Such a problem has many
        tours close to the best, and needs more members to tell them apart.
    one_way
        Whether distances differ by direction. A small problem of that kind does not end early,
        since a small gain tells less there.
    """

    sites: int
    timed: bool
    tied: bool
    one_way: bool = False

    def of_regions(self, number: int) -> bool:
        """Whether the search with some number, from 0, is a sweep of regions."""
        fits = MOST_CELLS // self.sites >= LEAST_WHOLE_POPULATION
        return self.sites > WHOLE_SITES and (number < len(REGION_POPULATIONS) or not fits)

    def members(self, number: int) -> int:
        """The population of a search, or of each of its regions."""
        if self.of_regions(number):
            return REGION_POPULATIONS[min(number, len(REGION_POPULATIONS) - 1)]
        usual = POPULATIONS[min(self._rung(number), len(POPULATIONS) - 1)]
        if self._rung(number) == EARLIEST_END and self._medium:
            if self.sites > SMALL_SITES:
                usual += (self.sites - SMALL_SITES) // SITES_PER_EXTRA_MEMBER
            elif not (self.timed or self.tied):  # or else a larger one is sure to follow
                usual = SMALL_POPULATION
        return min(usual, 10 * self.sites, MOST_CELLS // self.sites)

    def ends(self, number: int, outcome: Outcome) -> bool:
        """Whether a search is the run's last."""
        if self.of_regions(number):
            last = number + 1 >= len(REGION_POPULATIONS) and self.of_regions(number + 1)
            return last and not self.timed
        rung, agreed = self._rung(number), outcome.agreed >= AGREED
        if self.timed:
            return agreed and rung >= USUAL_END
        if rung == EARLIEST_END:
            return not self.tied and (agreed or (self._medium and outcome.gain < SMALL_GAIN))
        if rung == USUAL_END:
            return not self.tied or outcome.agreed > 0 or self.sites > WHOLE_SITES
        return rung >= LATEST_END

    @property
    def _medium(self) -> bool:
        return SMALL_SITES * self.one_way < self.sites <= MEDIUM_SITES

    def _rung(self, number: int) -> int:
        return number if self.sites <= WHOLE_SITES else number - len(REGION_POPULATIONS) + USUAL_END
