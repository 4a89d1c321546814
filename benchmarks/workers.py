"""Scaling and survival: python benchmarks/workers.py [processes|dask|kills|loss]."""

import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import header, row

import pilus
from pilus.engine import runner

SPACE = pilus.Real(-5, 5, size=10)


def busy(x):
    """One millisecond of Python."""
    end = time.thread_time() + 0.001
    while time.thread_time() < end:
        pass
    return (x * x).sum()


def search(fitness, size, generations, **options):
    algorithm = pilus.GA(size=size, mutation=pilus.Gaussian(gene_rate=1))
    return pilus.minimize(
        fitness, SPACE, algorithm=algorithm, max_generations=generations, seed=1, **options
    )


def processes():
    header("1 ms fitness, 100 a batch", "seconds", "speed-up")
    alone = search(busy, 100, 50).seconds
    row("1 worker", alone, 1.0)
    for name in "2 workers, with their start", "2 workers, started":
        seconds = search(busy, 100, 50, workers=2).seconds
        row(name, seconds, alone / seconds)


def cluster(workers):
    from distributed import Client

    return Client(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )  # fmt: skip


def dask():
    header("sleep a call, ms", "batch", "work a worker and batch, s", "efficiency of 16 workers")
    with cluster(16) as client:
        search(lambda x: time.sleep(0.1) or 0, 64, 2, executor=client)  # the workers' imports
        for sleep, size in (0.1, 160), (0.1, 64), (0.02, 160), (0.1, 16), (0.005, 160), (0.1, 100):
            result = search(lambda x, s=sleep: time.sleep(s) or x[0], size, 5, executor=client)
            efficiency = result.evaluations * sleep / 16 / result.seconds
            row(1000 * sleep, size, sleep * size / 16, efficiency)


def same(one, other):
    return one.history.equals(other.history) and (one.best == other.best).all()


def long_run(checkpoint, generations, callback=None):
    algorithm = pilus.PETRI(size=200, payload="segment", infection=pilus.Infection())
    return pilus.maximize(
        pilus.problems.michalewicz(), algorithm=algorithm, seed=1, checkpoint=checkpoint,
        max_generations=generations, callback=callback,
    )  # fmt: skip


def victim():
    """Saves all the time, so that many kills fall within a write."""
    runner.CHECKPOINT_SECONDS, runner.CHECKPOINT_COST_RATIO, runner.TICK_SECONDS = 0, 0, 0.005
    long_run(os.environ["CHECKPOINT"], 10**9, lambda status: print(flush=True))


def kills():
    header("kills", "of which during a write", "generations", "equal to an undisturbed run")
    with tempfile.TemporaryDirectory() as folder:
        path, in_write = Path(folder) / "run.npz", 0
        environment = os.environ | {"CHECKPOINT": str(path)}
        for _ in range(100):
            command = [sys.executable, __file__, "victim"]
            with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as child:
                if not child.stdout.readline():
                    raise RuntimeError("a run did not resume")
                time.sleep(random.uniform(0, 0.1))
                child.kill()
            in_write += len(list(Path(folder).iterdir())) > 1
        generations = long_run(path, 0).generations + 10
        equal = same(long_run(path, generations), long_run(None, generations))
        row(100, in_write, generations, equal)


def loss():
    header("Dask workers killed", "equal to an undisturbed run")
    with cluster(2) as client:
        doomed = next(iter(client.run(os.getpid).values()))

        def kill(status):
            if status.generation == 3:
                os.kill(doomed, signal.SIGKILL)

        row(1, same(search(busy, 100, 10, executor=client, callback=kill), search(busy, 100, 10)))


if __name__ == "__main__":
    parts = {"processes": processes, "dask": dask, "kills": kills, "loss": loss}
    for part in sys.argv[1:] or parts:
        (parts | {"victim": victim})[part]()
