"""The choice between the best law and the best sum of evolved terms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from pilus.engine.dish import Dish
from pilus.errors import InputError
from pilus.gp.data.observations import Observations
from pilus.gp.formula.formula import Formula
from pilus.gp.laws.finishing import (
    by_score,
    is_steady,
    refitted,
    shortened,
    with_logarithms,
    written,
)
from pilus.gp.laws.moves import release
from pilus.gp.laws.nodes import Node
from pilus.gp.laws.problem import ABSOLUTE, RELATIVE, ROUNDING, Law, Problem, Sample
from pilus.gp.laws.steps import LONG_LAW, Laws
from pilus.gp.laws.tidying import tidy
from pilus.gp.laws.writing import law_of
from pilus.gp.sums.choosing import Front, front_of, size_of
from pilus.gp.sums.penalised import CHOICE_COST, PenalisedError, fitness_of

NODE_LENGTH = 2.4
"""About what a node of a sum costs to describe, in nats."""
_TIDIED_SIZE, _LENT_SIZE, _TRIED = 30, 40, 4
_CLEAR_GAIN = math.log(1.5)
"""A law with a pole or an edge near the data must lower the error by this much."""


class EvolvedSums:
    """A dish's sums, as the `Rival` of its laws."""

    def length(self, dish: Dish, sample: Sample) -> float:
        return self._best(dish, sample)[0]

    def short_law(self, dish: Dish, sample: Sample) -> Node | None:
        size, fitness = self._best(dish, sample)[1], fitness_of(dish)
        if size > _LENT_SIZE:
            return None
        return _as_tree(fitness.formula(dish.memory["front"].genes, size), sample)

    def _best(self, dish: Dish, sample: Sample) -> tuple[float, int]:
        """The least description length, and that sum's size."""
        scores = dish.memory["front"].scores[:, 0]
        sizes = np.flatnonzero(scores < np.inf)
        errors = np.log(scores[sizes] + 1e-300) - dish.memory["per_node"] * sizes / 2 + sample.shift
        pairs = zip(errors.tolist(), sizes.tolist(), strict=True)
        lengths = ((sample.described(e, NODE_LENGTH * n, n / 3), n) for e, n in pairs)
        return min(lengths, default=(math.inf, _LENT_SIZE + 1))


def found_laws(laws: Laws, dishes: Sequence[Dish]) -> list[Law]:
    """Those of the dishes of one problem, the best first; the first guesses if there are none."""
    colonies = [laws.colony(dish) for dish in dishes]
    found = [law for colony in colonies for law in colony.front]
    if not found:
        spare = type(colonies[0])(colonies[0].problem, {})
        spare.found(laws.starts, Random(0))
        found = spare.front
    return by_score(found, colonies[0].problem.many)


def with_laws(
    sums: Front | None, found: list[Law], problem: Problem, fitness: PenalisedError,
    whole: Observations, max_size: int | None,
) -> Front:  # fmt: skip
    """The front of both kinds, with the best law chosen if it is better than the chosen sum."""
    many, limit = problem.many, max_size or math.inf
    for (formula,) in sums.models if sums else ():
        if formula.size <= _TIDIED_SIZE and (law := _as_law(formula, problem)):
            found = [*found, law]
    found = [*found, *filter(None, (with_logarithms(law, many) for law in found[:_TRIED]))]
    found = [law for law in by_score(found, many) if written(law, many).size <= limit]
    sample = problem.whole(whole)
    best = [refitted(law, sample) for law in found[:_TRIED]] + found[:1] * (sample is many)
    chosen, relative = sums.models[sums.chosen] if sums else None, False
    for law in by_score([law for law in best if law], sample):
        if chosen and not _better(law, chosen[0], problem, whole):
            continue
        formula = written(shortened(law, sample), sample)
        if formula.size <= limit and np.isfinite(formula(whole.x)).all():
            chosen, relative = [formula], law.noise == RELATIVE and not sample.is_exact(law)
            break
    if chosen is None:
        raise InputError(
            "no formula was found that keeps to the units, the template and max_size, and is "
            "defined on every row; loosen those, or give the search longer"
        )
    rough = [law for law in found if law.cost < found[0].cost - 1][:8]
    models = [[written(shortened(law, many), many)] for law in rough] + (
        sums.models if sums else []
    )
    exact = sums is None or chosen is not sums.models[sums.chosen]
    models = [each for each in models if not exact or size_of(each) < size_of(chosen)]
    return front_of(models, chosen, fitness)._replace(relative=relative)


@np.errstate(all="ignore")
def _as_law(formula: Formula, problem: Problem) -> Law | None:
    tree = _as_tree(formula, problem.many)
    return problem.many.fit(tree, ABSOLUTE) if tree else None


def _as_tree(formula: Formula, sample: Sample) -> Node | None:
    positive = sample.grammar.positive
    try:
        return release(tidy(law_of(formula), positive), positive, False)
    except (ArithmeticError, ValueError):
        return None


def _better(law: Law, rival: Formula, problem: Problem, whole: Observations) -> bool:
    sample = problem.whole(whole)
    rows, count, formula = sample.observed, sample.count, written(law, sample)
    ours, theirs = (rows.weights * (f(rows.x) - rows.y) ** 2 for f in (formula, rival))
    error = math.log(theirs.sum() / rows.weights.sum() + 1e-300) / 2 + sample.shift
    error = max(error, math.log(ROUNDING * sample.usual))
    if sample.score(law) > sample.described(error, NODE_LENGTH * rival.size + 3, rival.size / 3):
        return False
    if sample.is_exact(law):
        return True
    if law.noise == RELATIVE:
        # It must not buy its likelihood with an absolute error that is surely larger.
        excess = ours - theirs * math.exp(2 * max(rival.size - formula.size, 0) / 3 / count)
        doubtful = law.cost > LONG_LAW and np.median(ours) > np.median(theirs) / 3**2
        if excess.mean() > (0 if doubtful else 2 * excess.std() / math.sqrt(count)):
            return False
    saved = CHOICE_COST / 2 * (rival.size - formula.size)
    if sample.is_rough(law) and count * (law.error - error) > max(saved, 0) + 1:
        return False
    if law.cost > LONG_LAW and law.noise == ABSOLUTE and law.error > error:
        return False
    clear = law.error < error - _CLEAR_GAIN or (
        law.cost <= LONG_LAW
        and law.error < math.log(0.1 * sample.spread + 1e-300)
        and sample.looks_like_noise(law)
    )
    return clear or is_steady(formula, rows.x, rows.y)
