"""Choosing each partition's substitution model by BIC, on one tree.

The matrices are compared under gamma rates, then the kinds of rates under the best matrix, and then
the close ones of both are crossed. A fit starts from the nearest earlier one, and is given up once
it cannot win.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Floats
from pilus.phylo.data.patterns import frequencies_of
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.descent import Descent
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.fitting import fit_stretch, groups_of, level_speeds
from pilus.phylo.models.parameters import (
    EXCHANGES,
    FREQUENCIES,
    GROUP,
    INVARIANT,
    MODEL,
    MOST_FREE_RATES,
    RATES,
    SHAPE,
    SHARES,
    SPEED,
)
from pilus.phylo.models.substitution import DNA_MATRICES, SubstitutionModel, candidates, crossed
from pilus.phylo.search.steps import likelihood_of, trial

PRECISION = 0.1
CLOSE = 10.0
"""Models within this BIC of the best are crossed."""
FINALISTS, FINAL_MARGIN = 3, 25.0
"""With one partition, so many models within this BIC of the best also have the lengths refitted."""


class ModelFit(NamedTuple):
    """A model on some partitions: its parameters, log-likelihood, degrees of freedom and BIC.

    A fit that was `pruned` did not reach its top.
    """

    row: Floats
    value: float
    free: int
    bic: float
    pruned: bool


_BIC = ModelFit._fields.index("bic")


def choose_models(lengths: bool, dish: Dish) -> Tasks:
    """The step that gives each group of the trial's partitions its best model.

    The dish's "fits" then hold what was tried for each group.
    """
    likelihood, tree = likelihood_of(dish), trial(dish)
    groups = groups_of(tree.parameters)
    known = {tuple(members): fits for members, fits in dish.memory.get("fits", ())}
    due = [members for members in groups if tuple(members) not in known]

    def keep(answers: list[Memory]) -> None:
        for members, answer in zip(due, answers, strict=True):
            known[tuple(members)] = answer["fits"]
            take_best(tree, members, answer)
        dish.memory["fits"] = [[members, known[tuple(members)]] for members in groups]
        if lengths:
            level_speeds(likelihood, tree)

    one = partial(_choose, likelihood, tree, lengths)
    return Tasks("models", one, due, keep, in_python=likelihood.in_python)


def take_best(tree: Tree, members: Sequence[int], choice: Memory) -> None:
    """Give a tree the best model of a task's answer or memory."""
    if choice.get("fits"):
        tree.parameters[members] = best_fit(choice["fits"]).row
        tree.lengths[:] = choice.get("lengths", tree.lengths)


def best_fit(fits: Sequence[Sequence[Any]]) -> ModelFit:
    """That of the lowest BIC."""
    return ModelFit(*min(fits, key=itemgetter(_BIC)))


def judged(likelihood: Likelihood, members: Sequence[int], row: Floats, value: float) -> ModelFit:
    """A fit with its BIC. It counts the lengths, or with several partitions the group's speed."""
    own = 2 * likelihood.tips - 3 if len(likelihood.parts) == 1 else 1
    free = likelihood.parts[members[0]].model(row).degrees_of_freedom + own
    return ModelFit(row, value, free, free * math.log(likelihood.patterns.sites) - 2 * value, False)


def is_hopeless(descent: Memory, behind: float) -> bool:
    """Whether a fit is too far behind in BIC for the pace at which it gains."""
    return bool(behind > 8 * (descent["expected"] + descent["gain"]) + 6)


def counted(likelihood: Likelihood, members: Sequence[int]) -> Floats:
    """The states' frequencies in some partitions together."""
    return frequencies_of(np.sum([likelihood.parts[k].padded.counts for k in members], axis=0))


