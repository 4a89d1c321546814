import json
import subprocess
import sys

import pandas as pd
import pytest

from contract import cluster
from pilus.cli.main import main

PROBLEM = """
import pilus
def sphere(x):
    return (x * x).sum()
task = pilus.Problem(sphere, pilus.Real(-1, 1, 3), name="<b>$x^$ & co</b>")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PROBLEM)
    return tmp_path


def pilus(line):
    return main(line.split())


def stored(name):
    with open(f"{name}/result.json") as file:
        record = json.load(file)
    return {key: record[key] for key in ("best", "fitness", "evaluations", "generations")}


def test_the_default_packs_the_papers_knapsack(shared_data, capsys):
    data = shared_data / "knapsack" / "knapsack.100.2"
    assert pilus(f"optimize knapsack --data {data} --seed 1 --json --no-report") == 0
    record = json.loads(capsys.readouterr().out)
    assert 0.995 * 4314 <= record["fitness"] <= 4314
    assert record["inputs"][str(data)].startswith("sha256:")


def test_a_run_writes_its_files_and_is_extended_from_anywhere(folder, monkeypatch):
    search = "optimize mine.py:task --algorithm petri --population 10 --seed 0"
    assert pilus(f"{search} --max-generations 9 --out whole --no-report") == 0
    assert pilus(f"{search} --max-evaluations 99 --out part --no-report") == 0
    monkeypatch.chdir("whole")
    assert pilus("resume ../part --max-generations 9 --workers 2") == 0
    monkeypatch.chdir(folder)
    assert stored("part") == stored("whole")
    assert len(pd.read_csv("part/history.csv")) == 40
    assert len(pd.read_csv("part/transfers.csv")) == 9
    assert pilus("report whole") == 0
    page = (folder / "whole" / "report.html").read_text()
    assert "&lt;b&gt;$x^$ &amp; co" in page
    assert all(f"<h2>{title}" in page for title in ("Convergence", "Diversity", "Gene flow"))
    assert "://" not in page


def test_a_scheduler_gives_the_same_answer():
    search = "optimize mine.py:task --seed 1 --max-generations 3 --no-report"
    assert pilus(f"{search} --out here") == 0
    assert pilus(f"{search} --out there --scheduler {cluster().scheduler.address}") == 0
    assert stored("here") == stored("there")


def test_an_earlier_run_is_never_lost(folder, capsys):
    search = "optimize rastrigin --max-generations 2 --no-report"
    assert pilus(search) == pilus(search) == 0
    assert len(list(folder.glob("pilus-optimize-*"))) == 2
    assert pilus(f"{search} --out run") == 0
    before = {path: path.read_bytes() for path in (folder / "run").iterdir()}
    assert pilus(f"{search} --out run") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert pilus(f"{search} --out run --overwrite --patience 0") == 2
    assert {path: path.read_bytes() for path in (folder / "run").iterdir()} == before
    assert pilus(f"{search} --out run --overwrite --size 3") == 0
    assert len(stored("run")["best"]) == 3


def test_resume_catches_an_edited_fitness(folder, capsys):
    assert pilus("optimize mine.py:task --max-generations 2 --out run --no-report") == 0
    (folder / "mine.py").write_text(PROBLEM.replace("x * x", "x * x * 2"))
    assert pilus("resume run mine.py --max-generations 4") == 2
    assert "another fitness function" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("optimize sphere", "michalewicz"),
        ("optimize radio --size 3", "takes no size"),
        ("optimize knapsack --data nowhere", "nowhere"),
        ("optimize mine.py:other", "it has task"),
        ("optimize mine.py", "it has task"),
        ("optimize rastrigin --max-time -1", "max_time"),
        ("optimize rastrigin --seed one", "one"),
        ("resume .", "command.json"),
        ("report .", "result.json"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_folder(line, message, capsys, folder):
    assert pilus(line) == 2
    assert message in capsys.readouterr().err
    assert not list(folder.glob("pilus-*"))


def test_help_loads_no_numerical_library():
    script = "import sys, pilus.cli.main as m; m.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
