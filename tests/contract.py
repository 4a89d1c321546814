"""The promise that every algorithm and tool keeps: one seed, one answer."""

import json

from pilus.engine.describe import plain


def fingerprint(result):
    """All of a result but its time."""
    found = result.details(), result.evaluations, result.generations, result.counts
    return json.dumps(plain([*found, result.state.history_rows()]))


def assert_repeatable(run, tmp_path):
    """Check that `run(**options)`, a short seeded search, always gives the same bits.

    It must end by itself or by `max_generations`.
    """
    whole = run()
    expected = fingerprint(whole)
    assert fingerprint(run(workers=2)) == expected
    checkpoint = tmp_path / "extended.npz"
    for share in 0.13, 0.5, 0.77:
        budget = max(1, int(share * whole.evaluations))
        assert run(checkpoint=checkpoint, max_evaluations=budget).evaluations <= budget
    assert fingerprint(run(checkpoint=checkpoint)) == expected
    assert fingerprint(run(checkpoint=checkpoint)) == expected
