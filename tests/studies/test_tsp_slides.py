import itertools

import numpy as np
import pytest

from pilus.studies.claims import Request
from pilus.studies.papers.tsp import proven_optimum, reproduce


def test_the_integer_program_agrees_with_brute_force():
    points = np.random.default_rng(0).random((8, 2)) + np.repeat([0, 9], 4)[:, None]
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 8))])
    shortest = matrix[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min()
    assert proven_optimum(matrix) == pytest.approx(shortest)


def test_the_28_cities_beside_their_proven_optimum():
    found = reproduce(Request(quick=True))
    for run in found.runs:
        most = 1.1 if run["algorithm"] == "plain" else 1 + 1e-9
        assert 1 - 1e-9 <= run["miles"] / run["optimum"] <= most
    assert [run["algorithm"] for run in found.runs] == ["plain"] * 3 + ["eax"] * 3
    assert found.sections()[0].figure is not None


def test_a_resumed_reproduction_does_only_the_missing_runs(tmp_path):
    first = reproduce(Request(quick=True, folder=tmp_path)).runs
    journal = tmp_path / "finished.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    again = reproduce(Request(quick=True, folder=tmp_path)).runs
    assert again[:-1] == first[:-1]  # down to their seconds
    assert again[-1]["miles"] == first[-1]["miles"]
