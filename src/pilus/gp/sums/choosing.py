"""From the dishes of a search for sums to the front of formulas, and the one to use."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.gp.data.losses import measure, probabilities, surprise, winners
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula
from pilus.gp.interpreter.execution import INPUT
from pilus.gp.sums.finishing import averaged, finish, outputs_of
from pilus.gp.sums.penalised import PenalisedError
from pilus.numerics.pareto import fronts

STEP = 0.02
"""A formula on the front has an error lower than the one before by at least this share."""
DISAGREEMENT = 0.05
LINEAR_COLUMNS = 200


def choose(
    fitness: PenalisedError, dishes: Sequence[Dish], whole: Observations, max_size: int, clip: bool
) -> tuple[list[list[Formula]], int]:
    """Each model's formulas by rising size, and the place of the chosen one."""
    sample, loss, terms = fitness.sample, fitness.loss, fitness.scales.terms
    held = [dish.memory["front"] for dish in dishes if "front" in dish.memory]
    pool = Population.joined([*held, *(dish.members for dish in dishes)])
    scored = np.flatnonzero(pool.scores[:, 0] < np.inf)
    trees, sizes, scores = fitness.pruned(pool.genes, scored if len(scored) else np.arange(1))
    errors = scores / np.exp(np.sign(scores) * fitness.rows.per_node * sizes / 2)
    first = np.flatnonzero(fronts(np.column_stack([sizes, errors]), np.zeros(len(sizes))) == 0)
    merit = errors * np.exp(np.sign(scores) * fitness.choice_cost * sizes / 2)
    for best in np.lexsort((sizes, merit)):
        chosen = finish(terms(trees[best]), whole, sample, loss, True, clip)
        if _size(chosen) <= max_size:
            break
    else:
        chosen = finish([], whole, sample, loss, True)
    found, wanted = [chosen], np.inf
    for row in first[np.argsort(sizes[first], kind="stable")]:
        if errors[row] < wanted and sizes[row] != sizes[best]:
            found.append(finish(terms(trees[row]), sample, sample, loss, False, clip))
            wanted = errors[row] - STEP * abs(errors[row])
    found = [formulas for formulas in found if _size(formulas) <= max_size]
    if sample.classes and loss == "squared":
        # Least squares goes on gaining after the classes are apart; the log loss does not.
        cost = fitness.rows.per_node / 6  # about 1 for each constant, as in Akaike's criterion
        chosen = min(found, key=lambda f: _error(f, fitness) + cost * _size(f))
        mean = _committee(fitness, dishes, whole)
        if mean and _size(mean) <= max_size and _error(mean, fitness) < _error(chosen, fitness):
            found.append(chosen := mean)
    # Written out and refitted, a formula may turn out larger or worse than another.
    final = np.array([(_size(formulas), _error(formulas, fitness)) for formulas in found])
    beaten = fronts(final, np.zeros(len(found))) > 0
    found = [f for f, lost in zip(found, beaten, strict=True) if f is chosen or not lost]
    found.sort(key=_size)
    return found, next(i for i, formulas in enumerate(found) if formulas is chosen)


def or_linear(
    fitness: PenalisedError, whole: Observations, found: list[list[Formula]], chosen: int
) -> tuple[list[list[Formula]], int]:
    """Choose the linear fit on all columns where that is past the size limit, and worth it."""
    sample, columns = fitness.sample, len(whole.names)
    if not _size(found[-1]) < 3 * columns <= min(3 * LINEAR_COLUMNS, len(sample.y)):
        return found, chosen
    tree = np.column_stack([INPUT + np.arange(columns), np.ones(columns)]).astype(np.float32)
    linear = finish(fitness.scales.terms(tree), whole, sample, fitness.loss, True)
    more = _size(linear) - _size(found[chosen])
    error, rival = _error(linear, fitness), _error(found[chosen], fitness)
    worth_it = error * np.exp(fitness.choice_cost * more / 2) < rival
    if worth_it and _size(linear) > _size(found[-1]):
        return [*found, linear], len(found)
    return found, chosen


def _committee(
    fitness: PenalisedError, dishes: Sequence[Dish], whole: Observations
) -> list[Formula]:
    """The mean of the dishes' best, if they disagree: then the rows do not settle one formula."""
    bests = [dish.best.members for dish in dishes if dish.best.members is not None]
    if len(bests) < 2:
        return []
    trees = fitness.pruned(Population.joined(bests).genes, np.arange(len(bests)))[0]
    members, sample = list(map(fitness.scales.terms, trees)), fitness.sample
    votes = np.array(
        [winners(outputs_of(averaged([m], sample, sample), sample.x)) for m in members]
    )
    split = np.average((votes != np.roll(votes, 1, axis=0)).mean(axis=0), weights=sample.weights)
    return averaged(members, whole, sample) if split > DISAGREEMENT else []


def _size(formulas: list[Formula]) -> int:
    return max(formula.size for formula in formulas)


def _error(formulas: list[Formula], fitness: PenalisedError) -> float:
    """The loss on the search's rows. For classes, squared error gives way to the log loss, which
    counts as 0 once every row is right."""
    sample, outputs = fitness.sample, outputs_of(formulas, fitness.sample.x)
    if sample.classes and fitness.loss == "squared":
        wrong = (winners(outputs) != sample.y).any()
        return surprise(probabilities(outputs.T), sample) if wrong else 0.0
    return measure(fitness.loss, sample, outputs)
