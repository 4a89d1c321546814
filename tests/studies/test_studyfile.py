import json

import pytest

import pilus
from pilus.cli.main import main
from pilus.studies import Grid, compare
from pilus.studies.examples import write_examples

HEAD = "replicates = 2\nmax_evaluations = 60\nseed = 1\n"
PROBLEM = "\n[problems.rastrigin]\n"
MINE = """
import pilus
tuned = pilus.GA(size=8)
line = pilus.Problem(lambda x: x[0], pilus.Real(0, 1, size=1))
def corner(fitness, space, max_evaluations, seed, selection="low"):
    fitness(getattr(space, selection))
"""


def test_a_file_and_its_python_twin_agree(tmp_path):
    (tmp_path / "s.toml").write_text(
        HEAD
        + """
        [algorithms.mine]
        type = "GA"
        size = [8, 12]
        selection = "rank"
        crossover = ["one-point", { type = "SBX", eta = [2, 5] }]
        [problems.rastrigin]
        size = [2, 3]
        """
    )
    crossovers = [pilus.OnePoint(), pilus.SBX(eta=2), pilus.SBX(eta=5)]
    twin = compare(
        {"mine": Grid(pilus.GA, size=[8, 12], selection=pilus.Rank(), crossover=crossovers)},
        {f"rastrigin size={n}": pilus.problems.rastrigin(n) for n in (2, 3)},
        replicates=2, max_evaluations=60, seed=1,
    )  # fmt: skip
    runs = compare(tmp_path / "s.toml").runs.drop(columns="seconds")
    assert runs.equals(twin.runs.drop(columns="seconds"))
    assert runs.treatment.iloc[-1] == "mine size=12 crossover=SBX crossover.eta=5"


def test_python_files_lie_beside_the_study(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "s.toml").write_text(
        HEAD
        + """
        problems = ["mine.py:line"]
        [algorithms]
        auto = {}
        tuned = { type = "mine.py:tuned", elitism = 2 }
        corner = { type = "mine.py:corner", selection = ["low", "high"] }
        """
    )
    study = compare(tmp_path / "s.toml")
    assert study.runs.fitness.tolist()[-4:] == [0, 0, 1, 1]
    tuned = study.record()["settings"]["algorithms"]["tuned"]
    assert (tuned["size"], tuned["elitism"]) == (8, 2)
    assert len(study.record()["inputs"]) == 2


def test_the_command_runs_extends_and_reports(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_examples(tmp_path)
    file = tmp_path / "study.toml"
    file.write_text("\ufeff" + file.read_text().replace("replicates = 10", "replicates = 2"))
    command = ["compare", "study.toml", "--out", "run", "--max-evaluations", "200", "--no-report"]
    assert main([*command, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record == json.loads((tmp_path / "run/result.json").read_text())
    assert record["problems"]["rastrigin"]["budget"] == {"max_evaluations": 200}
    file.write_text(file.read_text().replace("replicates = 2", "replicates = 3"))
    assert main(["resume", "run", "--no-report"]) == 0
    assert "3 replicates with independent seeds (seed 1)" in capsys.readouterr().out
    assert len((tmp_path / "run/runs.csv").read_text().splitlines()) == 1 + 3 * 2 * 3
    assert main(["report", "run"]) == 0
    assert "Does transduction help?" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "give the algorithms as tables"),
        ("replicates = = 2", "line 1"),
        ("seed = " + "[" * 5000, "nested too deeply"),
        ("replicate = 2", "not 'replicate'"),
        ("[algorithms.ga]", "give the problems"),
        ("[algorithms.gaa]" + PROBLEM, "not 'gaa'"),
        ("[algorithms]\nsize = 3" + PROBLEM, "algorithms.size must be a table"),
        ("[algorithms.ga]\nsise = 3" + PROBLEM, "no setting sise"),
        ("[algorithms.ga]\nsize = '9'" + PROBLEM, "size must be a whole number"),
        ("[algorithms.ga]\nmutation = 'gauss'" + PROBLEM, "not 'gauss'"),
        ("[algorithms.ga]\nmutation = { rate = 1 }" + PROBLEM, 'type = "NAME"'),
        ("[algorithms.ga]\nmutation = { type = 'Redraw', p = 1 }" + PROBLEM, "Redraw takes"),
        ("[algorithms.ga]\ntype = 'no.py:f'" + PROBLEM, "no file"),
        ("[algorithms.ga]" + PROBLEM + "replicates = 3", "move it above the first table"),
        ("[algorithms.ga]" + PROBLEM + "sack = 3", "takes no sack"),
        ("[algorithms.ga]\n[problems.knapsack]\nseed = 'x'", "[problems.knapsack]"),
        ("paired = 'no'\n[algorithms.ga]" + PROBLEM, "true or false"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_exits_2_and_leaves_nothing(tmp_path, capsys, text, message):
    (tmp_path / "s.toml").write_text(text)
    assert main(["compare", str(tmp_path / "s.toml"), "--out", str(tmp_path / "run")]) == 2
    error = capsys.readouterr().err
    assert message in error and "s.toml" in error
    assert not (tmp_path / "run").exists()
