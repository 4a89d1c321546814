"""The two methods as searches."""

from __future__ import annotations

from typing import NamedTuple

from pilus.algorithms.genetic import GA
from pilus.engine.loop import Loop
from pilus.engine.population import Genes
from pilus.engine.protocols import Search
from pilus.engine.stops import Stops
from pilus.errors import InputError, check_memory
from pilus.operators.genetic.crossover import Order
from pilus.operators.genetic.mutation import Swap
from pilus.operators.transfer.transduction import Transduction
from pilus.tsp.eax.pool import BYTES_PER_CITY, MAX_MEMBERS
from pilus.tsp.search.space import Length, Tours
from pilus.tsp.search.steps import EdgeAssembly, Lead, Seed

OFFSPRING = 12
PLAIN_POPULATION = 1024
PLAIN_GENERATIONS = 100
PATH_CITIES = 50
KICKS_PER_MEMBER = 4


class Layout(NamedTuple):
    """The members of each dish, their children, and how the work is spread."""

    members: int
    offspring: int = OFFSPRING
    dishes: int = 1
    transfer: bool = False
    workers: int = 1


def check_room(sites: int, layout: Layout) -> None:
    """Refuse a population that edge assembly cannot hold."""
    if layout.members > MAX_MEMBERS:
        raise InputError(f"population must be at most {MAX_MEMBERS:,}, not {layout.members:,}")
    total = layout.members * layout.dishes
    check_memory(f"a population of {total:,}", total * sites * BYTES_PER_CITY)


def edge_assembly(space: Tours, layout: Layout, initial: Genes | None) -> Search:
    """One population of the default. The first `initial` tour of each dish is its champion."""
    given = 0 if initial is None else len(initial[0])
    lead = Lead(given >= layout.dishes, KICKS_PER_MEMBER * (layout.members + 40))
    return Search(
        space, Length(space.metric), [EdgeAssembly(layout.offspring, layout.workers)],
        layout.members, layout.dishes, [_paths(space)] if layout.transfer else [],
        [lead, Seed(given, layout.dishes)], initial,
    )  # fmt: skip


def evolved(space: Tours, layout: Layout, initial: Genes | None, seed: int) -> Genes:
    """The best tour of a small search, run to its end in this thread."""
    loop = Loop(edge_assembly(space, layout, initial), Stops(), seed)
    loop.ask()  # the steps score their own tours, so it asks for nothing
    best = loop.state.best().members
    assert best is not None
    return best.genes


def plain(space: Tours, layout: Layout, initial: Genes | None) -> Search:
    """The GA of Smedinghoff's slides: good children replace the worst tours."""
    method = GA(
        size=layout.members, dishes=layout.dishes, crossover=Order(1.0),
        mutation=Swap(rate=0.35, gene_rate=0.1), survival="steady", offspring=layout.offspring,
        transduction=_paths(space) if layout.transfer else None,
    )  # fmt: skip
    return method.plan(space, Length(space.metric), initial)


def _paths(space: Tours) -> Transduction:
    """Each dish hands a path of its best tour to the next."""
    length = max(2, min(PATH_CITIES, space.size // 4))
    return Transduction(
        donor="each-max", recipient="r-r", payload="segment", length=length, topology="ring",
        every=5,
    )  # fmt: skip
