"""The two methods as searches, and the population that a time budget allows."""

from __future__ import annotations

from pilus.algorithms.genetic import GA
from pilus.engine.population import Genes
from pilus.engine.protocols import Search
from pilus.errors import InputError, check_memory
from pilus.operators.genetic.crossover import Order
from pilus.operators.genetic.mutation import Swap
from pilus.operators.transfer.transduction import Transduction
from pilus.tsp.eax.pool import BYTES_PER_CITY, MAX_MEMBERS
from pilus.tsp.search.space import Length, Tours
from pilus.tsp.search.steps import EdgeAssembly, Seed

OFFSPRING = 12
POPULATION = 350
SMALL_CELLS = 190_000
SMALL_POPULATION = 500
LEAST_POPULATION = 4
USUAL_CELLS = 30_000_000
PLAIN_POPULATION = 1024
PLAIN_GENERATIONS = 100
PATH_CITIES = 50


def population_for(size: int, dishes: int, seconds: float | None) -> int:
    """The members of each dish. With `seconds`, no more than can converge within them."""
    # Small problems converge in few generations, and can afford more members against it.
    members = max(POPULATION, min(SMALL_POPULATION, SMALL_CELLS // size))
    members = min(members, 10 * size, USUAL_CELLS // size)
    if seconds is not None:
        members = min(members, int(0.8 * seconds / member_seconds(size)))
    return max(LEAST_POPULATION, members // dishes)


def member_seconds(size: int) -> float:
    """What one member costs from seeding to convergence, fitted on one core of an AMD EPYC."""
    return float(2.2e-6 * size * (1 + size / 2500) ** 0.62)


def edge_assembly(
    space: Tours, size: int, dishes: int, offspring: int, transfer: bool, initial: Genes | None
) -> Search:
    """The default. With `transfer`, each dish hands a path of its best tour to the next."""
    if size > MAX_MEMBERS:
        raise InputError(f"population must be at most {MAX_MEMBERS:,}, not {size:,}")
    check_memory(f"a population of {size * dishes:,}", size * dishes * space.size * BYTES_PER_CITY)
    seed = Seed(0 if initial is None else len(initial[0]), dishes)
    return Search(
        space, Length(space.metric), [EdgeAssembly(offspring)], size, dishes,
        [_paths(space)] if transfer else [], [seed], initial,
    )  # fmt: skip


def plain(
    space: Tours, size: int, dishes: int, offspring: int, transfer: bool, initial: Genes | None
) -> Search:
    """The GA of Smedinghoff's slides: good children replace the worst tours."""
    method = GA(
        size=size, dishes=dishes, crossover=Order(1.0), mutation=Swap(rate=0.35, gene_rate=0.1),
        survival="steady", offspring=offspring, transduction=_paths(space) if transfer else None,
    )  # fmt: skip
    return method.plan(space, Length(space.metric), initial)


def _paths(space: Tours) -> Transduction:
    length = max(2, min(PATH_CITIES, space.size // 4))
    return Transduction(
        donor="each-max", recipient="r-r", payload="segment", length=length, topology="ring",
        every=5,
    )  # fmt: skip
