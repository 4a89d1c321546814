import random
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import pilus
from pilus.cli.main import main
from pilus.studies import compare
from pilus.studies.journal import Journal

STUDY = """
replicates = 4
max_evaluations = 30
seed = 3
[algorithms.ga]
size = 10
[problems.held]
type = "held.py:problem"
"""
HELD = """
import os, time, pathlib, pilus
calls = 0
def fitness(x):
    global calls
    calls += 1
    if calls == 75 and os.environ.get("HOLD"):
        pathlib.Path(os.environ["HOLD"]).touch()
        time.sleep(600)
    return x.sum()
problem = pilus.Problem(fitness, pilus.Real(0, 1, size=3))
"""


def study(folder, function=sum, size=10, **options):
    problem = pilus.Problem(function, pilus.Real(0, 1, size=3))
    options = {"replicates": 3, "max_evaluations": 40} | options
    return compare(pilus.GA(size=size), {"p": problem}, checkpoint=folder, **options)


def test_more_replicates_extend_a_study_with_its_drawn_seed(tmp_path):
    first, calls = study(tmp_path), []
    longer = study(tmp_path, lambda x: calls.append(1) or sum(x), replicates=5)
    assert len(calls) == 2 * 40 + 1  # and one stored genome, scored again
    whole = study(None, replicates=5, seed=first.seed)
    assert longer.runs.fitness.tolist() == whole.runs.fitness.tolist()


def test_a_journal_cut_anywhere_after_its_first_line_resumes(tmp_path):
    tasks = {str(n): n for n in range(3)}

    def run():
        journal = Journal(tmp_path)
        journal.claim({"name": "squares"})
        return journal.run(lambda n: {"square": n * n}, tasks)

    run()
    path = tmp_path / "finished.jsonl"
    whole = path.read_bytes()
    for end in range(whole.index(b"\n") + 1, len(whole)):
        path.write_bytes(whole[:end])
        assert run() == [{"square": 0}, {"square": 1}, {"square": 4}]
        assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 12}, "algorithms.GA.size was 10 and is now 12"),
        ({"seed": 2}, "seed was 1"),
        ({"max_evaluations": 41}, "max_evaluations was 40"),
        ({"paired": True}, "paired"),
        ({"function": max}, "on p, a stored genome scored"),
    ],
)
def test_a_journal_of_another_study_is_refused_untouched(tmp_path, change, message):
    study(tmp_path, seed=1)
    before = (tmp_path / "finished.jsonl").read_bytes()
    with pytest.raises(pilus.CheckpointError, match=message):
        study(tmp_path, replicates=4, **change)
    assert (tmp_path / "finished.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"evaluations":40', '"evaluations":41', "line 2 is damaged"),
        ('"row"', "\0", "line 2 is damaged"),
        ('"study"', '"other"', "line 1 is damaged"),
        ('"format":1', '"format":2', "later Pilus"),
    ],
)
def test_a_damaged_journal_is_refused_untouched(tmp_path, old, new, message):
    study(tmp_path)
    path = tmp_path / "finished.jsonl"
    path.write_text(damaged := path.read_text().replace(old, new, 1))
    with pytest.raises(pilus.CheckpointError, match=message):
        study(tmp_path)
    assert path.read_text() == damaged


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_study_survives_a_signal(tmp_path, monkeypatch, name):
    number = getattr(signal, name)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "held.py").write_text(HELD)
    expected = compare("study.toml").runs.fitness.tolist()
    with monkeypatch.context() as child:
        child.setenv("HOLD", "holding")
        process = subprocess.Popen(
            [sys.executable, "-m", "pilus", "compare", "study.toml", "--out", "run"],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    while not (tmp_path / "holding").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(number)
    assert process.wait(60) == (-number if name == "SIGKILL" else 128 + number)
    assert len(Journal("run").rows) == 2
    if name != "SIGKILL":
        assert len(pd.read_csv("run/runs.csv")) == 2
    assert main(["resume", "run", "--no-report"]) == 0
    assert pd.read_csv("run/runs.csv", dtype=str).fitness.tolist() == list(map(repr, expected))


def test_an_edited_noisy_fitness_is_refused_unless_its_noise_is_its_own(tmp_path):
    def run(folder, fitness, replicates):
        problem = pilus.Problem(fitness, pilus.Real(0, 1, size=2), "maximize", noisy=True)
        options = {"replicates": replicates, "max_evaluations": 30}
        return compare(pilus.GA(size=6), {"p": problem}, checkpoint=tmp_path / folder, **options)

    run("seeded", lambda x, rng: x.sum() + rng.normal(), 2)
    assert len(run("seeded", lambda x, rng: rng.normal() + x.sum(), 3).runs) == 3
    with pytest.raises(pilus.CheckpointError, match="now scores"):
        run("seeded", lambda x, rng: x.sum() + 2 * rng.normal(), 4)
    for replicates in 2, 3:
        assert len(run("own", lambda x, rng: random.random(), replicates).runs) == replicates


def test_an_edited_outside_optimiser_is_run_again_and_no_other(tmp_path):
    calls = []
    problem = pilus.Problem(lambda x: calls.append(1) or x.sum(), pilus.Real(0, 1, size=2))

    def run(guess):
        treatments = {"ga": pilus.GA(size=5), "mine": guess}
        options = {"replicates": 2, "max_evaluations": 20, "checkpoint": tmp_path}
        calls.clear()
        runs = compare(treatments, {"p": problem}, **options).runs
        return runs.fitness[runs.treatment == "mine"].tolist(), len(calls)

    def guess(fitness, space, max_evaluations, seed):
        fitness([0.5, 0.5])

    assert run(guess) == ([1, 1], 42)

    def guess(fitness, space, max_evaluations, seed):
        fitness([0.25, 0.25])

    assert run(guess) == ([0.5, 0.5], 2 + 2)  # two stored genomes are scored again
    assert run(guess) == ([0.5, 0.5], 2)


def test_a_problem_may_have_only_a_guess_and_a_new_guess_is_run_again(tmp_path):
    for x0 in [3.0, 4.0], [1.0, 1.0]:
        problem = pilus.Problem(sum, x0=x0)
        found = compare("auto", problem, replicates=2, max_evaluations=1, checkpoint=tmp_path)
        assert found.runs.fitness.tolist() == [sum(x0)] * 2
