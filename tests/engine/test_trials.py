import numpy as np
import pytest

from pilus.engine import trials
from pilus.engine.population import Population
from pilus.engine.trials import Answers, Trials


@pytest.mark.parametrize("seed", range(12))
def test_the_first_trials_are_kept_and_then_the_latest_gains(seed, monkeypatch):
    monkeypatch.setattr(trials, "FRESH_ROWS", 8)
    monkeypatch.setattr(trials, "LOOSE_PARTS", 5)
    rng, record, best, expected = np.random.default_rng(seed), Trials(room=40), np.inf, []
    constrained = seed % 3 == 0
    for turn in range(150):
        batch = Population.unscored((rng.random((30, 2)),))
        batch.scores[:, 0] = rng.normal(-turn / 20, 1, 30)
        rows = np.flatnonzero(rng.random(30) < rng.random() ** 2)
        values = batch.scores[rows]
        if constrained and turn % 4:
            values = Answers.of(values, -batch.genes[0][rows, :1], {0: {"turn": turn}})
        for number, row in enumerate(rows, record.count):
            if number < 40 or batch.scores[row, 0] < best:
                limit = -batch.genes[0][row, 0] if type(values) is Answers else np.nan
                kept = [*batch.genes[0][row], number, *[limit] * constrained, *batch.scores[row]]
                expected.append(kept)
        record.record(batch, rows, values, (0.0, best))
        best = batch.scores[rows].min(initial=best)
        if rng.random() < 0.02 * (seed % 2):
            record.whole()
    whole = record.whole()
    assert len(expected) > 50
    found = np.column_stack([*whole.genes, whole.scores])
    np.testing.assert_array_equal(found, expected[:40] + expected[-10:])
    assert set(record.notes) <= set(whole.genes[1].tolist())
    assert bool(record.notes) == constrained
