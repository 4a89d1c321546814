"""Choosing the substitution model by BIC, on one tree."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Memory
from pilus.engine.tasks import Tasks
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.likelihood.fitting import fit_stretch
from pilus.phylo.models.substitution import SHAPE
from pilus.phylo.search.steps import likelihood_of, set_trial, trial

PRECISION = 0.1


class ModelFit(NamedTuple):
    """A model's name, log-likelihood, degrees of freedom and BIC."""

    model: str
    value: float
    free: int
    bic: float


def choose_model(lengths: bool, dish: Dish) -> Tasks:
    """The step that fits every model to the trial tree, and makes the best the trial.

    A task takes the models of one matrix in turn, each from where the last one ended.
    """
    likelihood = likelihood_of(dish)
    families: dict[object, list[int]] = {}
    for number, model in enumerate(likelihood.models):
        families.setdefault((model.matrix, model.frequencies), []).append(number)

    def keep(answers: list[Memory]) -> None:
        dish.memory["models"] = [fit for answer in answers for fit in answer["fits"]]
        set_trial(dish, best_tree(answers) or trial(dish))

    fit = partial(_fit_family, likelihood, trial(dish), lengths)
    return Tasks("models", fit, list(families.values()), keep)


def best_tree(families: list[Memory]) -> Tree | None:
    """The tree under the best model of some tasks' answers or memories."""
    fitted = [family for family in families if family.get("fits")]
    return Tree(*min(fitted, key=lambda family: family["bic"])["best"]) if fitted else None


def _fit_family(
    likelihood: Likelihood, start: Tree, lengths: bool, numbers: list[int], memory: Memory
) -> Memory | None:
    fits: list[Any] = memory.setdefault("fits", [])
    model = likelihood.models[numbers[len(fits)]]
    if "trial" not in memory:
        last, parameters = Tree(*memory.get("best", start)), model.start(numbers[len(fits)])
        parameters[SHAPE] = last.parameters[SHAPE]
        if model.matrix == likelihood.model(last).matrix:
            parameters[:SHAPE] = last.parameters[:SHAPE]
        memory.update(trial=list(last._replace(parameters=parameters).copy()), fit={})
    tree = Tree(*memory["trial"])
    if fit_stretch(likelihood, tree, None, memory["fit"], PRECISION, lengths):
        value, free = likelihood.of(tree), model.degrees_of_freedom(likelihood.tips)
        bic = float(free * np.log(likelihood.patterns.sites) - 2 * value)
        fits.append([model.name, value, free, bic])
        if bic < memory.get("bic", np.inf):
            memory.update(bic=bic, best=list(tree))
        del memory["trial"]
    return memory if len(fits) == len(numbers) else None
