"""Feature selection for scikit-learn."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from pilus.api.estimators import Conventions, uninterrupted, workers_of
from pilus.api.optimize import optimize
from pilus.api.subsets import SubsetSearch
from pilus.engine.stops import Stops
from pilus.errors import FitnessError, InputError, check_count, check_positive
from pilus.numerics.arrays import Flags, Ints
from pilus.options import fields_from
from pilus.problems.problem import Problem
from pilus.spaces.vectors import Bits


@dataclass(frozen=True, eq=False)
class _CrossValidation:
    """A subset's mean score over fixed folds, and its size."""

    estimator: Any
    scorer: Any
    table: Any
    target: Any
    folds: list[tuple[Ints, Ints]]

    def __call__(self, genome: Ints) -> tuple[float, int]:
        columns = _safe_indexing(self.table, np.flatnonzero(genome), axis=1)
        scores = []
        for train, test in self.folds:
            model = clone(self.estimator).fit(*self._rows(columns, train))
            scores.append(self.scorer(model, *self._rows(columns, test)))
        return float(np.mean(scores)), columns.shape[1]

    def _rows(self, columns: Any, rows: Ints) -> tuple[Any, Any]:
        target = None if self.target is None else _safe_indexing(self.target, rows)
        return _safe_indexing(columns, rows), target


@fields_from(Conventions, "random_state", "n_jobs")
@fields_from(Stops, "max_time", max_evaluations=500)
class FeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Select the features on which an estimator cross-validates best, by NSGA-II.

    An evaluation is the score of one subset, and no subset is scored twice.

    Parameters
    ----------
    estimator, scoring, cv
        As for `sklearn.model_selection.cross_val_score`. Every subset sees the same folds.
    max_features
        The most that a subset may hold.
    tolerance
        The smallest subset that scores within this of the best is selected.
    population
        The subsets of each generation.

    Attributes
    ----------
    support_, n_features_
        The mask of the selected features, and their number.
    search_score_
        Their cross-validated score. The search chose them for it, so it is too good: measure the
        selector in an outer fold.
    front_
        A DataFrame of the best subset of each size that beats all smaller ones: `n_features`,
        `search_score` and `features` (names if X has them, else column numbers).
    result_
        The search's `Result`.
    """

    estimator: Any
    _: KW_ONLY
    scoring: Any = None
    cv: Any = 5
    max_features: int | None = None
    tolerance: float = 0.0
    population: int = 20

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Search for the subsets that score best for their size, and select one.

        Parameters
        ----------
        X, y
            The features, with a row for each sample, and the target.
        groups
            Each sample's group, for a splitter such as ``GroupKFold``.
        """
        check_count("max_evaluations", self.max_evaluations)
        check_count("population", self.population, 2)
        if self.max_features is not None:
            check_count("max_features", self.max_features)
        if self.tolerance != 0:
            check_positive("tolerance", self.tolerance)
        # A DataFrame keeps its columns' types, which the estimator may need.
        X = validate_data(
            self, X, skip_check_array=isinstance(X, pd.DataFrame),
            accept_sparse="csr", dtype=None, ensure_all_finite=False,
        )  # fmt: skip
        if y is None and get_tags(self).target_tags.required:
            raise InputError("FeatureSelector requires y to be passed, but the target y is None")
        X, y, groups = indexable(X, y, groups)
        size = self.n_features_in_
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        scorer = check_scoring(self.estimator, self.scoring)
        fitness = _CrossValidation(self.estimator, scorer, X, y, list(cv.split(X, y, groups)))
        most = min(self.max_features or size, size)
        try:
            self.result_ = result = uninterrupted(
                optimize,
                Problem(fitness, Bits(size), ("maximize", "minimize")),
                algorithm=SubsetSearch(self.population, most, self.max_evaluations),
                max_evaluations=self.max_evaluations,
                max_time=self.max_time,
                seed=seed,
                workers=workers_of(self.n_jobs),
                progress=False,
            )
        except FitnessError as error:
            raise error.__cause__ or error from None  # the estimator's own, as scikit-learn's tools
        masks, scores = np.array(result.best[::-1], np.bool_), result.front[::-1, 0]
        names = getattr(self, "feature_names_in_", np.arange(size))
        features = [names[mask].tolist() for mask in masks]
        self.front_ = pd.DataFrame(
            {"n_features": masks.sum(axis=1), "search_score": scores, "features": features}
        )
        chosen = int(np.argmax(scores >= scores[-1] - self.tolerance - 1e-12 * abs(scores[-1])))
        self.support_: Flags = masks[chosen]
        self.n_features_, self.search_score_ = len(features[chosen]), float(scores[chosen])
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.target_tags.required = inner.target_tags.required
        return tags
