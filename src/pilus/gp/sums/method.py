"""The default method: sums of scaled terms, with a front of error against size."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Search, Step, Work
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count
from pilus.gp.data.losses import Loss
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula
from pilus.gp.interpreter.execution import INPUT, symbols_of
from pilus.gp.interpreter.trees import Alphabet, Trees, graft
from pilus.gp.sums.bounds import bound
from pilus.gp.sums.choosing import choose, or_linear
from pilus.gp.sums.finishing import CLIPPED_SIZE, finish
from pilus.gp.sums.penalised import PenalisedError
from pilus.gp.sums.scales import Scales
from pilus.gp.sums.terms import MAX_TERMS, SIZE_LIMIT
from pilus.gp.sums.variation import vary
from pilus.numerics.arrays import Flags, Ints, Stream
from pilus.numerics.streams import generator, integers
from pilus.operators.genetic.selection import Tournament
from pilus.operators.genetic.survival import Generational
from pilus.operators.transfer.transduction import Transduction

MAX_SIZE = 1000
REGRESSION_SIZE = 70
_STRETCH = 64


@stored_as("Sums")
@dataclass(frozen=True, kw_only=True)
class Sums:
    """Tree GP in which every term of the outermost sum has its own linear scaling.

    Attributes
    ----------
    functions
        Those that a formula may use.
    loss
        "squared", "absolute", "balanced_accuracy" or a function.
    tournament
        The entrants of each tournament.
    size, dishes
        The members of each dish, and the number of dishes: by default 64 and 2, or for classes
        32 and 4.
    max_size
        The most nodes of a formula in the user's units, counted as SymPy does; by default 70.
        For classes it is 160 in each dish, and more where the dishes' formulas are averaged.
    transfer_every
        The generations between transfers of a subtree to the next dish; 0 for none.
    clip
        Hold a large, curved and inexact formula's output near the target's range. By default
        that is done for all but a series.
    search_rows
        A larger table is searched on a sample of this many rows.
    """

    functions: str | Sequence[str] = "+ - * / aq square sqrt exp log sin cos tanh"
    loss: Loss = "squared"
    max_size: int | None = None
    size: int | None = None
    dishes: int | None = None
    tournament: int = 2
    transfer_every: int = 0
    clip: bool | None = None
    search_rows: int = 8192

    def __post_init__(self) -> None:
        symbols_of(self.functions)
        for name, least in ("size", 4), ("dishes", 1), ("max_size", 5), ("search_rows", 64):
            check_count(name, least if getattr(self, name) is None else getattr(self, name), least)
        check_count("transfer_every", self.transfer_every, 0)
        if (self.max_size or 0) > MAX_SIZE:
            raise InputError(f"max_size is over the limit of {MAX_SIZE} for sums; lower it")

    @property
    def stops(self) -> Stops:
        return Stops(max_generations=1000, patience=200)

    def search(self, observed: Observations, start: Formula | None) -> Search:
        max_size, size, dishes = (160, 32, 4) if observed.classes else (REGRESSION_SIZE, 64, 2)
        max_size, size, dishes = self.max_size or max_size, self.size or size, self.dishes or dishes
        sample = observed.sample(self.search_rows)
        scales = Scales.of(sample, observed)
        clips = self.clip and not observed.classes and max_size > CLIPPED_SIZE
        limit = max(max_size - 4, CLIPPED_SIZE) if clips else max_size
        fitness = PenalisedError(sample, scales, self.loss, limit)
        room = max(2 * max_size, 2 * MAX_TERMS)
        alphabet = Alphabet(
            symbols_of(self.functions), np.zeros(1, np.float32), len(observed.names), 0
        )
        space = Forests(alphabet, observed.names, room, fitness=fitness)
        initial = None
        if start is not None:
            genome = scales.genome(start)
            initial = space.encode([genome] * dishes * (size // 4))
            if not bound(genome, 0, len(genome), scales.box, np.empty((len(genome), 6))):
                warnings.warn(
                    "the starting formula may have a pole or overflow near the training rows; "
                    "its unsafe terms are left out", RuntimeWarning, stacklevel=4,
                )  # fmt: skip
        breed = Breed(Tournament(self.tournament))
        steps: list[Step] = [breed, FitAndPrune(), keep_front, Generational(1), _offer]
        return Search(
            space, fitness, steps, size, dishes,
            transfers(self.transfer_every, dishes, 16), [FitAndPrune(True), keep_front], initial,
            tolerance=1e-4 * fitness.unit if self.loss == "squared" else 0.0,
        )  # fmt: skip

    def front(
        self, search: Search, state: State, observed: Observations
    ) -> tuple[list[list[Formula]], int]:
        """Formulas by rising size, and which of them is chosen."""
        fitness = cast(PenalisedError, search.fitness)
        whole = fitness.sample if len(observed.y) <= self.search_rows else observed
        limit = self.max_size or (MAX_SIZE if observed.classes else REGRESSION_SIZE)
        front = choose(fitness, state.dishes, whole, limit, bool(self.clip))
        free = self.max_size is None and not observed.classes and self.loss == "squared"
        return or_linear(fitness, whole, *front) if free else front


def transfers(every: int, dishes: int, length: int) -> list[Transduction]:
    """Each dish's best gives a piece to a random member of the next."""
    transfer = Transduction(1.0, "each-max", "r-r", "segment", length, "ring", max(every, 1))
    return [transfer] if every and dishes > 1 else []


