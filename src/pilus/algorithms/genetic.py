"""The genetic algorithm, and the papers' variants of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Meeting, Search, Space, Step
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_option
from pilus.operators.genetic.crossover import SBX, Order, TwoPoint, Uniform
from pilus.operators.genetic.mutation import BitFlip, Inversion, Polynomial, Redraw
from pilus.operators.genetic.selection import Roulette, Select, Selection, Tournament
from pilus.operators.genetic.survival import Evaluate, Generational, SteadyState
from pilus.operators.neighbours import Exchange
from pilus.operators.transfer.conjugation import Conjugation
from pilus.operators.transfer.infection import Infection, RunInfection
from pilus.operators.transfer.transduction import Transduction
from pilus.options import documented
from pilus.spaces.permutation import Permutation
from pilus.spaces.subset import Subset
from pilus.spaces.vectors import Bits, Real, Vector


@stored_as("GA")
@dataclass(frozen=True, kw_only=True)
class GA:
    """A genetic algorithm, which breeds each generation by selection, crossover and mutation.

    Attributes
    ----------
    selection
        How parents are chosen, such as `Tournament`, `Roulette` or `Rank`.
    elitism
        How many of the best members outlive a generation.
    size, dishes
        The members of each dish, and the number of dishes.
    crossover, mutation
        Steps on the brood. By default, ones that suit the space.
    survival
        "generational": the children replace the members, but for the `elitism` best.
        "steady": the children compete with the members for their places.
    offspring
        The children of a steady generation; by default a fifth of `size`.
    infection
        A step on the members after survival, such as `Infection`.
    transduction
        A meeting of the dishes, such as `Transduction`.
    """

    size: int = 100
    selection: Selection = Tournament(2)
    crossover: Step | None = None
    mutation: Step | None = None
    elitism: int = 1
    survival: str = "generational"
    offspring: int | None = None
    dishes: int = 1
    infection: Step | None = None
    transduction: Meeting | None = None

    def __post_init__(self) -> None:
        check_count("size", self.size, 2)
        check_count("dishes", self.dishes)
        check_count("elitism", self.elitism, 0)
        check_option("survival", self.survival, ("generational", "steady"))
        if self.elitism >= self.size:
            raise InputError(f"elitism ({self.elitism}) must be below size ({self.size})")
        if self.offspring is not None:
            check_count("offspring", self.offspring)
            if self.survival != "steady":
                raise InputError('offspring goes with survival="steady"')
        if self.transduction is not None and self.dishes < 2:
            raise InputError("transduction needs dishes=2 or more")
        for name, method, example in (
            ("selection", "choose", "Tournament(2)"),
            ("crossover", "__call__", "TwoPoint()"),
            ("mutation", "__call__", "Redraw()"),
            ("infection", "__call__", "Infection()"),
            ("transduction", "meet", "Transduction()"),
        ):
            given = getattr(self, name)
            if given is not None and (isinstance(given, type) or not hasattr(given, method)):
                raise InputError(f"{name} must be an operator like pilus.{example}, not {given!r}")
        self.after_survival()
        self.meetings()

    def plan(self, space: Space, fitness: Fitness, initial: Genes | None) -> Search:
        steps = self.steps(space)
        return Search(
            space, fitness, steps, self.size, self.dishes, self.meetings(), initial=initial
        )

    def steps(self, space: Space) -> list[Step]:
        """One dish's generation."""
        crossover, mutation = self.usual_operators(space)
        steady = self.survival == "steady"
        children = (self.offspring or max(2, self.size // 5)) if steady else None
        steps = (
            Select(self.selection, children),
            self.crossover or crossover,
            self.mutation or mutation,
            Evaluate(),
            SteadyState() if steady else Generational(self.elitism),
            self.after_survival(),
        )
        return [step for step in steps if step is not None]

    def usual_operators(self, space: Space) -> tuple[Step, Step | None]:
        """The crossover and the mutation for a space, where none is given."""
        if isinstance(space, Bits):
            return Uniform(), BitFlip()
        if isinstance(space, Real):
            return SBX(), Polynomial()
        if isinstance(space, Vector):
            return Uniform(), Redraw()
        if isinstance(space, Subset):
            return Order(), Exchange()
        if isinstance(space, Permutation):
            return Order(), Inversion(rate=0.3)
        return Conjugation(), None

    def after_survival(self) -> Step | None:
        return self.infection

    def meetings(self) -> Sequence[Meeting]:
        return () if self.transduction is None else (self.transduction,)


@documented
@stored_as("PETRI")
@dataclass(frozen=True, kw_only=True)
class PETRI(GA):
    """A GA with transduction between dishes (Perales-Gravan et al. 2013).

    The defaults are the paper's Michalewicz set-up. Raw roulette, no elitism, and mutation of
    one gene in 5% of the chromosomes fill gaps in its text.

    Parameters
    ----------
    transduction_rate, donor, recipient, payload, segment_length, topology, every
        The `rate`, the `length` and the other parameters of `Transduction`.
    """

    size: int = 500
    dishes: int = 4
    selection: Selection = Roulette(raw=True)
    elitism: int = 0
    transduction_rate: float = 1.0
    donor: str = "max-max"
    recipient: str = "roul-r"
    payload: str = "chromosome"
    segment_length: int | None = None
    topology: str = "all"
    every: int = 1

    def usual_operators(self, space: Space) -> tuple[Step, Step | None]:
        for kind, mutation in (Bits, BitFlip), (Vector, Redraw), (Permutation, Inversion):
            if isinstance(space, kind):
                return Conjugation(), mutation(rate=0.05)
        return Conjugation(), None

    def meetings(self) -> Sequence[Meeting]:
        own = Transduction(
            self.transduction_rate, self.donor, self.recipient, self.payload, self.segment_length,
            self.topology, self.every, raw=self.selection == Roulette(raw=True),
        )  # fmt: skip
        return super().meetings() or ((own,) if own.rate and self.dishes > 1 else ())


@dataclass(frozen=True, kw_only=True)
class _ViralGA(GA):
    """A GA with viruses.

    Parameters
    ----------
    viruses
        The number of viruses in each dish.
    infection_rate
        The share of the members that is infected in each generation.
    """

    viruses: int = 10
    infection_rate: float = 0.2

    def usual_operators(self, space: Space) -> tuple[Step, Step | None]:
        if isinstance(space, Vector):
            return TwoPoint(0.8), BitFlip() if isinstance(space, Bits) else Redraw()
        return super().usual_operators(space)


@documented
@stored_as("RIGA")
@dataclass(frozen=True, kw_only=True)
class RIGA(_ViralGA):
    """A GA with retroviral infection (Moreira, Teixeira and Oliveira 2010).

    The six viral parameters are the paper's. Their values are ours.

    Parameters
    ----------
    viral_elitism, internal_rate, weakest_infection, single_infection
        The `elitism`, `internal_rate`, `weakest` and `single` of `Infection`.
    """

    viral_elitism: float = 0.3
    internal_rate: float = 0.5
    weakest_infection: bool = False
    single_infection: bool = False

    def after_survival(self) -> Step:
        return self.infection or Infection(
            rate=self.infection_rate,
            viruses=self.viruses,
            elitism=self.viral_elitism,
            internal_rate=self.internal_rate,
            weakest=self.weakest_infection,
            single=self.single_infection,
        )


@documented
@stored_as("VEGA")
@dataclass(frozen=True, kw_only=True)
class VEGA(_ViralGA):
    """A GA whose viruses are runs cut from hosts (Kubota et al. 1996); see `RunInfection`.

    Parameters
    ----------
    infectivity
        How many harmful infections a new virus survives.
    """

    infectivity: int = 5

    def after_survival(self) -> Step:
        return self.infection or RunInfection(
            rate=self.infection_rate, viruses=self.viruses, infectivity=self.infectivity
        )


@documented
@stored_as("InfectionGA")
@dataclass(frozen=True, kw_only=True)
class InfectionGA(VEGA):
    """VEGA's infection in place of mutation (Guedes et al., as RIGA's paper tells it)."""

    def usual_operators(self, space: Space) -> tuple[Step, Step | None]:
        return super().usual_operators(space)[0], None
