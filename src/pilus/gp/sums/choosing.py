"""From the dishes of a search for sums to the front of formulas, and the one to use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.workers.threads import side_by_side
from pilus.gp.data.losses import measure, probabilities, surprise
from pilus.gp.data.observations import Observations
from pilus.gp.formula import algebra
from pilus.gp.formula.formula import Formula
from pilus.gp.sums.classes import JUDGED_ROWS, judged, logits
from pilus.gp.sums.finishing import finish, outputs_of
from pilus.gp.sums.penalised import PenalisedError
from pilus.gp.sums.pooling import FULL, leaders, pooled

STEP = 0.02
"""A formula on the front has an error lower than the one before by at least this share."""
LINEAR_COLUMNS = 200
EVOLVED_NODE, PICKED_COLUMN, COLUMN = 0.9, 1.2, 0.1
"""What a classifier must gain in log-likelihood: for each node of an evolved formula and for each
column picked from among others, since both were chosen on the same rows; and for any column."""
POOLED_NODE = 0.1
"""And for each node of the dishes' pooled terms, which are harder to read."""


class Front(NamedTuple):
    """Each model's formulas by rising size, the place of the chosen one, and its kind of noise."""

    models: list[list[Formula]]
    chosen: int
    relative: bool = False


def choose(
    fitness: PenalisedError, dishes: Sequence[Dish], whole: Observations, max_size: int | None
) -> Front:
    """Without a `max_size`, a linear classifier or the dishes' pooled terms may be larger."""
    sample, loss, terms = fitness.sample, fitness.loss, fitness.scales.terms
    held = [dish.memory["front"] for dish in dishes if "front" in dish.memory]
    pool = Population.joined([*held, *(dish.members for dish in dishes)])
    scored = np.flatnonzero(pool.scores[:, 0] < np.inf)
    trees, sizes, scores = fitness.pruned(pool.genes, scored if len(scored) else np.arange(1))
    errors = scores / np.exp(np.sign(scores) * fitness.rows.per_node * sizes / 2)
    merit = errors * np.exp(np.sign(scores) * fitness.choice_cost * sizes / 2)
    steps, wanted, limit = [], np.inf, max_size or fitness.max_size
    for row in np.lexsort((errors, sizes)):
        if errors[row] < wanted:
            steps.append(row)
            wanted = errors[row] - STEP * abs(errors[row])
    team = [] if max_size else leaders(dishes, fitness.max_size)
    if sample.classes:
        rows = dict.fromkeys([*steps[:: -(-len(steps) // 10) or 1], merit.argmin()])
        evolved = [terms(trees[row]) for row in rows]
        return _classifier(evolved, list(map(terms, team)), fitness, whole, max_size)
    for best in np.lexsort((sizes, merit)):
        chosen = finish(terms(trees[best]), whole, sample, loss, True)
        if size_of(chosen) <= limit:
            break
    else:
        chosen = finish([], whole, sample, loss, True)
    others = [terms(trees[row]) for row in steps if sizes[row] != sizes[best]]
    found = side_by_side(lambda each: finish(each, sample, sample, loss, False), others)
    found = [chosen, *(formulas for formulas in found if size_of(formulas) <= limit)]
    if team and sizes[best] >= FULL * limit:
        tree, score = pooled(fitness, team)
        if score < scores[best]:
            chosen = finish(terms(tree), whole, sample, loss, True)
    return front_of(found, chosen, fitness)


def or_linear(front: Front, fitness: PenalisedError, whole: Observations) -> Front:
    """Choose the linear fit on all columns if Akaike's criterion prefers it.

    Many weak effects can add up to more than the few strong ones that a short formula keeps.
    """
    sample, chosen = fitness.sample, front.models[front.chosen]
    count, columns, error = len(sample.y), _columns(sample), error_of(chosen, fitness)
    if not 0 < len(columns) <= min(LINEAR_COLUMNS, count / 3) or error < 1e-6 * fitness.unit:
        return front
    if front.relative and error < 0.1 * fitness.unit:
        return front
    centred = (x := sample.x[:, np.ptp(sample.x, axis=0) > 0]) - x.mean(axis=0)
    triangle = np.asarray(np.linalg.qr(centred / np.abs(centred).max(axis=0), "r"))
    fresh = np.abs(triangle.diagonal()) > 1e-9  # the last of a category's columns adds nothing
    columns = [column for column, kept in zip(columns, fresh, strict=True) if kept]
    linear = finish(columns, whole, sample, fitness.loss, True)
    # A curve was chosen from among many, so its nodes count for more.
    ends, between = chosen[0](sample.x), chosen[0]((sample.x[1:] + sample.x[:-1]) / 2)
    straight = np.abs(between - (ends[1:] + ends[:-1]) / 2).max() < 1e-6 * fitness.unit
    charge = size_of(chosen) * (1 / 3 if straight else 0.9)
    if error_of(linear, fitness) * np.exp((len(columns) + 1 - charge) / count) >= error:
        return front
    return front_of(front.models, linear, fitness)


def front_of(found: list[list[Formula]], chosen: list[Formula], fitness: PenalisedError) -> Front:
    """The chosen model, and those that no other beats in both size and error."""
    found = [chosen, *(formulas for formulas in found if formulas is not chosen)]
    ranked = sorted((size_of(f), error_of(f, fitness), place) for place, f in enumerate(found))
    kept, least = [], np.inf
    for _, error, place in ranked:
        kept += [place] * (error < least or not place)
        least = min(error, least)
    return Front([found[place] for place in kept], kept.index(0))


def _columns(sample: Observations) -> list[algebra.Sum]:
    return [algebra.line(j, 1.0, 0.0) for j in np.flatnonzero(np.ptp(sample.x, axis=0)).tolist()]


def _classifier(
    evolved: list[list[algebra.Sum]], team: list[list[algebra.Sum]], fitness: PenalisedError,
    whole: Observations, max_size: int | None,
) -> Front:  # fmt: skip
    """Choose among evolved formulas, all of the `team` in one, and linear ones on all columns and
    on fewer and fewer."""
    sample = fitness.sample
    rows = sample if len(sample.y) <= JUDGED_ROWS else sample.sample(JUDGED_ROWS)

    def nodes(terms: list[algebra.Sum]) -> int:
        return sum(algebra.written(term, rows.names).size + 1 for term in terms)

    options = [(judged(terms, rows), EVOLVED_NODE * nodes(terms)) for terms in [[], *evolved]]
    if team:  # it fits as much noise as one of its members
        everyone = list(dict.fromkeys(term for terms in team for term in terms))
        cost = (EVOLVED_NODE / len(team) + POOLED_NODE) * nodes(everyone)
        options.append((judged(everyone, rows), cost))
    columns = everything = _columns(sample)[
        : LINEAR_COLUMNS * (len(sample.names) <= LINEAR_COLUMNS)
    ]
    while columns:
        picked = min(len(columns), len(everything) - len(columns))
        options.append(
            (fit := judged(columns, rows), COLUMN * len(columns) + PICKED_COLUMN * picked)
        )
        kept = np.argsort(-fit.strengths, kind="stable")[: len(columns) * 2 // 3]
        columns = [columns[k] for k in sorted(kept)]
    options.sort(key=lambda option: option[0].loss * len(rows.y) + option[1])
    fits = [(logits(fit, sample, sample), fit) for fit, _ in options]
    fits = [pair for pair in fits if size_of(pair[0]) <= (max_size or np.inf)]
    best = fits[0]
    if fitness.loss != "squared":
        cost = fitness.rows.per_node / 6
        best = min(fits, key=lambda pair: error_of(pair[0], fitness) + cost * size_of(pair[0]))
    chosen = best[0] if whole is sample else logits(best[1], whole, sample)
    return front_of([pair[0] for pair in fits if pair is not best], chosen, fitness)


def size_of(formulas: list[Formula]) -> int:
    return max(formula.size for formula in formulas)


def error_of(formulas: list[Formula], fitness: PenalisedError) -> float:
    """The loss on the search's rows. For classes, squared error gives way to the log loss."""
    sample, outputs = fitness.sample, outputs_of(formulas, fitness.sample.x)
    if sample.classes and fitness.loss == "squared":
        return surprise(probabilities(outputs.T), sample)
    return measure(fitness.loss, sample, outputs)
