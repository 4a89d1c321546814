"""The promise that every algorithm and tool keeps: one seed, one answer."""

import atexit
import json
import logging
import math
from functools import cache
from itertools import count, cycle
from unittest import mock

from pilus.engine import loop, runner
from pilus.engine.storage import checkpoint
from pilus.engine.storage.describe import plain
from pilus.engine.storage.revisions import outline
from pilus.engine.workers import batches, tasks


def fingerprint(result):
    """All of a result but its time."""
    found = result.details(), result.evaluations, result.generations, result.counts
    return json.dumps(plain([*found, result.state.history_rows()]))


@cache
def cluster():
    """A client of a real Dask cluster on loopback, with two worker processes."""
    from distributed import Client, LocalCluster

    local = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )  # fmt: skip
    client = Client(local, set_as_default=False)
    atexit.register(local.close)
    atexit.register(client.close)
    return client


def assert_repeatable(run, tmp_path):
    """Check that `run(**options)`, a short seeded search, always gives the same bits.

    It must end by itself or by `max_generations`.
    """
    whole = run()
    expected = fingerprint(whole)
    at_once = {"THREAD_SECONDS": 0, "CLUSTER_SECONDS": 0}
    with mock.patch.multiple(batches, **at_once), mock.patch.multiple(tasks, **at_once):
        assert fingerprint(run(workers=2)) == expected
        assert fingerprint(run(executor=cluster().get_executor(pure=False))) == expected

    extended = tmp_path / "extended.npz"
    for share in 0.13, 0.5, 0.77:
        budget = max(1, int(share * whole.evaluations))
        assert run(checkpoint=extended, max_evaluations=budget).evaluations <= budget
    assert fingerprint(run(checkpoint=extended)) == expected
    assert fingerprint(run(checkpoint=extended)) == expected

    for left_behind in _checkpoints_on_the_way(run, tmp_path):
        assert fingerprint(run(checkpoint=left_behind)) == expected


def _checkpoints_on_the_way(run, tmp_path):
    """What a kill -9 would leave, at a few moments within generations."""
    copies, clock = [], count()

    def attend(self):
        if next(clock) in (2, 11, 47, 201) and self.loop.has_answer:
            copies.append(tmp_path / f"killed-{len(copies)}.npz")
            checkpoint.save(copies[-1], self.loop.state, self.settings, outline(self.loop.search))

    # A clock that is past the alarm at every other look has the loop attend between all steps.
    with (
        mock.patch.object(runner.Runner, "attend", attend),
        mock.patch.object(loop, "perf_counter", cycle([math.inf, -math.inf]).__next__),
    ):
        run()
    return copies
