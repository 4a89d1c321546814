"""`pilus.gp.fit`: from data to a formula."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pilus.api.result import Result
from pilus.api.run import run_plan
from pilus.engine.protocols import Search
from pilus.engine.runner import Timing
from pilus.engine.storage.describe import Settings
from pilus.engine.workers.threads import on_threads
from pilus.errors import InputError
from pilus.gp.constants import Constant, constants_of
from pilus.gp.data.columns import lag_name
from pilus.gp.data.dataset import Dataset, load
from pilus.gp.data.losses import check_loss, scores
from pilus.gp.data.observations import Observations
from pilus.gp.formula.model import Model
from pilus.gp.formula.parsing import parse
from pilus.gp.grouping import by_group, group_constants, with_constants
from pilus.gp.methods import Method, make_method
from pilus.gp.options import FitOptions
from pilus.gp.result import Candidate, Fit, GPResult
from pilus.gp.sums.choosing import Front
from pilus.gp.sums.method import Sums
from pilus.gp.trail import watch
from pilus.numerics.jit import clock
from pilus.options import front_door

PLOTTED, SCORED = 1000, 2**14


@front_door(FitOptions)
def fit(options: FitOptions) -> GPResult:
    """Find a formula that predicts a target."""
    method = make_method(
        options.method, functions=options.functions, max_size=options.max_size, loss=options.loss,
        crossover=options.crossover, size=options.population, dishes=options.dishes,
        transfer_every=options.transfer_every, define=options.define, template=options.template,
        units=options.units,
    )  # fmt: skip
    options = dataclasses.replace(options, lags=tuple(sorted(set(np.ravel(options.lags).tolist()))))
    if options.class_weight == "auto" and not (
        isinstance(method, Sums) and method.loss == "squared"
    ):
        options = dataclasses.replace(options, class_weight="balanced")
    datasets = load(options)
    began, first = clock(), datasets[0]
    check_loss(method.loss or "squared", first.fitted)
    values: dict[str, Any] = {"method": method, "start": options.start, "target": first.target}
    values |= {"inputs": first.train.names, "x": first.fitted.x, "y": first.fitted.y}
    values |= {"weights": first.fitted.weights, "classes": first.train.classes}
    if datasets[1:] or options.groups:
        values |= {"groups": options.groups, "more": {d.target: d.fitted.y for d in datasets[1:]}}
    stops = dataclasses.replace(method.stops, patience=None) if "more" in values else method.stops
    with threadpool_limits(1), on_threads(options.workers):
        search = _search(method, datasets, options)
        search = dataclasses.replace(search, steps=[watch, *search.steps])
        result = run_plan(search, Settings.of(values), options, stops, Timing(began))
        fits = [_finished(method, result, d, k, options) for k, d in enumerate(datasets)]
    model = fits[0].model
    if len(fits) > 1:
        formulas = tuple(each.model.formulas[0] for each in fits)
        model = dataclasses.replace(
            model, formulas=formulas, targets=tuple(d.target for d in datasets)
        )
    return GPResult.of(result, best=model, fits=fits)


def _search(method: Method, datasets: Sequence[Dataset], options: FitOptions) -> Search:
    first = datasets[0]
    if not isinstance(method, Sums):
        if datasets[1:] or options.groups:
            raise InputError("several targets and groups need the default method, sums")
        start = None if options.start is None else parse(options.start, first.train.names)
        return method.search(first.fitted, start)
    targets = [dataset.target for dataset in datasets]
    if method.units is not None:
        days = {each.name: "day" for each in first.derived if each.origin}
        past = {lag_name(first.target, k): method.units.get(first.target, "") for k in options.lags}
        known = [*first.train.names, *targets]
        if unknown := method.units.keys() - {*known, *options.exclude}:
            listed = ", ".join(known[:40])
            raise InputError(f"a unit is given for {min(unknown)!r}, which is none of {listed}")
        method = dataclasses.replace(method, units=days | past | dict(method.units))
    tables = [dataset.fitted for dataset in datasets]
    if options.groups:
        tables = list(by_group(first).values())
        targets *= len(tables)
    # Whole numbers may be counts of rows. Any other weights state the noise.
    weighted = bool((first.fitted.weights % 1).any())
    return method.search(tables, targets, options.start, weighted, bool(options.groups))


@np.errstate(all="ignore")
def _finished(
    method: Method, result: Result, dataset: Dataset, place: int, options: FitOptions
) -> Fit:
    """The models for one target, with their scores."""
    if not isinstance(method, Sums):
        front = Front(*method.front(result.search, result.state, dataset.fitted))
    elif options.groups:
        front, dataset = with_constants(*method.family(result.search, result.state), dataset)
    else:
        front = method.front(result.search, result.state, dataset.fitted, place)
    train, test, lags = dataset.train, dataset.test, tuple(options.lags)
    models = [
        Model(
            tuple(each), dataset.target, tuple(train.classes), lags, options.time, dataset.derived
        )
        for each in front.models
    ]
    model, seen = models[front.chosen], train if len(train.y) <= SCORED else train.sample(SCORED)
    constants: list[Constant] = []
    if options.groups:
        constants = group_constants(model, train, options.groups, front.relative)
    elif isinstance(method, Sums) and method.loss == "squared" and not train.classes:
        constants = constants_of(model.formulas[0], seen, front.relative)
    shown = test or train
    shown = shown.take(slice(None, None, -(-len(shown.y) // PLOTTED)))
    parts = ("training", train), ("held_out", test)
    return Fit(
        model, [Candidate(each, scores(seen, each.on(seen.x))) for each in models],
        {name: _scored(model, rows) for name, rows in parts if rows is not None}, constants,
        "relative" if front.relative else "absolute", dataset.missing, (shown.y, model.on(shown.x)),
    )  # fmt: skip


def _scored(model: Model, rows: Observations) -> dict[str, float]:
    """The scores on the rows where the formula is defined, and the count of any others."""
    outputs = model.on(rows.x)
    defined = ~np.isnan(outputs.sum(axis=0))
    if defined.all() or not defined.any():
        return scores(rows, outputs) | {"rows": len(rows.y)}
    counts = {"undefined": int((~defined).sum()), "rows": len(rows.y)}
    return scores(rows.take(defined), outputs[:, defined]) | counts
