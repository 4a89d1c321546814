"""When a run, or one search of a plan, stops."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from pilus.errors import InputError, check_count, check_positive


@dataclass(frozen=True, slots=True)
class Stops:
    """Limits, of which the first to be reached ends the run. None is no limit.

    Attributes
    ----------
    max_evaluations
        Never exceeded.
    max_generations
        Generations after the first population.
    max_time
        Seconds, over all sittings of a resumed run and without compilation.
    target
        A fitness that is good enough, in the user's own direction.
    patience
        Generations in a row without a better best.
    """

    max_evaluations: int | None = None
    max_generations: int | None = None
    max_time: float | None = None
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

    def on_target(self, mark: tuple[float, float], sign: float) -> bool:
        """Whether a (violation, score) is feasible and as good as the target."""
        return self.target is not None and mark[0] == 0 and mark[1] <= sign * self.target

    def reached(self, course: Course, sign: float) -> str | None:
        """The limit that has been reached at the end of a generation, if any."""
        if self.target is not None and self.on_target(course.mark, sign):
            return "target"
        if self.max_generations is not None and course.generation >= self.max_generations:
            return "max_generations"
        if self.patience is not None and course.generation - course.improved >= self.patience:
            return "patience"
        return None

    def room(self, course: Course) -> float:
        """How many more generations are sure to pass before one of these can be reached."""
        if self.target is not None:
            return 1
        return (
            min(
                math.inf if self.max_generations is None else self.max_generations,
                math.inf if self.patience is None else course.improved + self.patience,
            )
            - course.generation
        )


@dataclass(slots=True)
class Course:
    """How far a run or a search has come.

    Attributes
    ----------
    generation
        The last one finished; the first population is 0.
    mark
        The best (violation, score) so far.
    improved, improved_mark
        The last generation that renewed the patience, and the mark then.
    """

    generation: int = -1
    mark: tuple[float, float] = (math.inf, math.inf)
    improved: int = 0
    improved_mark: tuple[float, float] = (math.inf, math.inf)

    def note(self, mark: tuple[float, float], tolerance: float, renewed: bool) -> None:
        """Count a generation that ended at `mark`; `renewed` forces the patience to start anew."""
        self.generation += 1
        if mark < self.mark:
            self.mark = mark
            renewed = renewed or (mark[0], mark[1] + tolerance) < self.improved_mark
        if renewed:
            self.improved, self.improved_mark = self.generation, self.mark