def _choose(
    likelihood: Likelihood, tree: Tree, lengths: bool, members: list[int], memory: Memory
) -> Memory | None:
    memory["members"] = members
    fits, work = memory.setdefault("fits", []), likelihood.budget
    part, descent = likelihood.parts[members[0]], Descent(likelihood, tree, members, speed=lengths)
    while work > 0:
        if "descent" not in memory:
            tried = {part.model(fit[0]): ModelFit(*fit) for fit in fits}
            row = tree.parameters[members[0]].copy()
            if fits:
                worth = _worth_trying(part.models, tried, math.log(likelihood.patterns.sites))
                if not (model := next((x for x in worth if x not in tried), None)):
                    alone = lengths and len(likelihood.parts) == 1 and not likelihood.differences
                    return memory if not alone or _refit(likelihood, tree, memory) else None
                row = _start(model, tried, counted(likelihood, members), part.variable / part.sites)
            elif row[MODEL]:  # a merged group also starts from the first model
                row, kept = part.models[0].start(counted(likelihood, members)), row[[SPEED, GROUP]]
                row[[SPEED, GROUP]] = kept
            memory["descent"] = {"row": row}
        state = memory["descent"]
        done = descent.step(state, PRECISION)
        work -= descent.cost(state["row"])
        fit = judged(likelihood, members, state["row"], state["value"] + descent.offset)
        if done or (fits and is_hopeless(state, fit.bic - best_fit(fits).bic - CLOSE / 2)):
            fits.append(list(fit._replace(pruned=not done)))
            del memory["descent"]
    return None


def _worth_trying(
    models: Sequence[SubstitutionModel], tried: dict[SubstitutionModel, ModelFit], price: float
) -> Iterator[SubstitutionModel]:
    """The models in their order. Each depends only on the fits of those before it."""
    if len(models) == 1:
        return
    first, matrices = models[0], []
    for model in models:
        if crossed(model, first) != model:
            break
        if model in tried or not _is_outdone(model, tried, price):
            yield model
            matrices.append(model)
    matrices.sort(key=lambda model: tried[model].bic)
    best, kinds = matrices[0], [matrices[0]]

    def kind(rates: int, free: bool, invariant: bool) -> Iterator[SubstitutionModel]:
        if not (invariant and best.ascertained):
            kinds.append(
                dataclasses.replace(best, rates=rates, free_rates=free, invariant=invariant)
            )
            yield kinds[-1]

    for rates, invariant in (1, False), (1, True), (4, True):
        yield from kind(rates, False, invariant)
    for rates in range(2, MOST_FREE_RATES + 1):
        yield from kind(rates, True, False)
        if rates > 2 and tried[kinds[-1]].bic > tried[kinds[-2]].bic:
            break
    top = min(kinds, key=lambda model: tried[model].bic)
    free = min((model for model in kinds if model.free_rates), key=lambda model: tried[model].bic)
    if free.rates > 2 and tried[free].bic < tried[top].bic + CLOSE:
        yield from kind(free.rates - 1, True, True)
    kinds.sort(key=lambda model: tried[model].bic)
    for rates_model in kinds[:2]:
        lead = tried[rates_model].bic - tried[kinds[0]].bic
        for model in matrices[1:5]:
            if lead + tried[model].bic < tried[best].bic + CLOSE:
                yield crossed(model, rates_model)


def _is_outdone(
    model: SubstitutionModel, tried: dict[SubstitutionModel, ModelFit], price: float
) -> bool:
    """Whether a DNA matrix would lose even with the likelihood of one that contains it."""
    if model.protein:
        return False
    plain = {x: fit for x, fit in tried.items() if x.gamma and not x.invariant}
    least, code = min(fit.bic for fit in plain.values()), DNA_MATRICES[model.matrix]
    for other, fit in plain.items():
        wider = DNA_MATRICES[other.matrix]
        contains = len(set(zip(wider, code, strict=True))) == len(set(wider))
        saved = price * (other.degrees_of_freedom - model.degrees_of_freedom)
        same = (other.frequencies == "F") == (model.frequencies == "F")
        if contains and same and fit.bic - saved > least + CLOSE:
            return True
    return False


