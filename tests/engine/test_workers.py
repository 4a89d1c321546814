import ctypes
import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numba
import numpy as np
import pytest

import pilus
from contract import cluster, fingerprint
from pilus.engine import runner
from pilus.engine.workers import batches, pool


def sphere(x):
    return (x * x).sum(axis=-1)


def run(fitness=sphere, **options):
    settings = {"algorithm": pilus.GA(size=12), "seed": 1, "max_generations": 3, **options}
    return pilus.minimize(fitness, pilus.Real(-1, 1, 3), **settings)


def process_pool(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, process_pool])
def test_any_executor_carries_a_lambda(kind):
    with kind(2) as executor:
        result = run(lambda x: (x * x).sum(), executor=executor)
    assert fingerprint(result) == fingerprint(run())


def test_python_runs_in_other_processes_and_compiled_work_on_threads(monkeypatch):
    assert run(lambda x: os.getpid(), workers=2).fitness != os.getpid()
    threads, timed = set(), batches._timed
    monkeypatch.setattr(batches, "THREAD_SECONDS", 0)
    monkeypatch.setattr(
        batches,
        "_timed",
        lambda *task: threads.add(threading.current_thread().name) or timed(*task),
    )
    run(numba.njit(lambda x: x[0]), workers=2)
    assert any(name.startswith("pilus") for name in threads)


def test_large_inputs_go_to_each_worker_once(monkeypatch):
    weights, sent, submit = np.ones(100_000), [], ProcessPoolExecutor.submit
    monkeypatch.setattr(
        ProcessPoolExecutor, "submit", lambda *task: sent.append(bool(task[3])) or submit(*task)
    )
    with process_pool(1) as executor:
        run(lambda x: weights[:3] @ x, executor=executor, max_generations=9)
    assert sum(sent) == 1 < len(sent)


def test_dask_carries_whole_dishes_between_meetings(monkeypatch):
    tasks, real = [], pool.Pool.run
    monkeypatch.setattr(pool.Pool, "run", lambda *a: tasks.extend(n for _, n in a[2]) or real(*a))
    settings = {"algorithm": pilus.PETRI(size=10, every=10), "max_generations": 35}
    assert fingerprint(run(executor=cluster(), **settings)) == fingerprint(run(**settings))
    assert max(tasks) > 1
    assert sum(tasks) == 4 * 36


def fragile(x):
    if x[0] > 0.5:
        raise ZeroDivisionError("too far right")
    return sphere(x)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_exception_saves_and_names_the_genome(workers, tmp_path):
    options = {"checkpoint": tmp_path / "run.npz", "initial": [[0, 0, 0.1]], "workers": workers}
    with pytest.raises(pilus.FitnessError, match="ZeroDivisionError: too far right") as caught:
        run(fragile, **options)
    assert caught.value.genome[0] > 0.5
    if workers == 1:
        assert caught.value.result.fitness <= 0.011
        assert options["checkpoint"].exists()
    assert fingerprint(run(**options)) == fingerprint(run(initial=options["initial"]))


def with_nan(x):
    return np.nan if x[0] > 0.5 else sphere(x)


def whole_batch_fails(x):
    return np.array([fragile(row) for row in x])


@numba.njit
def fragile_jitted(x):
    if x[0] > 0.5:
        raise ValueError("too far right")
    return x[0] * x[0] + x[1] * x[1] + x[2] * x[2]


def hangs(x):
    time.sleep(1000 * (x[0] > 0.5))
    return sphere(x)


@pytest.mark.parametrize(
    ("fitness", "options"),
    [
        (fragile, {}),
        (fragile, {"workers": 2}),
        (fragile_jitted, {}),
        (whole_batch_fails, {"vectorized": True}),
        (hangs, {"timeout": 0.5, "workers": 2}),
    ],
)
def test_failures_can_rank_last(fitness, options):
    result = run(fitness, on_error="worst", **options)
    assert result.failures > 0
    assert fingerprint(result) == fingerprint(run(with_nan))


def test_a_timeout_is_an_error_by_default_on_a_cluster_too():
    with pytest.raises(pilus.FitnessError, match="timeout") as caught:
        run(lambda x: time.sleep(2 * (x[0] > 0.5)) or 0, timeout=0.5, executor=cluster())
    assert caught.value.genome[0] > 0.5


def test_a_call_stuck_in_compiled_code_is_ended():
    def stuck(x):
        if x[0] == 1:
            ctypes.PyDLL(None).system(b"exec sleep 5 >/dev/null 2>&1")
        return sphere(x)

    options = {"algorithm": pilus.GA(size=2), "max_generations": 0, "initial": [[1, 1, 1]]}
    assert run(stuck, timeout=0.2, on_error="worst", **options).failures == 1


def test_a_killed_workers_batch_is_run_again(tmp_path):
    def dies_once(x):
        if x[0] > 0.5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return sphere(x)

    assert fingerprint(run(dies_once, workers=2)) == fingerprint(run())
    assert (tmp_path / "died").exists()


def test_what_cannot_travel_is_named():
    lock = threading.Lock()
    with pytest.raises(pilus.InputError, match="cannot be sent to a worker"):
        run(lambda x: lock.locked(), workers=2)


@pytest.mark.parametrize(("batch", "notes"), [(None, 1), (4, 0)])
def test_idle_workers_are_pointed_out_once(monkeypatch, caplog, batch, notes):
    monkeypatch.setattr(runner, "IDLE_SECONDS", 0)
    with ThreadPoolExecutor(4) as executor:
        pilus.minimize(
            lambda x: x @ x, pilus.Real(-1, 1, 3), max_evaluations=24, executor=executor,
            batch=batch, seed=1,
        )  # fmt: skip
    assert caplog.text.count("3 of the 4 workers are idle") == len(caplog.records) == notes
