"""The fitness of sums of terms."""

from __future__ import annotations

import dataclasses
from typing import cast

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population
from pilus.engine.protocols import Fitness
from pilus.engine.workers.threads import side_by_side
from pilus.gp.data.losses import Loss, measure
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula
from pilus.gp.interpreter.execution import padded
from pilus.gp.sums.finishing import finish
from pilus.gp.sums.scales import Scales
from pilus.gp.sums.terms import Batch, Rows, fit_and_prune
from pilus.numerics.arrays import Array, Floats, Ints

NODE_COST = 1.5
REACH_COST = 0.3
"""See `terms.Rows`; both are divided by the number of rows."""
CHOICE_COST = 2.75
"""A node's cost in the final choice. The best of so many formulas fits noise by more than the
search's cost, which must stay low enough for a term to be built up."""
_SHARE = 2**15
"""The genomes times rows that make a piece of work for a thread: a millisecond or two."""


class PenalisedError(Fitness):
    """The RMS error or the user's loss, raised for size and for reach on new rows."""

    repeatable = False  # fitting a genome again may prune it further

    def __init__(self, sample: Observations, scales: Scales, loss: Loss, max_size: int) -> None:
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
        # A weight is a row's precision, so each row counts; but a class's weight is not.
        worth = 1 / float((share**2).sum()) if sample.classes else count
        self.max_size = max_size
        self.limit = min(max_size, max(int(worth), 16))
        # Among many columns the best of pure noise gains 2 ln(columns), for a term of 3 nodes.
        columns = len(sample.names)
        cost = max(NODE_COST, 2 * np.log(columns) / 3 * min(1, 3 * columns / worth))
        per_node = max(float(cost) / worth, 5e-4) / len(targets) ** 0.5
        self.choice_cost = per_node if sample.classes else max(per_node, CHOICE_COST / worth)
        inputs = scales.inputs(sample.x)
        per_reach = REACH_COST * min(float(np.median(share)), 1 / worth)
        self.rows = Rows(inputs, weights, targets, scales.box, per_node, per_reach)
        self.targets = [self]
        """The fitness of each target of the search, which its dishes take in turn."""

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        return self.pruned(genes, rows)[2][:, None]

    def pruned(self, genes: Genes, rows: Ints) -> tuple[list[Array], Ints, Floats]:
        """Pruned copies of some genomes, with their sizes and scores."""
        copies = Population.unscored((genes[0][rows], genes[1][rows]))
        sizes = self.fit_and_prune(
            copies, np.tile([0, 0, self.limit], (len(rows), 1)), 0, len(rows)
        )
        trees = [tree[:length] for tree, length in zip(*copies.genes, strict=True)]
        return trees, sizes, copies.scores[:, 0]

    def formula(self, genes: Genes, row: int) -> Formula:
        """By least squares on the rows of the search; for several classes, the first's."""
        terms = self.scales.terms(self.pruned(genes, np.array([row]))[0][0])
        rows = dataclasses.replace(self.sample, y=self.sample.aims()[0], classes=())
        return finish(terms, rows, rows, "squared", False)[0]

    def fit_and_prune(self, batch: Population, orders: Ints, first: int, last: int) -> Ints:
        """Tune, prune and score some of a batch in place, and give their sizes."""
        (nodes, lengths), scores = batch.genes, batch.scores
        sizes, count = np.zeros(len(batch), np.int64), len(self.sample.y)
        arrays = Batch(nodes, lengths, orders, scores, sizes)
        if self.compiled:
            step, unwanted = max(_SHARE // count, 1), np.empty((0, 0))
            spans = [(at, min(at + step, last)) for at in range(first, last, step)]
            side_by_side(lambda span: fit_and_prune(self.rows, arrays, *span, unwanted), spans)
            scores[first:last] *= self.unit
        for row in () if self.compiled else range(first, last):
            fitted = np.zeros(self.rows.targets.shape)
            fit_and_prune(self.rows, arrays, row, row + 1, fitted)
            roots = np.maximum(self.rows.weights[1, :count], 1e-30)
            outputs = fitted[:, :count] / roots * self.unit + self.means
            value = measure(self.loss, self.sample, outputs)
            scores[row] = value + abs(value) * np.expm1(self.rows.per_node * sizes[row] / 2)
        batch.changed[first:last] = False
        return sizes[first:last]


def fitness_of(dish: Dish) -> PenalisedError:
    """That of the dish's own target."""
    targets = cast(PenalisedError, dish.fitness).targets
    return targets[dish.index % len(targets)]
