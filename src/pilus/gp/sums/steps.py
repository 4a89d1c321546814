"""The space of sums of terms, and the steps of their search."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Work
from pilus.errors import InputError
from pilus.gp.formula.formula import Formula
from pilus.gp.interpreter.execution import INPUT
from pilus.gp.interpreter.lowering import SYMBOL
from pilus.gp.interpreter.trees import Trees, graft
from pilus.gp.laws.steps import LAW_MARK, Laws, unpacked
from pilus.gp.laws.writing import formula_of
from pilus.gp.sums.bounds import bound
from pilus.gp.sums.penalised import PenalisedError, fitness_of
from pilus.gp.sums.terms import MAX_TERMS, SIZE_LIMIT
from pilus.gp.sums.variation import vary
from pilus.numerics.arrays import Flags, Ints, Stream
from pilus.numerics.streams import generator, integers
from pilus.operators.genetic.selection import Tournament

_STRETCH = 64


@dataclass(frozen=True, eq=False, kw_only=True)
class Forests(Trees):
    """Genomes that are several trees, the terms. A subtree arrives as a further term."""

    fitness: PenalisedError
    laws: Laws | None

    def starting(self, formula: Formula, count: int) -> Genes | None:
        """Copies of the user's formula. What a sum cannot hold is left to the search for laws."""
        try:
            genome = self.fitness.scales.genome(formula)
            genes = self.encode([genome] * count)
        except InputError:
            if self.laws:
                return None
            raise
        safe = bound(genome, 0, len(genome), self.fitness.scales.box, np.empty((len(genome), 6)))
        if not safe and not self.laws:
            warnings.warn(
                "the starting formula may have a pole or overflow near the training rows; "
                "its unsafe terms are left out", RuntimeWarning, stacklevel=5,
            )  # fmt: skip
        return genes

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
        if self.laws and genes[0][row, 0, SYMBOL] == LAW_MARK:
            macros = self.laws.problems[0].grammar.macros
            return formula_of(unpacked(genes[0][row]), self.names, macros)
        return self.fitness.formula(genes, row)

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
        fitness, count = fitness_of(dish), len(members)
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
        fitness = fitness_of(dish)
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


def offer(dish: Dish) -> Work:
    """A reply of `Work` has the loop offer the new members to the archive."""
    return Work()


def keep_front(dish: Dish) -> None:
    """Keep the best genome of each size, in that row of memory["front"]."""
    members, sizes = dish.brood if dish.generation else dish.members, dish.memory["sizes"]
    if "front" not in dish.memory:
        count = fitness_of(dish).limit + 1
        dish.memory["front"] = members.take(np.zeros(count, np.int64))
        dish.memory["front"].scores[:] = np.inf
        dish.memory["per_node"] = fitness_of(dish).rows.per_node
    front = dish.memory["front"]
    rows = np.flatnonzero(members.scores[:, 0] < front.scores[sizes, 0])
    for row in rows[np.argsort(-members.scores[rows, 0], kind="stable")].tolist():
        front.put(sizes[row], members, row)
