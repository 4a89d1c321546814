import json

import numpy as np
import pandas as pd
import pytest

import pilus
from pilus.cli.main import main
from pilus.studies.claims import Request
from pilus.studies.papers import riga
from pilus.studies.papers.petri import experiments, findings
from pilus.studies.papers.petri.experiments import PAPER, Size, treatments


def test_the_papers_sizes():
    assert [len(treatments(name)) for name in PAPER] == [15, 15, 33]
    assert 15 * np.prod(PAPER["michalewicz"]) == 315_000_000
    assert PAPER["radio"] == (500, 9, 200, 50)


def test_maf_follows_the_dishes_roles():
    each = experiments.FOLLOWED["segment"]
    row = experiments._replicate((pilus.problems.radio(), Size(12, 5, 8, 1), each, 4))
    algorithm = pilus.PETRI(size=12, dishes=5, payload="segment")
    result = pilus.maximize(pilus.problems.radio(), algorithm=algorithm, seed=4, max_generations=8)
    means = result.history.set_index(["generation", "dish"])["mean"]
    assert row["value"] == means[8].tolist() and len(result.transfers) == 8
    for move in result.transfers.itertuples():
        now = means[move.generation]
        expected = {"all": now.mean(), "donor": now[move.donor_dish]}
        expected["recipient"] = now[move.recipient_dish]
        expected["idle"] = now.drop([move.donor_dish, move.recipient_dish]).mean()
        found = {role: curve[move.generation - 1] for role, curve in row["maf"].items()}
        assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("sign", "verdict"), [(1, True), (-1, False)])
def test_every_verdict_follows_the_data(sign, verdict):
    rng = np.random.default_rng(0)

    def replicate(each):
        merit = each.rate * (1 + (each.payload == "chromosome"))
        merit = sign * (merit + each.rate * (each.policy == experiments.BEST_POLICY))
        maf = {
            role: sign * n + rng.random(3) for n, role in enumerate(["idle", "recipient", "donor"])
        }
        return {
            "value": rng.normal(1e4 + 500 * merit, 3.0**-merit, 4),
            "variability": [1],
            "maf": maf,
        }

    found = {x: [replicate(x) for _ in range(12)] for name in PAPER for x in treatments(name)}
    assert [claim.agrees for claim in findings.claims(found)] == [verdict] * 10


def test_petri_from_the_command_line(tmp_path, capsys):
    assert main(["reproduce", "petri", "--quick", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert printed.count("claim: ") == 10 and "as in the paper" in printed
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert len(runs) == runs.seed.nunique() == 63 * 6
    assert runs.value.to_numpy() == pytest.approx(runs.filter(like="dish_").mean(axis=1))
    assert (tmp_path / "report.html").read_text().count("<img") == 5
    journal = tmp_path / "finished.jsonl"
    journal.write_bytes(journal.read_bytes()[:-5000])
    assert main(["resume", str(tmp_path), "--no-report"]) == 0
    assert capsys.readouterr().out == printed
    assert main(["resume", str(tmp_path), "--seed", "2"]) == 2
    assert "another study: seed was 1" in capsys.readouterr().err


def test_riga_and_the_ga_start_alike_and_spend_alike(tmp_path):
    assert main(["reproduce", "riga", "--quick", "--out", str(tmp_path)]) == 0
    runs = pd.read_csv(tmp_path / "runs.csv").pivot(
        index=["function", "replicate"], columns="algorithm"
    )
    assert len(runs) == 4 * 6 and set(runs.first_average.nunique(axis=1)) == {1}
    assert runs.generations[riga.VIRAL].equals(runs.generations[riga.PLAIN])
    assert runs.evaluations[riga.VIRAL].equals(runs.evaluations[riga.LONGER])
    assert (runs.best >= 0).all(axis=None) and (runs.best <= runs.average).all(axis=None)
    assert len(json.loads((tmp_path / "result.json").read_text())["claims"]) == 4


def test_real_files_replace_the_generated_ones(shared_data):
    found = riga.reproduce(Request(quick=True, data=[shared_data / "cec2005"]))
    assert found.runs[0]["first_average"] != riga.reproduce(Request(True)).runs[0]["first_average"]
    request = Request(data=[shared_data / "knapsack" / "knapsack.750.2"])
    sacks = experiments.run_experiments(request, {"knapsack": Size(10, 2, 2, 1)})
    assert min(rows[0]["best"] for rows in sacks.values()) > 15_000


@pytest.mark.parametrize("more", [["nothing"], ["riga", "--data", "x"], ["petri", "--data", "x"]])
def test_bad_input_exits_2(tmp_path, more):
    assert main(["reproduce", *more, "--out", str(tmp_path / "run")]) == 2
    assert not (tmp_path / "run").exists()
