"""The options of every search, and those of `minimize` and its kin."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from pilus.engine.execution import Execution
from pilus.engine.stops import Stops
from pilus.errors import InputError, check_counts, check_option
from pilus.options import values_of

if TYPE_CHECKING:
    from pilus.algorithms.protocol import Algorithm
    from pilus.api.run import Status
    from pilus.problems.problem import Problem


@dataclass(frozen=True, kw_only=True)
class RunOptions(Stops, Execution):
    """What every search takes. A tool's options are a subclass.

    Parameters
    ----------
    callback
        Called with a `Status` after each generation; returning True stops the run.
    """

    callback: Callable[[Status], Any] | None = None

    def __post_init__(self) -> None:
        Stops.__post_init__(self)
        Execution.__post_init__(self)
        if self.callback is not None and not callable(self.callback):
            raise InputError(f"callback must be a function, not {self.callback!r}")

    def stops(self, usual: Stops | None = None) -> Stops:
        """The user's stops, or the usual ones if theirs might never fire."""
        if self.bounded or usual is None:
            return Stops(**values_of(self, Stops))
        chasing = self.target is not None and usual.max_evaluations is not None
        return replace(usual, target=self.target, patience=None if chasing else usual.patience)


@dataclass(frozen=True, kw_only=True)
class SearchOptions(RunOptions):
    """How a problem is searched.

    Parameters
    ----------
    algorithm
        The search method, such as ``GA(size=200)``. By default Pilus chooses one for the space.
    initial
        Genomes for the first population.
    on_error
        What to do when the fitness fails. "raise" saves the run and stops it, and "worst" ranks
        the genome last and goes on.
    x0
        A guess, which is scored first. Without a space, the genes are reals with no bounds.
    sigma
        The length of the first steps from `x0`: one number, or one for each gene. By default it is
        a quarter of each gene's size in `x0`.
    batch
        How many genomes can be scored at once. The default algorithm then asks for at least that
        many at a time.
    asynchronous
        Whether each worker gets a new genome as soon as it is idle. The answer then depends on
        the timing as well as on the seed.
    """

    algorithm: Algorithm | None = None
    initial: Sequence[Any] | None = None
    on_error: str = "raise"
    x0: Any = None
    sigma: Any = None
    batch: int | None = None
    asynchronous: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("on_error", self.on_error, ("raise", "worst"))
        check_counts(self, batch=1)

    def with_guess_of(self, problem: Problem) -> Self:
        """These options, with a problem's own `x0` and `sigma` where they give none."""
        names = [name for name in ("x0", "sigma") if getattr(self, name) is None]
        return replace(self, **{name: getattr(problem, name) for name in names})


@dataclass(frozen=True)
class OptimizeOptions(SearchOptions):
    """The arguments of `optimize`.

    Parameters
    ----------
    problem
        A fitness with its space and its direction.
    """

    problem: Problem


@dataclass(frozen=True, kw_only=True)
class Objective(SearchOptions):
    """What is known of a fitness. Where these are left out, a `Problem` brings its own.

    Parameters
    ----------
    direction
        For several objectives, "minimize" or "maximize" for each.
    reference
        For several objectives, the point from which the front's hypervolume is measured.
    noisy
        Whether the fitness is stochastic. It is then called as ``fitness(genome, rng)``, no score
        is reused, and the winner is reported as the mean of fresh evaluations.
    """

    direction: str | Sequence[str] | None = None
    reference: Sequence[float] | None = None
    noisy: bool | None = None


@dataclass(frozen=True)
class MinimizeOptions(Objective):
    """The arguments of `minimize` and `maximize`.

    Parameters
    ----------
    fitness
        The function to optimise, plain or compiled with ``numba.njit``. It gets a copy of one
        genome, and returns a number, a number for each objective, or an `Outcome`. A genome that
        gives NaN ranks last. A `Problem` may be given instead, and then brings its own space.
    space
        The possible genomes, such as ``Real(-5, 5, size=10)`` or a list of (low, high) pairs.
        With a dict of spaces, each genome is a dict.
    vectorized
        Whether the fitness and constraints take a 2-D array with one genome in each row.
    constraints
        Functions of a genome that are <= 0 when met; see also `Equality` and `Cheap`.
    args
        Further arguments of the fitness, which follow the genome.
    """

    fitness: Callable[..., Any] | Problem
    space: Any = None
    _: KW_ONLY
    vectorized: bool | None = None
    constraints: Sequence[Callable[..., Any]] | None = None
    args: Any = None


@dataclass(frozen=True)
class AskTellOptions(Objective):
    """The arguments of `Optimizer`.

    Parameters
    ----------
    space
        The possible genomes, such as ``Real(-5, 5, size=10)``. With a dict of spaces, each genome
        is a dict.
    constrained
        Whether `tell` also takes the values of constraints.
    """

    space: Any = None
    _: KW_ONLY
    constrained: bool = False
