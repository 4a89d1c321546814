import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.utils.estimator_checks import parametrize_with_checks

import pilus


def table(columns):
    rng = np.random.default_rng(columns)
    X = pd.DataFrame(rng.normal(size=(60, columns))).add_prefix("x")
    return X, X.x1 - 2 * X.x3 + 0.1 * rng.normal(size=60)


def test_it_finds_the_features_and_scores_no_subset_twice():
    (X, y), seen = table(25), []

    def scoring(model, X, y):
        seen.append(tuple(X.columns))
        return model.score(X, y)

    selector = pilus.FeatureSelector(
        LinearRegression(), scoring=scoring, cv=2, tolerance=0.01, max_features=8,
        max_evaluations=200, random_state=0,
    ).fit(X, y)  # fmt: skip
    assert selector.get_feature_names_out().tolist() == ["x1", "x3"]
    assert len(seen) == 2 * len(set(seen)) == 400
    assert {min(map(len, seen)), max(map(len, seen))} == {1, 8}
    assert (selector.front_[["n_features", "search_score"]].diff()[1:] > 0).all(axis=None)


def test_few_features_are_searched_whole():
    (X, y), groups = table(4), np.arange(60) % 3
    X, cv = X.to_numpy(), GroupKFold(3)
    selector = pilus.FeatureSelector(LinearRegression(), cv=cv).fit(X, y, groups)
    scores = {
        subset: cross_val_score(LinearRegression(), X[:, subset], y, groups=groups, cv=cv).mean()
        for count in range(1, 5)
        for subset in itertools.combinations(range(4), count)
    }
    assert tuple(selector.get_support(indices=True)) == max(scores, key=scores.get)
    assert selector.search_score_ == pytest.approx(max(scores.values()))
    assert selector.result_.evaluations == 15


def test_processes_give_the_same_front():
    X, y = table(12)
    options = {"cv": 2, "max_evaluations": 40, "random_state": 1}
    one, two = (
        pilus.FeatureSelector(LinearRegression(), n_jobs=n, **options).fit(X, y) for n in (1, 2)
    )
    assert one.front_.equals(two.front_)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([pilus.FeatureSelector(NearestCentroid(), cv=2, max_evaluations=2)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
