"""`pilus.gp.fit`: from data to a formula."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from pilus.api.run import RunOptions, run_plan
from pilus.gp.dataset import Choice, load
from pilus.gp.losses import Loss, check_loss, scores
from pilus.gp.methods import Method, make_method
from pilus.gp.model import Model
from pilus.gp.parsing import parse
from pilus.gp.result import Candidate, GPResult
from pilus.gp.sums import Sums
from pilus.gp.trail import watch

PLOTTED = 1000


def fit(
    data: Any,
    y: Any = None,
    *,
    task: str | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    weights: Any = None,
    class_weight: Any = "balanced",
    holdout: float | str | None = None,
    time: str | None = None,
    lags: Sequence[int] = (),
    method: str | Method = "sums",
    functions: str | Sequence[str] | None = None,
    max_size: int | None = None,
    loss: Loss | None = None,
    start: str | None = None,
    **options: Unpack[RunOptions],
) -> GPResult:
    """Find a formula that predicts a target.

    Parameters
    ----------
    data, y
        A table's path, a data frame or a dict of columns, and the target's name; protein FASTA
        files, one a class; or a 2-D array and the target's values.
    task
        "regression" or "classification". By default text, and a target such as 0 or 1, are classes.
    columns, exclude
        The inputs, by default all columns with numbers; and those to leave out. For an array,
        `columns` names its columns.
    weights, class_weight
        The rows' weights or their column; and "balanced", None or a dict by class.
    holdout
        Rows to score and not to fit: a share; a column that says "test"; or "column=value".
    time, lags
        The column that orders a series, and the lags of the target that become inputs. With
        either, a share held out is the latest rows.
    method
        A name in `METHODS`, or a `Sums`, `TreeGP` or `LinearGP`. `functions`, `max_size` and
        `loss` change its fields.
    start
        A formula to start from, over the columns' names.
    """
    lags = tuple(sorted(set(np.ravel(lags).tolist())))
    chosen = make_method(method, functions=functions, max_size=max_size, loss=loss)
    choice = Choice(
        task=task, columns=columns, exclude=exclude, weights=weights, class_weight=class_weight,
        holdout=holdout, time=time, lags=lags,
    )  # fmt: skip
    train, fitted, test, target = load(data, y, choice)
    check_loss(chosen.loss or "squared", fitted)
    if isinstance(chosen, Sums) and chosen.clip is None:  # a series may trend out of its range
        chosen = dataclasses.replace(chosen, clip=not (lags or time))
    search = chosen.search(fitted, None if start is None else parse(start, train.names))
    search = dataclasses.replace(search, steps=[watch, *search.steps])
    settings: dict[str, Any] = {
        "method": chosen,
        "start": start,
        "target": target,
        "inputs": train.names,
    }
    settings |= {"x": fitted.x, "y": fitted.y, "weights": fitted.weights, "classes": train.classes}
    result = run_plan(search, settings, options, chosen.stops)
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
