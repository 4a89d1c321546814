"""The default method: sums of scaled terms, with a front of error against size."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population
from pilus.engine.protocols import Fitness, Search, Work
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.errors import InputError, check_count
from pilus.gp.bounds import bound
from pilus.gp.finishing import CLIPPED_SIZE, finish
from pilus.gp.formula import Formula
from pilus.gp.interpreter import INPUT, padded, symbols_of
from pilus.gp.losses import Loss, measure
from pilus.gp.scales import Scales
from pilus.gp.task import Task
from pilus.gp.term_variation import vary
from pilus.gp.terms import MAX_TERMS, Rows, develop, predict
from pilus.gp.trees import Alphabet, Trees, graft
from pilus.numerics.arrays import Array, Flags, Floats, Ints, Stream
from pilus.numerics.pareto import fronts
from pilus.numerics.streams import generator, integers
from pilus.operators.selection import Tournament
from pilus.operators.survival import Generational
from pilus.operators.transduction import Transduction

MAX_SIZE = 1000
_STRETCH = 64
NODE_COST = 1.5
REACH_COST = 0.3
"""See `terms.Rows`; both are divided by the number of rows."""


@dataclass(frozen=True, kw_only=True)
class Sums:
    """Tree GP in which every term of the outermost sum has its own linear scaling.

    Attributes
    ----------
    size, dishes
        The members of each dish, and the number of dishes.
    max_size
        The most nodes of a formula in the user's units, counted as SymPy does; by default 75,
        and 160 for classes.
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
    size: int = 64
    dishes: int = 2
    tournament: int = 2
    transfer_every: int = 5
    clip: bool | None = None
    search_rows: int = 8192

    def __post_init__(self) -> None:
        symbols_of(self.functions)
        for name, least in ("size", 4), ("dishes", 1), ("search_rows", 64):
            check_count(name, getattr(self, name), least)
        check_count("transfer_every", self.transfer_every, 0)
        check_count("max_size", 5 if self.max_size is None else self.max_size, 5)
        if (self.max_size or 0) > MAX_SIZE:
            raise InputError(f"max_size is over the limit of {MAX_SIZE} for sums; lower it")

    @property
    def stops(self) -> Stops:
        return Stops(max_generations=1000, patience=200)

    def _max_size(self, task: Task) -> int:
        return self.max_size or (160 if task.classes else 75)

    def search(self, task: Task, start: Formula | None) -> Search:
        sample, max_size = task.sample(self.search_rows), self._max_size(task)
        scales = Scales.of(sample, task)
        clips = self.clip and not task.classes and max_size > CLIPPED_SIZE
        limit = max(max_size - 4, CLIPPED_SIZE) if clips else max_size
        fitness = PenalisedError(sample, scales, self.loss, limit)
        room = max(2 * max_size, 2 * MAX_TERMS)
        alphabet = Alphabet(symbols_of(self.functions), np.zeros(1, np.float32), len(task.names), 0)
        space = Forests(alphabet, task.names, room, fitness=fitness)
        initial = None
        if start is not None:
            genome = scales.genome(start)
            initial = space.encode([genome] * self.dishes * (self.size // 4))
            if not bound(genome, 0, len(genome), scales.box, np.empty((len(genome), 6))):
                warnings.warn(
                    "the starting formula may have a pole or overflow near the training rows; "
                    "its unsafe terms are left out", RuntimeWarning, stacklevel=4,
                )  # fmt: skip
        steps = [Breed(Tournament(self.tournament)), Develop(), keep_front, Generational(1), _offer]
        return Search(
            space, fitness, steps, self.size, self.dishes,
            transfers(self.transfer_every, self.dishes, 16), [Develop(True), keep_front], initial,
            tolerance=1e-4 * fitness.unit if self.loss == "squared" else 0.0,
        )  # fmt: skip

    def front(self, search: Search, state: State, task: Task) -> tuple[list[list[Formula]], int]:
        """Formulas by rising size, and which of them has the least penalised error."""
        fitness, max_size = cast(PenalisedError, search.fitness), self._max_size(task)
        held = [dish.memory["front"] for dish in state.dishes if "front" in dish.memory]
        pool = Population.joined([*held, *(dish.members for dish in state.dishes)])
        pool = pool.take(np.flatnonzero(pool.scores[:, 0] < np.inf) if held else [0])
        trees, sizes, scores = fitness.developed(pool.genes, np.arange(len(pool)))
        errors = (
            np.log(np.abs(scores) + 1e-300) * np.sign(scores) - fitness.rows.per_node * sizes / 2
        )
        errors = errors if self.loss == "squared" else scores
        first = np.flatnonzero(fronts(np.column_stack([sizes, errors]), np.zeros(len(pool))) == 0)
        whole = fitness.sample if len(task.y) <= self.search_rows else task
        for best in np.lexsort((sizes, scores)):
            terms = fitness.scales.terms(trees[best])
            chosen = finish(terms, whole, fitness.sample, self.loss, True, bool(self.clip))
            if max(formula.size for formula in chosen) <= max_size:
                break
        else:
            chosen = finish([], whole, fitness.sample, self.loss, True)
        found, last = [chosen], np.inf
        for row in first[np.argsort(sizes[first], kind="stable")]:
            if errors[row] < last - 0.02 * (self.loss == "squared") and sizes[row] != sizes[best]:
                terms, last = fitness.scales.terms(trees[row]), errors[row]
                found.append(
                    finish(terms, fitness.sample, fitness.sample, self.loss, False, bool(self.clip))
                )
        found = [f for f in found if max(formula.size for formula in f) <= max_size]
        found.sort(key=lambda formulas: formulas[0].size)
        return found, next(i for i, formulas in enumerate(found) if formulas is chosen)


def transfers(every: int, dishes: int, length: int) -> list[Transduction]:
    """Each dish's best gives a piece to a random member of the next."""
    transfer = Transduction(1.0, "each-max", "r-r", "segment", length, "ring", max(every, 1))
    return [transfer] if every and dishes > 1 else []


class PenalisedError(Fitness):
    """The RMS error or the user's loss, raised for size and for reach on new rows."""

    repeatable = False  # developing a genome again may prune it further

    def __init__(self, sample: Task, scales: Scales, loss: Loss, max_size: int) -> None:
        self.sample, self.scales, self.loss = sample, scales, loss
        self.compiled = loss == "squared"
        share, count = sample.weights / sample.weights.sum(), len(sample.y)
        weights = padded([share, np.sqrt(share)])
        weights[:, count:] = 0
        self.means = np.average(sample.aims(), axis=1, weights=share)[:, None]
        aims = (sample.aims() - self.means) * np.sqrt(share)
        self.unit = float(np.sqrt((aims**2).sum())) or 1.0
        targets = padded(aims / self.unit)
        targets[:, count:] = 0
        worth = 1 / float((share**2).sum())  # in rows of equal weight
        self.limit = min(max_size, max(int(worth), 16))
        per_node = max(NODE_COST / worth, 5e-4)
        inputs = scales.inputs(sample.x)
        self.rows = Rows(inputs, weights, targets, scales.box, per_node, REACH_COST / worth)

    def score(self, genes: Genes, rows: Ints, ticket: tuple[int, ...]) -> Floats:
        return self.developed(genes, rows)[2][:, None]

    def developed(self, genes: Genes, rows: Ints) -> tuple[list[Array], Ints, Floats]:
        """Pruned copies of some genomes, with their sizes and scores."""
        copies = Population.unscored((genes[0][rows], genes[1][rows]))
        sizes = self.develop(copies, np.tile([0, 0, self.limit], (len(rows), 1)), 0, len(rows))
        trees = [tree[:length] for tree, length in zip(*copies.genes, strict=True)]
        return trees, sizes, copies.scores[:, 0]

    def develop(self, batch: Population, orders: Ints, first: int, last: int) -> Ints:
        """Tune, prune and score some of a batch in place, and give their sizes."""
        (nodes, lengths), scores = batch.genes, batch.scores
        sizes, factors = np.zeros(len(batch), np.int64), np.empty((MAX_TERMS + 1, len(self.means)))
        if self.compiled:
            develop(self.rows, nodes, lengths, orders, first, last, scores, sizes, factors)
            scores[first:last] *= self.unit
        for row in () if self.compiled else range(first, last):
            develop(self.rows, nodes, lengths, orders, row, row + 1, scores, sizes, factors)
            value = measure(
                self.loss, self.sample, self._outputs(nodes[row], lengths[row], factors)
            )
            scores[row] = value + abs(value) * np.expm1(self.rows.per_node * sizes[row] / 2)
        batch.changed[first:last] = False
        return sizes[first:last]

    def _outputs(self, tree: Array, length: int, factors: Floats) -> Floats:
        outputs = predict(self.rows, tree, length, factors)[:, : len(self.sample.y)]
        return np.asarray(outputs * self.unit + self.means)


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
        terms = fitness.scales.terms(fitness.developed(genes, np.array([row]))[0][0])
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
            orders[: len(sizes), 2] = np.minimum(
                sizes + integers(stream, 9, len(sizes)), fitness.limit
            )
        functions = cast(Forests, dish.space).alphabet.functions
        vary(stream, functions, fitness.rows.box, brood.genes[0], brood.genes[1],
             members.genes[0], members.genes[1], chosen[count:], orders)  # fmt: skip
        brood.changed[:] = True


@dataclass(frozen=True)
class Develop:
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
        dish.memory["sizes"][first:last] = fitness.develop(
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
