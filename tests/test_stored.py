"""What a release stored opens in every later one. Add files to stored/; never make them anew."""

import json
import shutil
from pathlib import Path

import pytest

import pilus
from pilus.cli.main import main

STORED = Path(__file__).parent / "stored" / "format-1"
ROWS = [[1.0, 2.0], [3.0, 0.5]]


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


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


RUNS = sorted(path.parent.name for path in (STORED / "runs").glob("*/checkpoint.npz"))


def record(name):
    return json.loads(Path(name, "result.json").read_text())


def merit(found):
    """What must not fall: a front's first objective, the best motif's sites, or the fitness."""
    if "hypervolume" in found:
        return -min(values[0] for values in found["fitness"])
    if found["tool"] == "motif":
        return found["motifs"][0]["sites"]
    return found["fitness"] * (1 if found["maximized"] else -1)


@pytest.mark.parametrize("name", RUNS)
def test_an_unfinished_run_reports_resumes_and_ends_no_worse(name, stored, monkeypatch):
    monkeypatch.chdir(stored / "runs")
    before = record(name)
    assert main(["report", name]) == 0
    assert f"{before['evaluations']:,} evaluations" in Path(name, "report.html").read_text()
    for budget in before["evaluations"], 3 * before["evaluations"] + 200:
        assert main(["resume", name, f"--max-evaluations={budget}", "--no-report"]) == 0
        after = record(name)
        assert merit(after) >= merit(before) - 1e-9 * abs(merit(before))
        assert before["evaluations"] <= after["evaluations"] <= budget
        assert after["generations"] >= before["generations"]
        assert after["seconds"] >= before["seconds"]
    assert after["evaluations"] > before["evaluations"]


def test_another_revision_says_so_once_and_keeps_its_finished_work(stored, monkeypatch, capsys):
    monkeypatch.chdir(stored / "runs")
    name = "phylo-bootstrap"
    replicate, history = (Path(name, x).read_text() for x in ("bootstrap.nwk", "history.csv"))
    for said in True, False:
        assert main(["resume", name, "--max-time=1000", "--no-report"]) == 0
        assert ("another revision of phylo/default" in capsys.readouterr().err) == said
    assert record(name)["replicates"] == 4
    assert Path(name, "bootstrap.nwk").read_text().startswith(replicate)
    assert Path(name, "history.csv").read_text().startswith("\n".join(history.split("\n")[:4]))


def test_a_study_reports_and_does_only_its_missing_runs(stored, monkeypatch):
    monkeypatch.chdir(stored / "runs")
    journal = Path("study", "finished.jsonl")
    before = journal.read_text()
    assert main(["report", "study"]) == 0
    assert main(["resume", "study", "--no-report"]) == 0
    assert journal.read_text().startswith(before)
    assert len(journal.read_text().splitlines()) == 1 + 6
