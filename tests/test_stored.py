"""What a release stored opens in every later one. Add files to stored/; never make them anew."""

import shutil
from pathlib import Path

import pytest

import pilus
from pilus.cli.main import main

ROWS = [[1.0, 2.0], [3.0, 0.5]]


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path / "stored"))


def search(name, folder, budget):
    algorithm = {"default": None, "petri": pilus.PETRI(size=8, infection=pilus.Infection())}[name]
    return pilus.minimize(
        lambda x: (x * x).sum(), pilus.Real(-1, 1, 3), algorithm=algorithm, seed=1,
        max_evaluations=budget, checkpoint=folder / f"{name}.npz",
    )  # fmt: skip


@pytest.mark.parametrize(
    ("name", "fitness"), [("default", 0.00117473970109), ("petri", 0.0122150925385)]
)
def test_a_checkpoint_opens_whole_and_goes_on(name, fitness, stored):
    assert search(name, stored, 101).fitness == pytest.approx(fitness, rel=1e-9)
    later = search(name, stored, 2000)
    assert later.evaluations == 2000
    assert later.fitness < fitness


def test_a_result_gives_its_report(stored):
    assert main(["report", str(stored / "result")]) == 0
    assert "101 evaluations" in (stored / "result" / "report.html").read_text()


def test_a_model_predicts(stored):
    assert pilus.gp.load_model(stored / "model.json").predict(ROWS) == pytest.approx([5, 4.5])
