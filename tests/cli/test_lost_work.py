"""No work is lost to a failed overwrite, a second run or an exit."""

import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pilus
from pilus.cli.main import main
from pilus.engine import signals
from pilus.studies import compare

PROBLEMS = """
import itertools, signal, sys, pathlib, pilus
calls = itertools.count(1)
def failing(at, action):
    def fitness(x):
        if next(calls) == at and not pathlib.Path("mended").exists():
            action()
        return (x * x).sum()
    return pilus.Problem(fitness, pilus.Real(-1, 1, 3))
good = failing(0, None)
at_once = failing(1, lambda: 1 / 0)
later = failing(150, lambda: 1 / 0)
exits = failing(150, sys.exit)
stopped = failing(150, lambda: signal.raise_signal(signal.SIGINT))
"""
HOLD = """
import pathlib, sys
from pilus.formats.atomic import sole_use
with sole_use(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signals, "received", [])
    Path("mine.py").write_text(PROBLEMS)


def optimize(name, evaluations, *flags):
    line = f"optimize mine.py:{name} --max-evaluations {evaluations} --out run --no-report"
    return main([*line.split(), *flags])


def evaluations(folder="run"):
    return json.loads(Path(folder, "result.json").read_text())["evaluations"]


def files():
    return {path.name: path.read_bytes() for path in Path("run").iterdir()}


def test_an_overwrite_that_saves_nothing_puts_the_earlier_run_back():
    optimize("good", 50)
    before = files()
    assert optimize("at_once", 300, "--overwrite") == 1
    assert files() == before
    assert optimize("good", 60, "--overwrite") == 0
    assert (files().keys(), evaluations()) == (before.keys(), 60)


@pytest.mark.parametrize(("name", "status"), [("later", 1), ("stopped", 130)])
def test_an_overwrite_that_ends_badly_keeps_both_runs(name, status):
    optimize("good", 50)
    assert optimize(name, 300, "--overwrite") == status
    assert evaluations("run/earlier") == 50
    Path("mended").touch()
    assert main(["resume", "run", "--no-report"]) == 0
    assert evaluations() == 300


def test_an_interrupted_extension_goes_on_to_its_own_stop():
    optimize("stopped", 50)
    assert main(["resume", "run", "--max-evaluations", "400"]) == 130
    assert main(["resume", "run", "--patience", "0"]) == 2
    Path("mended").touch()
    assert main(["resume", "run", "--no-report"]) == 0
    assert evaluations() == 400


def test_a_fitness_that_exits_is_a_failure_and_the_state_is_saved(capsys):
    assert optimize("exits", 300) == 1
    assert "sys.exit" in capsys.readouterr().err
    assert main(["resume", "run", "--max-evaluations", "1", "--no-report"]) == 0
    assert 100 < evaluations() < 150


def test_a_callback_that_raises_loses_nothing():
    def run(**options):
        return pilus.minimize(pilus.problems.rastrigin(3), seed=1, **options)

    with pytest.raises(ZeroDivisionError):
        run(checkpoint="run.npz", callback=lambda status: 1 / (status.generation - 5) > 9)
    assert run(checkpoint="run.npz", max_evaluations=1).generations == 5
    resumed, whole = run(checkpoint="run.npz", max_evaluations=300), run(max_evaluations=300)
    assert resumed.best.tolist() == whole.best.tolist()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX locks")
@pytest.mark.parametrize("held", ["run", "run/checkpoint.npz"])
def test_a_run_in_use_is_refused_until_its_holder_dies(held, capsys):
    optimize("good", 50)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, held], **pipes) as holder:
        holder.stdout.readline()
        before = files()
        assert main(["resume", "run", "--max-evaluations", "90"]) == 2
        assert optimize("good", 70, "--overwrite") == 2
        assert capsys.readouterr().err.count("in use") == 2
        assert files() == before
        holder.kill()
    assert main(["resume", "run", "--max-evaluations", "90", "--no-report"]) == 0
    assert evaluations() == 90
    assert not list(Path("run").glob(".*"))


def catching(at):
    """A fitness of at least 1, with a bare except, that is interrupted in one call."""
    calls = itertools.count(1)

    def fitness(x):
        try:
            if next(calls) == at:
                signal.raise_signal(signal.SIGINT)
            return 1 + (x * x).sum()
        except BaseException:
            return 0.0

    return pilus.Problem(fitness, pilus.Real(-1, 1, 3))


def test_an_interruption_that_the_fitness_catches_gives_no_score():
    options = {"max_evaluations": 200, "seed": 1}
    with pytest.warns(RuntimeWarning, match="interrupted"):
        assert pilus.optimize(catching(100), checkpoint="new/", **options).fitness >= 1
    assert Path("new/checkpoint.npz").is_file()
    resumed = pilus.optimize(catching(0), checkpoint="new", **options)
    assert resumed.fitness == pilus.optimize(catching(0), **options).fitness


def test_a_study_keeps_no_run_in_which_the_fitness_caught_an_interruption():
    options = {"max_evaluations": 60, "replicates": 3, "seed": 1, "checkpoint": "study"}
    with pytest.raises(KeyboardInterrupt):
        compare(["ga", "auto"], {"mine": catching(100)}, **options)
    assert compare(["ga", "auto"], {"mine": catching(0)}, **options).runs.fitness.min() >= 1


def test_a_study_blames_the_genome_that_kills_its_worker():
    problem = pilus.Problem(lambda x: os._exit(1) if x[0] == 3 else x[0], pilus.Integer(0, 3, 1))
    options = {"replicates": 2, "seed": 1, "on_error": "worst", "workers": 2}
    runs = compare(["auto"], {"mine": problem}, **options).runs
    assert (runs.fitness.tolist(), runs.failures.tolist()) == ([0, 0], [1, 1])


def test_an_edited_fitness_is_caught_just_after_a_restart():
    def run(shift, **options):
        space = pilus.Permutation(12)
        return pilus.minimize(lambda x: x @ x[::-1] + shift, space, seed=1, **options)

    history = run(0, max_evaluations=5000).history
    restart = int(history.evaluations[history.search == 0].max())
    for stop in range(restart - 1, restart + 3):
        run(0, max_evaluations=stop, checkpoint=f"{stop}.npz")
        with pytest.raises(pilus.CheckpointError, match="another fitness"):
            run(5, max_evaluations=stop + 1, checkpoint=f"{stop}.npz")
