"""From the runs on one problem to its tables and curves."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import rankdata

from pilus.numerics.arrays import Floats
from pilus.studies import statistics
from pilus.studies.journal import Row

CURVE_POINTS = 120
Runs = Mapping[str, Sequence[Row]]
"""Each treatment's rows of the journal, by replicate."""


def scores_of(runs: Runs, sign: float) -> Floats:
    """(treatments, replicates), lowest best. A run that met no constraints ranks last."""
    scores = np.array([[sign * run["fitness"] for run in rows] for rows in runs.values()])
    missed = np.array([[run["violation"] > 0 for run in rows] for rows in runs.values()])
    return np.where(missed | np.isnan(scores), np.inf, scores)


def tables(runs: Runs, sign: float, paired: bool) -> dict[str, list[Row]]:
    """The summary of each treatment, the tests of all together, and those of each pair."""
    scores, names = scores_of(runs, sign), list(runs)
    summary: list[Row] = [
        {"treatment": name} | _summary(runs[name], sample, sign)
        for name, sample in zip(names, scores, strict=True)
    ]
    medians = np.nan_to_num([sign * row["median"] for row in summary], nan=np.inf)
    for row, rank in zip(summary, rankdata(medians).tolist(), strict=True):
        row["rank"] = rank
    order = np.argsort(medians, kind="stable").tolist()
    found = {"summary": [summary[i] for i in order], "tests": [], "pairs": []}
    if len(names) == 1:
        return found
    outcomes = statistics.all_samples(scores, paired), *statistics.variance_tests(scores)
    found["tests"] = [outcome._asdict() for outcome in outcomes]
    pairs = found["pairs"] = [
        {
            "first": names[i],
            "second": names[j],
            "difference": summary[i]["median"] - summary[j]["median"],
            "a12": statistics.a12(scores[i], scores[j]),
            "test": (outcome := statistics.two_samples(scores[i], scores[j], paired)).test,
            "p": outcome.p,
            "better": names[i if statistics.leads(scores[i], scores[j], paired) else j],
        }
        for i, j in itertools.combinations(order, 2)
    ]
    for pair, p in zip(pairs, statistics.holm([x["p"] for x in pairs]).tolist(), strict=True):
        better = pair.pop("better")
        pair |= {"p_holm": p, "better": better if p < statistics.ALPHA else None}
    return found


def curves(runs: Runs, sign: float) -> Row:
    """The quartiles of the best so far, and the median diversity, on one scale of evaluations."""
    most = max(run["evaluations"] for rows in runs.values() for run in rows)
    marks = np.unique(np.ceil(most * np.linspace(0, 1, CURVE_POINTS)[1:] ** 2))
    drawn = {}
    for name, rows in runs.items():
        best, diversity = np.transpose(
            [_sampled(run["curve"], marks) for run in rows if "curve" in run], (2, 0, 1)
        )
        best = np.where(np.isnan(best), np.inf, sign * best)  # nothing feasible yet ranks last
        quartiles = sign * np.quantile(best, [0.25, 0.5, 0.75], axis=0, method="nearest")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a mark before any run's first point
            drawn[name] = {"best": quartiles, "diversity": np.nanmedian(diversity, axis=0)}
    return {"evaluations": marks, "treatments": drawn}


def _summary(rows: Sequence[Row], scores: Floats, sign: float) -> Row:
    median, *ends = (sign * value + 0.0 for value in statistics.median_interval(scores))
    low, high = ends if sign > 0 else ends[::-1]
    with np.errstate(all="ignore"):
        mean, deviation = float(sign * scores.mean()), float(scores.std(ddof=1))
    transfers = sum(run.get("transfers", 0) for run in rows)
    gain = sum(run.get("transfer_gain", 0) for run in rows)
    return {
        "replicates": len(rows),
        "median": median,
        "low": low,
        "high": high,
        "mean": mean,
        "sd": deviation,
        "best": float(sign * scores.min()),
        "worst": float(sign * scores.max()),
        "infeasible": sum(run["violation"] > 0 for run in rows),
        "failures": sum(run["failures"] for run in rows),
        "evaluations": float(np.median([run["evaluations"] for run in rows])),
        "seconds": float(np.median([run["seconds"] for run in rows])),
        "transfers": transfers / len(rows),
        "transfer_gain": gain / transfers if transfers else math.nan,
    }


def _sampled(curve: list[list[float]], marks: Floats) -> Floats:
    """A curve's (best, diversity) as they stood at each mark; NaN before its first point."""
    points = np.array([[0, np.nan, np.nan], *curve])
    return points[points[:, 0].searchsorted(marks, "right") - 1, 1:]
