"""Signals, lost clusters, timeouts and limits on memory."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import pilus
from pilus import cores, memory
from pilus.engine import runner, signals
from pilus.engine.workers import pool
from pilus.errors import check_memory
from pilus.motif.examples import planted
from pilus.numerics.jit import kernel

X = np.random.default_rng(0).uniform(1, 3, (40, 3))
SPACE = pilus.Real(0, 1, 2)


@pytest.fixture(autouse=True)
def no_signal_yet(monkeypatch):
    monkeypatch.setattr(signals, "received", [])


@pytest.mark.parametrize(
    "fit",
    [
        lambda: cross_val_score(pilus.gp.SymbolicRegressor(max_generations=3), X, X[:, 0], cv=2),
        lambda: pilus.FeatureSelector(GaussianNB(), cv=2).fit(X, X[:, 0] > 2),
        lambda: pilus.motif.MotifFeatures(1).fit(planted(30, 40, {"ACGGTTCA": 1.0})),
    ],
)
def test_ctrl_c_raises_in_an_estimator(fit, monkeypatch):
    score_batches = runner.Runner._score_batches

    def pressed_at_the_end(self):
        score_batches(self)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(runner.Runner, "_score_batches", pressed_at_the_end)
    with pytest.raises(KeyboardInterrupt):
        fit()


def test_ctrl_c_is_not_lost_while_a_kernel_loads(monkeypatch):
    @kernel
    def one():
        return 1

    def swallowing(*_):  # as a callback from LLVM does
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(one._cache, "load_overload", swallowing)
    with pytest.raises(KeyboardInterrupt):
        one()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ask_and_tell_leaves_the_terminal_alone(monkeypatch):
    monkeypatch.setattr(runner, "TICK_SECONDS", 1e-3)
    monkeypatch.setattr(runner, "wants_bar", lambda progress: progress is None)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    stderr, optimizer = sys.stderr, pilus.Optimizer(SPACE, max_evaluations=500)
    for _ in range(3):
        time.sleep(0.01)
        optimizer.tell([x.sum() for x in optimizer.ask()])
    assert sys.stderr is stderr


@contextlib.contextmanager
def cluster(workers, **more):
    logging.disable(logging.CRITICAL)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    local = LocalCluster(
        n_workers=workers, threads_per_worker=1, protocol="tcp://", **settings | more
    )
    client = Client(local.scheduler_address, timeout=2, set_as_default=False)
    try:
        yield local, client
    finally:
        for part in client, local:
            with contextlib.suppress(Exception):
                part.close(timeout=2)
        logging.disable(logging.NOTSET)


def test_a_lost_scheduler_is_named_and_the_run_is_saved(tmp_path):
    def run(**options):
        return pilus.minimize(lambda x: x @ x, SPACE, checkpoint=tmp_path, seed=1, **options)

    with cluster(1) as (local, client):

        def lose(status):
            if status.generation == 3:
                threading.Thread(target=local.sync, args=[local.scheduler.close]).start()

        with pytest.raises(pilus.FitnessError, match="scheduler was lost") as caught:
            run(executor=client, callback=lose, max_evaluations=10**6)
    assert run(max_evaluations=1).evaluations == caught.value.result.evaluations > 1


def test_a_cluster_without_workers_says_so_and_keeps_to_the_time(monkeypatch):
    monkeypatch.setattr(pool, "COUNT_SECONDS", 0.1)
    with (
        cluster(0) as (_, client),
        pytest.warns(RuntimeWarning, match="no workers"),
        pytest.raises(pilus.FitnessError, match="still has no worker"),
    ):
        pilus.minimize(lambda x: x @ x, SPACE, executor=client, max_time=1)


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_single_worker_that_its_fitness_kills_is_replaced(on_dask):
    with contextlib.ExitStack() as stack:
        where = {"timeout": 60}
        if on_dask:
            where = {"executor": stack.enter_context(cluster(1, processes=True))[1]}
        result = pilus.minimize(
            lambda x: os._exit(1) if x[0] else 0, pilus.Bits(1), algorithm=pilus.GA(size=2),
            initial=[[0], [1]], on_error="worst", max_generations=0, **where,
        )  # fmt: skip
    assert (result.fitness, result.failures) == (0, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell, and each thread's children")
@pytest.mark.parametrize("how", ["subprocess", "system", "thread"])
def test_a_timeout_ends_the_whole_tree_of_processes(how, tmp_path):
    def simulate(x):
        script = f"sh -c 'echo $$ > {tmp_path}/pid; exec sleep 60'; true"
        if x[0]:
            os.system(script) if how == "system" else subprocess.run(script, shell=True)
        return -x[0]

    result = pilus.minimize(
        simulate, pilus.Bits(1), algorithm=pilus.GA(size=2), initial=[[0], [1]], timeout=1,
        on_error="worst", max_generations=0,
        executor=ThreadPoolExecutor() if how == "thread" else None,
    )  # fmt: skip
    assert (result.fitness, result.failures) == (0, 1)
    with contextlib.suppress(psutil.NoSuchProcess):
        simulator = psutil.Process(int((tmp_path / "pid").read_text()))
        psutil.wait_procs([simulator], 0.5)
        assert simulator.status() == psutil.STATUS_ZOMBIE


def test_a_fit_refuses_a_timeout():
    with pytest.raises(pilus.InputError, match="timeout"):
        pilus.gp.fit(X, X[:, 0], timeout=1)


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [("0::/job/step", "job", "memory.max", "anon"),
     ("4:memory:/job", "memory/job", "memory.limit_in_bytes", "total_rss")],
)  # fmt: skip
def test_a_control_groups_limit_counts(line, folder, limit, used, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / limit).write_text(f"{300 << 20}\n")
    (tmp_path / folder / "memory.stat").write_text(f"{used} {100 << 20}\nfile {150 << 20}\n")
    (tmp_path / "cgroup").write_text(f"{line}\n")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "cgroup")
    assert memory.free_memory() == (200 << 20, "in this container or job")


def test_slurms_limit_and_ulimit_count(monkeypatch):
    with monkeypatch.context() as job:
        job.setenv("SLURM_MEM_PER_CPU", "50")
        job.setenv("SLURM_CPUS_ON_NODE", "2")
        with pytest.raises(pilus.InputError, match="in this SLURM job"):
            check_memory("it", 101 << 20)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))"
    script = f"from pilus.errors import check_memory; {limit}; check_memory('it', 2**29)"
    assert (
        b"under ulimit -v"
        in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr
    )
