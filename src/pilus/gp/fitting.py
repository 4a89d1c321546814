"""`pilus.gp.fit`: from data to a formula."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pilus.api.run import run_plan
from pilus.engine.runner import Timing
from pilus.engine.storage.describe import Settings
from pilus.gp.data.dataset import load
from pilus.gp.data.losses import check_loss, scores
from pilus.gp.formula.model import Model
from pilus.gp.formula.parsing import parse
from pilus.gp.methods import make_method
from pilus.gp.options import FitOptions
from pilus.gp.result import Candidate, GPResult
from pilus.gp.sums.method import Sums
from pilus.gp.trail import watch
from pilus.numerics.jit import clock
from pilus.options import front_door

PLOTTED = 1000


@front_door(FitOptions)
def fit(options: FitOptions) -> GPResult:
    """Find a formula that predicts a target."""
    lags = tuple(sorted(set(np.ravel(options.lags).tolist())))
    time, start = options.time, options.start
    chosen = make_method(
        options.method, functions=options.functions, max_size=options.max_size, loss=options.loss,
        crossover=options.crossover, size=options.population, dishes=options.dishes,
        transfer_every=options.transfer_every,
    )  # fmt: skip
    train, fitted, test, target = load(dataclasses.replace(options, lags=lags))
    began = clock()
    check_loss(chosen.loss or "squared", fitted)
    if isinstance(chosen, Sums) and chosen.clip is None:  # a series may trend out of its range
        chosen = dataclasses.replace(chosen, clip=not (lags or time))
    search = chosen.search(fitted, None if start is None else parse(start, train.names))
    search = dataclasses.replace(search, steps=[watch, *search.steps])
    values: dict[str, Any] = {
        "method": chosen,
        "start": start,
        "target": target,
        "inputs": train.names,
    }
    values |= {"x": fitted.x, "y": fitted.y, "weights": fitted.weights, "classes": train.classes}
    result = run_plan(search, Settings.of(values), options, chosen.stops, Timing(began))
    with threadpool_limits(1):
        formulas, best = chosen.front(result.search, result.state, fitted)
    models = [Model(tuple(each), target, tuple(train.classes), lags, time) for each in formulas]
    seen = train if len(train.y) <= 2**14 else train.sample(2**14)
    with np.errstate(all="ignore"):
        front = [Candidate(model, scores(seen, model.outputs(seen.x))) for model in models]
        model = models[best]
        scored = {
            name: scores(rows, model.outputs(rows.x)) | {"rows": len(rows.y)}
            for name, rows in (("training", train), ("held_out", test))
            if rows is not None
        }
    shown = test or train
    shown = shown.take(slice(None, None, -(-len(shown.y) // PLOTTED)))
    return GPResult.of(
        result,
        best=model,
        candidates=front,
        scores=scored,
        points=(shown.y, model.outputs(shown.x)),
    )
