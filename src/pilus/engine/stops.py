"""When a run, or one search of a plan, stops."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from pilus.errors import InputError, check_count, check_positive


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits on the work of a run. None is no limit.

    Parameters
    ----------
    max_evaluations
        Stop at this many evaluations, which is never exceeded.
    max_generations
        Stop after this many generations, not counting the first population.
    max_time
        Stop after this many seconds. They count from the end of reading the input, over all
        sittings of a resumed run, and without compilation.
    """

    max_evaluations: int | None = None
    max_generations: int | None = None
    max_time: float | None = None


@dataclass(frozen=True, kw_only=True)
class Stops(Budget):
    """Limits, of which the first to be reached ends the run.

    Parameters
    ----------
    target
        Stop at a fitness this good.
    patience
        Stop after this many generations in a row without a gain.
    """

    target: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        for name, least in ("max_evaluations", 1), ("max_generations", 0), ("patience", 1):
            value = getattr(self, name)
            if isinstance(value, float) and value.is_integer():  # people write 1e6
                object.__setattr__(self, name, value := int(value))
            if value is not None:
                check_count(name, value, least)
        if self.max_time is not None:
            check_positive("max_time", self.max_time)
        if self.target is not None and (
            not isinstance(self.target, Real) or math.isnan(self.target)
        ):
            raise InputError(f"target must be a number, not {self.target!r}")

    @property
    def bounded(self) -> bool:
        """Whether some limit is sure to be reached, as a target is not."""
        return any(
            limit is not None
            for limit in (self.max_evaluations, self.max_generations, self.max_time, self.patience)
        )

    def on_target(self, best_key: tuple[float, float], sign: float) -> bool:
        """Whether a (violation, score) is feasible and as good as the target."""
        return self.target is not None and best_key[0] == 0 and best_key[1] <= sign * self.target

    def reached(self, progress: Progress, sign: float) -> str | None:
        """The limit that has been reached at the end of a generation, if any."""
        if self.target is not None and self.on_target(progress.best_key, sign):
            return "target"
        if self.max_generations is not None and progress.generation >= self.max_generations:
            return "max_generations"
        if self.patience is not None and progress.generation - progress.improved >= self.patience:
            return "patience"
        return None

    def room(self, progress: Progress) -> float:
        """How many more generations are sure to pass before one of these can be reached."""
        if self.target is not None:
            return 1
        return (
            min(
                math.inf if self.max_generations is None else self.max_generations,
                math.inf if self.patience is None else progress.improved + self.patience,
            )
            - progress.generation
        )


@dataclass(slots=True)
class Progress:
    """How far a run or a search has come.

    Attributes
    ----------
    generation
        The last one finished; the first population is 0.
    best_key
        The best (violation, score) so far.
    improved, improved_key
        The last generation that renewed the patience, and the best_key then.
    """

    generation: int = -1
    best_key: tuple[float, float] = (math.inf, math.inf)
    improved: int = 0
    improved_key: tuple[float, float] = (math.inf, math.inf)

    def note(self, best_key: tuple[float, float], tolerance: float, renewed: bool) -> None:
        """Count a generation that ended at `best_key`; `renewed` restarts the patience."""
        self.generation += 1
        if best_key < self.best_key:
            self.best_key = best_key
            renewed = renewed or (best_key[0], best_key[1] + tolerance) < self.improved_key
        if renewed:
            self.improved, self.improved_key = self.generation, self.best_key