def _start(
    model: SubstitutionModel,
    tried: dict[SubstitutionModel, ModelFit],
    counts: Floats,
    variable: float,
) -> Floats:
    """A model's parameters, from those of the nearest that have been fitted."""
    row, ranked = model.start(counts, number_of(model)), sorted(tried, key=lambda x: tried[x].bic)
    like = next((x for x in ranked if crossed(x, model) == x), None)
    near = tried[like or next(x for x in ranked if x.gamma)].row
    row[[SPEED, GROUP, SHAPE]] = near[[SPEED, GROUP, SHAPE]]
    exchanges = next(iter(tried.values())).row[EXCHANGES]
    for same in model.classes:
        row[same] = exchanges[same].mean()
    fewer = dataclasses.replace(model, rates=model.rates - 1)
    more = dataclasses.replace(model, rates=model.rates + 1, invariant=False)
    if like:
        row[INVARIANT], row[RATES:] = near[INVARIANT], near[RATES:]
    elif model.free_rates and model.invariant:  # the slowest category becomes the invariant one
        rates, shares = more.categories(tried[more].row)
        order = rates.argsort()
        row[INVARIANT], row[SPEED] = min(0.8 * shares[order[0]], 0.98), tried[more].row[SPEED]
        row[RATES:][: model.rates], row[SHARES:][: model.rates] = (
            rates[order[1:]],
            shares[order[1:]],
        )
    elif model.free_rates and fewer in tried:  # the category with the most changes is split
        rates, shares = fewer.categories(tried[fewer].row)
        k = (rates * shares).argmax()
        rates, shares = np.append(rates, 1.6 * rates[k]), np.append(shares, 0.4 * shares[k])
        rates[k], shares[k] = 0.6 * rates[k], 0.6 * shares[k]
        row[RATES:][: model.rates], row[SHARES:][: model.rates] = rates, shares
        row[SPEED] = tried[fewer].row[SPEED]
    elif model.invariant:
        row[INVARIANT] = min(max((0.5 if model.gamma else 0.85) * (1 - variable), 0.01), 0.9)
        row[SHAPE] = min(2 * row[SHAPE], 100.0)
    return row


def number_of(model: SubstitutionModel) -> int:
    """A model's place among the candidates."""
    return _numbers(model.protein, model.ascertained)[model]


@cache
def _numbers(protein: bool, ascertained: bool) -> dict[SubstitutionModel, int]:
    return {model: k for k, model in enumerate(candidates(protein, ascertained))}


def _refit(likelihood: Likelihood, tree: Tree, memory: Memory) -> bool:
    """Go on fitting the finalists with their own lengths, and say whether that is done."""
    fits, part = memory["fits"], likelihood.parts[0]
    if "finalists" not in memory:
        kinds: dict[object, int] = {}
        for k in sorted(range(len(fits)), key=lambda k: fits[k][_BIC]):
            model = part.model(fits[k][0])
            if fits[k][_BIC] < best_fit(fits).bic + FINAL_MARGIN:
                # Matrices of DNA all give much the same lengths.
                kinds.setdefault(model if model.protein else crossed(part.models[0], model), k)
        memory["finalists"] = list(kinds.values())[:FINALISTS] if len(kinds) > 1 else []
    if memory["finalists"]:
        k = memory["finalists"][0]
        start = tree._replace(parameters=fits[k][0][None]).copy()
        own = Tree(*memory.setdefault("tree", list(start)))
        if fit_stretch(likelihood, own, None, memory.setdefault("fit", {}), 3 * PRECISION):
            fits[k] = list(judged(likelihood, [0], own.parameters[0], likelihood.of(own)))
            if fits[k][_BIC] <= best_fit(fits).bic:
                memory["lengths"] = own.lengths
            del memory["tree"], memory["finalists"][0]
    return not memory["finalists"]


def with_frequencies(likelihood: Likelihood, members: Sequence[int], row: Floats) -> Floats:
    """A copy of a row for a new group of partitions."""
    row, model = row.copy(), likelihood.parts[members[0]].model(row)
    if model.frequencies == "F" and not model.fixed_frequencies:
        row[FREQUENCIES : FREQUENCIES + model.states] = counted(likelihood, members)
    row[GROUP] = members[0]
    return row
