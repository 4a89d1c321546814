"""Plain tree and linear GP, whose programs are the formulas; and the papers' set-ups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Search, Step
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_option, check_rate
from pilus.gp.classic.registers import Breeding, Contests, Registers
from pilus.gp.classic.scoring import ProgramError, line_through
from pilus.gp.classic.variation import CROSSOVERS, ReplaceLosers, Variation, VaryTrees
from pilus.gp.data.losses import Loss, probabilities, surprise
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Builder, Formula
from pilus.gp.interpreter.execution import ARITHMETICS, symbols_of
from pilus.gp.interpreter.trees import Alphabet, Trees
from pilus.gp.sums.method import transfers
from pilus.gp.sums.scales import as_genome
from pilus.numerics.arrays import Array
from pilus.numerics.streams import generator, new_stream
from pilus.operators.genetic.selection import Select, Tournament
from pilus.operators.genetic.survival import Evaluate, Generational
from pilus.options import documented

MAX_SIZE = 100_000
CONSTANTS = "uniform", "integers", "tangent"


@dataclass(frozen=True, kw_only=True)
class _Classic:
    """What tree and linear GP share.

    Attributes
    ----------
    functions
        Those that a program may use.
    max_size
        The most nodes of a tree, or instructions of a linear program.
    size, dishes
        The members of each dish, and the number of dishes.
    arithmetic
        "floats", with x / 0 = 0; "tinygp", with x / y = x for abs(y) <= 0.001; or "bytes".
    constants
        Numbers; or "uniform" (100 from -5 to 5), "integers" (0 to 127), or "tangent" (100, of
        which half lie within 10 of zero).
    constant_rate
        The constants' share of the leaves, or of the second operands.
    scaling
        Give each output its best slope and offset before it is scored.
    loss
        By default squared error; for classes without scaling, balanced accuracy.
    generations
        How long it runs if no stop is given.
    transfer_every
        The generations between transfers of a piece to the next dish; 0 for none.
    batch
        In steady state, how many children are scored together; by default 4% of the members.
    share
        Compute the subtrees that a batch has in common once. It changes only the speed.
    """

    functions: str | Sequence[str] = "+ - * /"
    arithmetic: str = "floats"
    constants: str | Sequence[float] = "uniform"
    constant_rate: float = 0.3
    scaling: bool = True
    loss: Loss | None = None
    max_size: int = 50
    size: int = 1000
    dishes: int = 1
    transfer_every: int = 0
    generations: int = 200
    batch: int | None = None
    share: bool = True

    def __post_init__(self) -> None:
        symbols_of(self.functions, self.arithmetic)
        self._constants()
        check_rate("constant_rate", self.constant_rate)
        for name, least in ("max_size", 1), ("size", 8), ("dishes", 1), ("transfer_every", 0):
            check_count(name, getattr(self, name), least)
        if self.max_size > MAX_SIZE:
            raise InputError(f"max_size is over the limit of {MAX_SIZE:,}; lower it")
        if self.batch is not None:
            check_count("batch", self.batch, 2)

    @property
    def stops(self) -> Stops:
        return Stops(max_generations=self.generations)

    def front(
        self, search: Search, state: State, observed: Observations
    ) -> tuple[list[list[Formula]], int]:
        """The best program, with its scaling; for classes, scaled to be a logit."""
        best = state.best().members
        program = search.space.decode((best or state.dishes[0].members).genes, 0)
        with np.errstate(all="ignore"):
            output = np.nan_to_num(program(observed.x), posinf=0, neginf=0)
            slope, offset = 1.0, 0.0
            if self.scaling:
                slope, offset = np.nan_to_num(
                    line_through(output, observed.aims()[0], observed.weights)
                )
            if observed.classes:
                stretch = _confidence(slope * output + offset, observed)
                slope, offset = slope * stretch, offset * stretch
        builder = Builder()
        step = builder.include(program)
        step = step if slope == 1 else builder.apply("*", builder.number(slope), step)
        step = builder.apply("+", step, builder.number(offset)) if offset else step
        return [[builder.formula(step, observed.names, program.listing)]], 0

    def _constants(self) -> Array:
        if not isinstance(self.constants, str):
            values = np.array(self.constants, np.float32).ravel()
            if not len(values) or not np.isfinite(values).all():
                raise InputError("constants must be some finite numbers")
            return values
        check_option("constants (if not numbers)", self.constants, CONSTANTS)
        even = generator(new_stream(0)).random(100) - 0.5
        pools = 10 * even, np.arange(128), 10 * np.tan(np.pi * even)
        return np.array(pools[CONSTANTS.index(self.constants)], np.float32)

    def _alphabet(self, observed: Observations) -> Alphabet:
        if len(observed.classes) > 2:
            raise InputError("plain tree and linear GP tell two classes apart; use the method sums")
        constants = self._constants()
        columns = {
            f"column {name!r}": x for name, x in zip(observed.names, observed.x.T, strict=True)
        }
        for name, values in (columns | {"a constant": constants}).items():
            low, high = values.min(), values.max()
            if self.arithmetic == "bytes" and (low < 0 or high > 255 or (values % 1).any()):
                raise InputError(f"{name} does not fit bytes, the whole numbers from 0 to 255")
            if max(-low, high) > np.finfo(np.float32).max:
                raise InputError(f"{name} is too large for float32; rescale it, or use sums")
        functions = symbols_of(self.functions, self.arithmetic)
        return Alphabet(functions, constants, len(observed.names), float(self.constant_rate))

    def _batch(self) -> int:
        return max(min(self.batch or self.size // 25, self.size // 2) // 2 * 2, 2)

    def _search(
        self,
        observed: Observations,
        space: Any,
        steps: list[Step],
        registers: int,
        initial: Genes | None,
    ) -> Search:
        usual = "balanced_accuracy" if observed.classes and not self.scaling else "squared"
        fitness = ProgramError(observed, self.loss or usual, self.scaling, registers, self.share)
        meetings = transfers(self.transfer_every, self.dishes, max(self.max_size // 4, 3))
        return Search(space, fitness, steps, self.size, self.dishes, meetings, initial=initial)


@documented
@stored_as("TreeGP")
@dataclass(frozen=True, kw_only=True)
class TreeGP(_Classic):
    """Koza's tree GP. Each child comes from one operator, at these rates, or else is a copy.

    Attributes
    ----------
    crossover_rate, point_rate, constant_mutation_rate, shrink_rate, subtree_rate
        The shares of the children that come from crossover and from each kind of mutation.
    tournament, elites
        The entrants of each tournament, and how many of the best outlive a generation.
    steady_state
        Whether children replace the losers of tournaments, a batch at a time.
    crossover
        "subtree", "size-fair", "homologous", or "none" to share its rate among the mutations.
    internal_rate
        The share of crossover points that are functions; None for all nodes alike.
    node_rate
        The chance that point mutation changes each node; 0 for exactly one node.
    depths
        Of ramped half-and-half. If they are equal, every tree is grown.
    """

    crossover: str = "subtree"
    crossover_rate: float = 0.7
    point_rate: float = 0.1
    constant_mutation_rate: float = 0.1
    shrink_rate: float = 0.03
    subtree_rate: float = 0.07
    internal_rate: float | None = 0.9
    node_rate: float = 0.0
    depths: tuple[int, int] = (2, 6)
    tournament: int = 5
    elites: int = 1
    steady_state: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("a tree's crossover", self.crossover, (*CROSSOVERS, "none"))
        for rate in (*self._rates(), self.internal_rate or 0, self.node_rate):
            check_rate("an operator's rate", rate)
        check_rate("the sum of the operators' rates", round(sum(self._rates()), 9))
        check_count("the least depth", self.depths[0], 0)
        check_count("the greatest depth", self.depths[1], self.depths[0])

    def _rates(self) -> list[float]:
        mutations = self.point_rate, self.constant_mutation_rate, self.shrink_rate
        return [self.crossover_rate, *mutations, self.subtree_rate]

    def search(self, observed: Observations, start: Formula | None) -> Search:
        space = Trees(self._alphabet(observed), observed.names, self.max_size, self.depths)
        rates, kind = np.array(self._rates(), float), 0
        if self.crossover == "none":
            rates[1:] *= rates.sum() / (rates[1:].sum() or 1)
            rates[0] = 0
        else:
            kind = CROSSOVERS.index(self.crossover)
        internal = -1.0 if self.internal_rate is None else float(self.internal_rate)
        selection = Tournament(self.tournament)
        variation = Variation._make([kind, *rates.tolist(), internal, float(self.node_rate)])
        vary = VaryTrees(variation, selection)
        steps: list[Step] = [Select(selection), vary, Evaluate(), Generational(self.elites)]
        if self.steady_state:
            steps = [ReplaceLosers(vary, self._batch())]
        initial = None
        if start is not None:
            genome = as_genome(start, ARITHMETICS[self.arithmetic], 0, [1.0] * len(observed.names))
            initial = space.encode([genome] * self.dishes * (self.size // 8))
        return self._search(observed, space, steps, 0, initial)


@documented
@stored_as("LinearGP")
@dataclass(frozen=True, kw_only=True)
class LinearGP(_Classic):
    """Steady-state linear GP; `max_size` counts instructions.

    Attributes
    ----------
    crossover
        "two-point", "homologous" (with 5% two-point), or "none", which always mutates.
    registers
        By default one for each input, and at least 8.
    input_rate
        How often a second operand that is no constant is an input, and not a register.
    copy_rate, crossover_rate, mutation_rate, hits
        Winners are copied; or else perhaps crossed, and perhaps given `hits` changes of a field.
    """

    max_size: int = 100
    size: int = 500
    crossover: str = "two-point"
    registers: int | None = None
    input_rate: float = 0.5
    copy_rate: float = 0.1
    crossover_rate: float = 1.0
    mutation_rate: float = 0.4
    hits: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("a linear crossover", self.crossover, ("two-point", "homologous", "none"))
        for name in "input_rate", "copy_rate", "crossover_rate", "mutation_rate":
            check_rate(name, getattr(self, name))
        check_count("hits", self.hits)
        check_count("registers", 2 if self.registers is None else self.registers, 2)

    def search(self, observed: Observations, start: Formula | None) -> Search:
        if start is not None:
            raise InputError("linear GP takes no starting formula; use a tree method")
        count = self.registers or max(len(observed.names), 8)
        alphabet = self._alphabet(observed)
        space = Registers(alphabet, observed.names, self.max_size, count, float(self.input_rate))
        crosses = self.crossover != "none"
        breeding = Breeding(
            float(self.copy_rate), float(self.crossover_rate * crosses),
            0.95 * (self.crossover == "homologous"), float(self.mutation_rate if crosses else 1),
            self.hits,
        )  # fmt: skip
        return self._search(observed, space, [Contests(breeding, self._batch())], count, None)


def _confidence(output: Array, observed: Observations) -> float:
    """The power of two that makes an output the best logit. Being exact, it changes no class."""
    rows = slice(None, None, len(output) // 10_000 + 1)
    seen, logits = observed.take(rows), output[rows, None]
    powers = np.arange(-6, 7) - np.round(np.log2(np.median(np.abs(logits)) or 1.0))
    return float(
        min(np.exp2(powers), key=lambda c: surprise(probabilities(c * logits), seen, 1e-3))
    )
