"""Tables as they come: text, dates, gaps and row numbers; and classifiers on them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pilus import InputError, gp
from pilus.gp.data.dataset import load
from pilus.gp.options import FitOptions

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "sample_id": RNG.permutation(60) + 100, "x": RNG.uniform(1, 5, 60).round(3),
        "kind": ["oak", "ash", "elm"] * 20, "day": pd.date_range("2024-02-20", periods=60),
        "note": [f"seen {k}" for k in range(60)],
    }
)  # fmt: skip
FRAME["y"] = 2 * FRAME["x"] + 7 * (FRAME["kind"] == "oak") + np.arange(60) / 4
pytestmark = pytest.mark.filterwarnings("ignore:(rows )?left out")


def test_a_file_and_a_frame_give_the_same_rows(tmp_path):
    frame = FRAME.copy()
    frame.loc[3, "x"], frame.loc[5, "kind"], frame.loc[8, "y"] = np.nan, None, np.nan
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",", na_rep="NA")
    for data in frame, frame.convert_dtypes(), tmp_path / "t.csv":
        with pytest.warns(UserWarning, match="sample_id, note"):
            (rows,) = load(FitOptions(data, "y"))
        assert rows.train.names == ["x", "kind_ash", "kind_elm", "kind_oak", "day_days"]
        assert rows.missing == 3
        assert rows.train.x[3].tolist() == [frame["x"][4], 1, 0, 0, 4]
    assert load(FitOptions(frame, "y", columns=["sample_id"]))[0].train.names == ["sample_id"]


def test_a_stored_model_reads_categories_and_dates(tmp_path):
    result = gp.fit(FRAME, "y", seed=1, max_generations=20)
    assert "target: taken as a quantity" in "\n".join(result.headline())
    result.model.save(tmp_path / "model.json")
    new = {"x": [1, 1, 1], "kind": ["OAK", "elm", "yew"], "day": ["2025-02-20"] * 3}
    with pytest.warns(RuntimeWarning, match="unknown category: rows .from 0. 2"):
        np.testing.assert_allclose(gp.load_model(tmp_path).predict(new), [100.5, 93.5, np.nan])


def test_dates_in_other_forms_are_read_unless_ambiguous():
    for form in "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y":
        (rows,) = load(FitOptions({"d": FRAME["day"].dt.strftime(form), "y": FRAME["y"]}, "y"))
        assert rows.train.x.ravel().tolist() == list(range(60))
    with pytest.raises(InputError, match="day or the month first"):
        load(FitOptions({"d": ["01/02/2024", "03/02/2024"], "y": [3, 7]}, "y"))


def test_an_estimator_takes_such_a_frame():
    x, y = FRAME.drop(columns="y"), FRAME["y"]
    model = gp.SymbolicRegressor(max_generations=20, random_state=1).fit(x, y)
    np.testing.assert_allclose(model.predict(x), y, 1e-9)


def test_two_large_values_are_a_quantity():
    classes = [
        load(FitOptions({"x": [1, 2], "y": y}, "y"))[0].train.classes for y in ([10, 12], [0, 1])
    ]
    assert classes == [[], [0, 1]]


def test_a_classifier_is_short_and_as_sure_as_logistic_regression():
    x, y = load_iris(return_X_y=True)
    ours = gp.SymbolicClassifier(max_generations=20, random_state=1).fit(x[::2], y[::2])
    theirs = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[::2], y[::2])
    assert ours.formula_[0] == "0" and len("".join(ours.formula_)) < 150
    losses = [log_loss(y[1::2], model.predict_proba(x[1::2])) for model in (ours, theirs)]
    assert losses[0] < 1.2 * losses[1]


def test_probabilities_follow_how_common_a_class_is():
    x = RNG.normal(size=(1000, 2))
    y = RNG.random(1000) < 1 / (1 + np.exp(2.5 - x[:, 0]))
    chances = gp.fit(x, y, seed=1, max_generations=3).model.predict_proba(x)
    assert chances[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)