@dataclass(frozen=True, eq=False, kw_only=True)
class Forests(Trees):
    """Genomes that are several trees, the terms. A subtree arrives as a further term."""

    fitness: PenalisedError

    def sample(self, stream: Stream, count: int) -> Genes:
        """Linear models: the first on the inputs most like the target, the rest on a few."""
        nodes, lengths = np.zeros((count, self.room, 2), np.float32), np.zeros(count, np.int64)
        rng, rows, columns = generator(stream), self.fitness.rows, self.alphabet.inputs
        for row in range(count):
            chosen = rng.permutation(columns)[: rng.integers(1, 6)]
            if not row:
                seen = rows.inputs[:columns] * rows.weights[1]
                likeness = np.abs(np.einsum("ir,kr->ik", seen, rows.targets)).max(axis=1)
                chosen = np.argsort(likeness, kind="stable")[-MAX_TERMS:]
            lengths[row] = len(chosen)
            nodes[row, : len(chosen), 0], nodes[row, : len(chosen), 1] = INPUT + chosen, 1
        return nodes, lengths

    def decode(self, genes: Genes, row: int) -> Formula:
        """By least squares on the rows of the search; for several classes, the first's."""
        fitness = self.fitness
        terms = fitness.scales.terms(fitness.pruned(genes, np.array([row]))[0][0])
        return finish(terms, fitness.sample, fitness.sample, fitness.loss, False)[0]

    def splice(self, stream: Stream, pieces: Genes, which: Ints, genes: Genes, rows: Ints) -> Flags:
        changed = np.zeros(len(rows), np.bool_)
        for i, (piece, row) in enumerate(zip(which, rows, strict=True)):
            end = genes[1][row]
            if after := graft(genes[0][row], end, end, end, pieces[0][piece], 0, pieces[1][piece]):
                genes[1][row], changed[i] = after, True
        return changed


@dataclass(frozen=True)
class Breed:
    """Make the brood. An eighth of it comes from the front, and must stay about as small."""

    selection: Tournament

    def __call__(self, dish: Dish) -> None:
        members, stream, front = dish.members, dish.stream, dish.memory["front"]
        fitness, count = cast(PenalisedError, dish.fitness), len(members)
        chosen = self.selection.choose(stream, members.key(), 2 * count)
        brood = dish.breed(chosen[:count])
        orders = dish.memory["orders"] = np.full((count, 3), fitness.limit)
        scores = front.scores[:, 0]
        sizes = np.flatnonzero((scores == np.minimum.accumulate(scores)) & (scores < np.inf))
        if len(sizes):
            sizes = sizes[integers(stream, len(sizes), count // 8)]
            brood.put(np.arange(len(sizes)), front, sizes)
            orders[: len(sizes), SIZE_LIMIT] = np.minimum(
                sizes + integers(stream, 9, len(sizes)), fitness.limit
            )
        functions = cast(Forests, dish.space).alphabet.functions
        vary(
            stream, functions, fitness.rows.box, brood.genes, members.genes, chosen[count:], orders
        )
        brood.changed[:] = True


@dataclass(frozen=True)
class FitAndPrune:
    """Tune, prune and score the brood, or in the `opening` the members."""

    opening: bool = False

    def __call__(self, dish: Dish) -> Work:
        fitness = cast(PenalisedError, dish.fitness)
        batch = dish.members if self.opening else dish.brood
        if not dish.phase:
            dish.memory["sizes"] = np.zeros(len(batch), np.int64)
            if self.opening:
                dish.memory["orders"] = np.tile([0, 10, fitness.limit], (len(batch), 1))
        first = int(batch.changed.argmax())
        last = min(first + _STRETCH, first + dish.allowance, len(batch))
        dish.memory["sizes"][first:last] = fitness.fit_and_prune(
            batch, dish.memory["orders"], first, last
        )
        return Work(last - first, finished=last == len(batch), starved=last == first)


def _offer(dish: Dish) -> Work:
    """A reply of `Work` has the loop offer the new members to the archive."""
    return Work()


def keep_front(dish: Dish) -> None:
    """Keep the best genome of each size, in that row of memory["front"]."""
    members, sizes = dish.brood if dish.generation else dish.members, dish.memory["sizes"]
    if "front" not in dish.memory:
        count = cast(PenalisedError, dish.fitness).limit + 1
        dish.memory["front"] = members.take(np.zeros(count, np.int64))
        dish.memory["front"].scores[:] = np.inf
    front = dish.memory["front"]
    rows = np.flatnonzero(members.scores[:, 0] < front.scores[sizes, 0])
    for row in rows[np.argsort(-members.scores[rows, 0], kind="stable")].tolist():
        front.put(sizes[row], members, row)
