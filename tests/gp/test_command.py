"""`pilus gp` and `pilus reproduce repeats`, as a user calls them."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pilus.cli.main import main
from pilus.gp.examples import write_examples


@pytest.fixture
def pilus(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_examples(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()[bool(status)]

    return run


def test_fit_resume_report_and_predict_by_name(pilus):
    fit = "gp fit pendulum.csv --target period --exclude mass --holdout 0.25 --seed 1 --no-report"
    assert "held out: R2 0.99" in pilus(f"{fit} --max-generations 3 --out a")
    pilus("resume a --max-generations 6 --no-report")
    pilus(f"{fit} --max-generations 6 --out b")
    assert Path("a/model.json").read_text() == Path("b/model.json").read_text()
    pilus("report a")
    assert "Error against size" in Path("a/report.html").read_text()
    table = pd.read_csv("pendulum.csv")
    table[["angle", "length"]].to_csv("new.csv", sep=";", decimal=",", index=False)
    found = pd.read_csv(io.StringIO(pilus("gp predict a/model.json new.csv")))
    np.testing.assert_allclose(found["prediction"], table["period"], atol=0.03)
    assert r"\mathrm{length}" in pilus("gp show a --form latex")
    assert "no column 'length'" in pilus("gp predict a series.csv", 2).replace("angle", "length")
    assert "exists" in pilus("gp predict a new.csv --out new.csv", 2)


def test_proteins_to_classes_to_repeats(pilus):
    fit = "gp fit nuclear.faa other.faa --population 100 --max-generations 8 --seed 1 --no-report"
    pilus(f"{fit} --method discipulus --out a")
    pilus(f"{fit} --method discipulus --crossover none --out b")
    found = pd.read_csv(io.StringIO(pilus("gp predict a other.faa")))
    assert list(found) == ["name", "prediction", "probability_nuclear", "probability_other"]
    assert ((found["probability_other"] > 0.5) == (found["prediction"] == "other")).all()
    text = pilus("gp repeats a --data nuclear.faa other.faa --control-runs b --out r")
    assert "largest sequence" in text and "control runs" in text and "prunable share" in text
    assert len(pd.read_csv("r/generations.csv")) == 9


def test_a_series_is_forecast_from_its_lags(pilus):
    line = "gp fit series.csv --target level --time step --lags 1,2 4 --holdout 0.2 --json"
    record = json.loads(pilus(f"{line} --max-generations 3 --seed 1 --no-report --out a"))
    assert record["scores"]["held_out"]["rows"] == 119
    found = pd.read_csv(io.StringIO(pilus("gp predict a series.csv")))["prediction"]
    assert found.isna().tolist() == [True] * 4 + [False] * 596
    assert (found - pd.read_csv("series.csv")["level"]).std() < 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,\n,3\n", "has a missing value"),
        ("x,y\n1,2\n2,n.d.\n4,5\n", "t.csv, row 3, column 'y': 'n.d.' is not a number"),
        ("w,x,y\n1,5,2\n2,6 kg,4\n", "t.csv, row 3, column 'x': '6 kg' is not a number"),
        ("x,z\n1,2\n", "no column 'y'; its columns are x, z"),
    ],
)
def test_bad_tables_are_named_by_row_and_column(pilus, text, message):
    Path("t.csv").write_text(text)
    assert message in pilus("gp fit t.csv --target y --out a", 2)
    assert not Path("a").exists()


def test_the_papers_experiments_run(pilus):
    text = pilus("reproduce repeats --quick --no-report --out a --data nuclear.faa other.faa")
    assert text.count("claim:") == 12
    assert len(pd.read_csv("a/runs.csv")) == 24
