"""The default method: a search for laws, beside one for sums of evolved terms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.protocols import Meeting, Search, Step
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_option
from pilus.gp.data.losses import Loss
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula
from pilus.gp.interpreter.execution import ARITHMETICS, function_names, symbols_of
from pilus.gp.interpreter.trees import Alphabet
from pilus.gp.laws.declarations import definitions, dimensions_of, grammar_of, read
from pilus.gp.laws.groups import Family, best_family
from pilus.gp.laws.nodes import Node
from pilus.gp.laws.problem import Problem
from pilus.gp.laws.steps import PATIENCE, ROOM, Laws
from pilus.gp.laws.tidying import tidy
from pilus.gp.laws.writing import law_of
from pilus.gp.sums.choosing import Front, choose, or_linear
from pilus.gp.sums.finishing import clipped
from pilus.gp.sums.penalised import PenalisedError
from pilus.gp.sums.scales import Scales
from pilus.gp.sums.steps import Breed, FitAndPrune, Forests, keep_front, offer
from pilus.gp.sums.terms import MAX_TERMS
from pilus.gp.sums.verdict import EvolvedSums, found_laws, with_laws
from pilus.operators.genetic.selection import Tournament
from pilus.operators.genetic.survival import Generational
from pilus.operators.transfer.transduction import Transduction

MAX_SIZE = 1000
USUAL_SIZE = 70
SEARCHED_GROUPS = 4
_OF_LAWS = "pow", "asin", "atan", "abs", "min", "max"
"""The functions that only laws use."""


@stored_as("Sums", revision=3)
@dataclass(frozen=True, kw_only=True)
class Sums:
    """A search for laws, beside tree GP in which each term of a sum has its own linear scaling.

    Attributes
    ----------
    functions
        Those that a formula may use. Besides the default ones there are abs, min and max.
    define
        Further functions, each a formula such as "sinh(u) = (exp(u) - exp(-u))/2".
    template
        The form of the formula, with free parts, such as "f(a)*exp(-g(b))".
    units
        The unit of the target and of the inputs, by name. A formula must agree with them.
    loss
        "squared", "absolute", "balanced_accuracy" or a function.
    tournament
        The entrants of each tournament.
    size, dishes
        The sums in each dish, and the number of dishes: by default 64 and 2, or for classes
        32 and 4. Several targets or groups have one dish each.
    max_size
        The most nodes of a formula in the user's units, counted as SymPy does. Without it, each
        dish's sum has at most 70, and the terms of all dishes may be pooled.
    transfer_every
        The generations between transfers; 0 for none. By default, the dishes of several targets
        or groups pass laws every 2 generations, and those of one target pass nothing.
    clip
        Hold the output within the target's range, widened by a quarter each way.
    search_rows
        A larger table is searched on a sample of this many rows.
    """

    functions: str | Sequence[str] = "+ - * / aq square sqrt pow exp log sin cos tanh asin atan"
    define: Sequence[str] = ()
    template: str | None = None
    units: Mapping[str, str] | None = None
    loss: Loss = "squared"
    max_size: int | None = None
    size: int | None = None
    dishes: int | None = None
    tournament: int = 2
    transfer_every: int | None = None
    clip: bool | None = None
    search_rows: int = 8192

    def __post_init__(self) -> None:
        for name in function_names(self.functions) or [""]:
            if callable(name):
                raise InputError("give your own function as a formula: define='f(u) = u*exp(u)'")
            check_option("a function", name, [*ARITHMETICS["floats"], *_OF_LAWS])
        definitions(self.define)
        for name, least in ("size", 4), ("dishes", 1), ("max_size", 5), ("search_rows", 64):
            check_count(name, least if getattr(self, name) is None else getattr(self, name), least)
        check_count("transfer_every", self.transfer_every or 0, 0)
        if (self.max_size or 0) > MAX_SIZE:
            raise InputError(f"max_size is over the limit of {MAX_SIZE} for sums; lower it")
        if self.units is not None and not isinstance(self.units, Mapping):
            raise InputError("units are a dict by column, as in {'v': 'm/s', 'y': 'J'}")

    @property
    def stops(self) -> Stops:
        only_laws = self.template is not None or self.units is not None
        return Stops(max_generations=400 if only_laws else 1000, patience=PATIENCE)

    def search(
        self, tables: Sequence[Observations], targets: Sequence[str], start: str | None,
        weighted: bool, grouped: bool,
    ) -> Search:  # fmt: skip
        """One search for all the tables, each a target or a group.

        `weighted` says that the rows' weights state the noise.
        """
        first, names = tables[0], function_names(self.functions)
        formula = None if start is None else read(start, first.names, definitions(self.define))
        only_laws = grouped or self.template is not None or self.units is not None
        has_laws = not first.classes and self.loss == "squared"
        if not has_laws and (only_laws or self.define or len(tables) > 1):
            raise InputError(
                "units, a template, defined functions, groups and several targets need a target "
                "that is a quantity, and the squared loss"
            )
        size, dishes = (32, 4) if first.classes else (64, 2)
        size = 1 if only_laws else self.size or size
        searched = tables[: SEARCHED_GROUPS if grouped else None]
        dishes = self.dishes or dishes if len(tables) == 1 else len(searched) * (self.dishes or 1)
        samples = [table.sample(self.search_rows) for table in tables]
        fitnesses = list(map(self._fitness, samples, searched))
        fitness = fitnesses[0]
        fitness.targets = fitnesses
        steps: list[Step] = [Breed(Tournament(self.tournament)), FitAndPrune(), keep_front]
        steps += [Generational(1), offer]
        opening: list[Step] = [FitAndPrune(True), keep_front]
        meetings: list[Meeting] = []
        if len(tables) == 1 and not only_laws:
            meetings += transfers(self.transfer_every or 0, dishes, 16)
        laws = None
        if only_laws or (has_laws and ("*" in names or self.define or {*names} & {*_OF_LAWS})):
            problems = self._problems(samples, targets, weighted, grouped)
            starts = [] if formula is None else [_as_start(formula, problems[0])]
            rival = None if only_laws else EvolvedSums()
            passes = self.transfer_every != 0
            laws = Laws(
                problems[: len(searched)], starts, rival, self.transfer_every or 2, passes, problems
            )
            steps = [laws] if only_laws else [*steps, laws]
            opening = [laws] if only_laws else [*opening, laws]
            meetings.append(laws)
        symbols = symbols_of([name for name in names if name not in _OF_LAWS] or ["+"])
        alphabet = Alphabet(symbols, np.zeros(1, np.float32), len(first.names), 0)
        room = max(2 * fitness.max_size, 2 * MAX_TERMS, ROOM)
        space = Forests(alphabet, first.names, room, fitness=fitness, laws=laws)
        initial = None
        if formula is not None and not only_laws:
            initial = space.starting(formula, dishes * (size // 4))
        tolerance = 1e-4 * fitness.unit if self.loss == "squared" and not laws else 0.0
        return Search(
            space, fitness, steps, size, dishes, meetings, opening, initial, tolerance=tolerance
        )

    def _fitness(self, sample: Observations, observed: Observations) -> PenalisedError:
        room = 4 if self.clip and self.max_size else 0
        limit = max((self.max_size or USUAL_SIZE) - room, 5)
        return PenalisedError(sample, Scales.of(sample, observed), self.loss, limit)

    def _problems(
        self, samples: Sequence[Observations], targets: Sequence[str], weighted: bool, grouped: bool
    ) -> list[Problem]:
        problems, known = list[Problem](), definitions(self.define)
        for table, target in zip(samples, targets, strict=True):
            if grouped and problems:
                grammar = problems[0].grammar
            else:
                rows = samples if grouped else [table]
                x, y = np.concatenate([r.x for r in rows]), np.concatenate([r.y for r in rows])
                units = self.units
                dimensions = None if units is None else dimensions_of(units, table.names, target)
                functions = function_names(self.functions)
                grammar = grammar_of(x, y, table.names, functions, known, self.template, dimensions)
            problems.append(Problem(table, grammar, not weighted))
        return problems

    def front(self, search: Search, state: State, observed: Observations, place: int) -> Front:
        """The formulas for one of the targets."""
        space = cast(Forests, search.space)
        fitness, laws = space.fitness.targets[place], space.laws
        dishes = state.dishes[place :: len(space.fitness.targets)]
        whole = fitness.sample if len(observed.y) <= self.search_rows else observed
        limit, front = self.max_size and fitness.max_size, None
        if laws is None or laws.rival:
            front = choose(fitness, dishes, whole, limit)
        if laws:
            found = found_laws(laws, dishes)
            front = with_laws(front, found, laws.problems[place], fitness, whole, limit)
        assert front
        free = not limit and self.loss == "squared" and (laws is None or laws.rival)
        front = or_linear(front, fitness, whole) if free and not observed.classes else front
        if not self.clip or observed.classes:
            return front
        low, high = observed.y.min(), observed.y.max()
        return front._replace(models=[[clipped(each[0], low, high)] for each in front.models])

    def family(self, search: Search, state: State) -> tuple[Family, Problem]:
        """The one form for all groups, and the first group's problem."""
        laws = cast(Laws, cast(Forests, search.space).laws)
        count = len(laws.problems)
        found = [law for k in range(count) for law in found_laws(laws, state.dishes[k::count])[:4]]
        return best_family(found, [problem.many for problem in laws.groups]), laws.groups[0]


def _as_start(formula: Formula, problem: Problem) -> Node:
    if problem.grammar.parts is not None:
        raise InputError("give a template or a starting formula, not both")
    try:
        return tidy(law_of(formula), problem.grammar.positive)
    except (ArithmeticError, ValueError):
        raise InputError("a constant part of the starting formula has no value") from None


def transfers(every: int, dishes: int, length: int) -> list[Transduction]:
    """Each dish's best gives a piece to a random member of the next."""
    transfer = Transduction(1.0, "each-max", "r-r", "segment", length, "ring", max(every, 1))
    return [transfer] if every and dishes > 1 else []
