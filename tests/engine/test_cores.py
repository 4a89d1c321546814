import os

import numba
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pilus
from pilus import cores
from pilus.cli.main import main
from pilus.engine import runner
from pilus.errors import InputError
from pilus.phylo import analysis
from pilus.phylo.examples import simulate
from pilus.tsp.examples import write_examples

VARIABLES = "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"


@pytest.fixture(autouse=True)
def machine(monkeypatch, tmp_path):
    """Six cores by affinity, with no other limit."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "cgroup")
    for name in *VARIABLES, *cores.BLAS_LIMITS:
        monkeypatch.setenv(name, "1")  # so that it is put back, whoever sets it
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("variables", "allowed", "default"),
    [
        ({}, 6, 6),
        ({"SLURM_CPUS_ON_NODE": "4"}, 4, 4),
        ({"SLURM_CPUS_ON_NODE": "4", "SLURM_CPUS_PER_TASK": "2"}, 2, 2),
        ({"SLURM_CPUS_PER_TASK": "64", "OMP_NUM_THREADS": "3,2"}, 6, 3),
        ({"OMP_NUM_THREADS": "64"}, 6, 6),
        ({"OMP_NUM_THREADS": "0", "SLURM_CPUS_PER_TASK": "many"}, 6, 6),
        ({"LOKY_MAX_CPU_COUNT": "5"}, 5, 5),
    ],
)
def test_the_variables_limit_the_cores(monkeypatch, variables, allowed, default):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (cores.allowed_cores(), cores.default_cores()) == (allowed, default)


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 6),
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("3:cpu,cpuacct:/away", {"cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 6),
    ],
)
def test_a_control_group_limits_the_cores(tmp_path, line, files, expected):
    for name, text in (files | {"cgroup": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.allowed_cores() == expected


def test_tools_use_the_cores_of_the_machine_at_hand_and_optimize_one(monkeypatch, tmp_path):
    used, usual = [], runner.Runner.run
    monkeypatch.setattr(
        runner.Runner, "run", lambda own, *a: used.append(own.execution.workers) or usual(own, *a)
    )
    monkeypatch.chdir(tmp_path)
    write_examples(tmp_path)
    short = ["--max-generations", "1", "--no-report", "--quiet"]
    assert main(["tsp", "cities.csv", "--out", "tour", *short]) == 0
    assert main(["tsp", "cities.csv", "--workers", "1", *short]) == 0
    assert main(["optimize", "rastrigin", "--algorithm", "ga", "--out", "ga", *short]) == 0
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert main(["resume", "tour", *short]) == 0
    assert main(["resume", "tour", "--workers", "2", *short]) == 0
    assert main(["resume", "ga", *short]) == 0
    assert used == [6, 1, 1, 3, 2, 1]


def test_blas_has_one_thread_beside_our_own():
    def blas():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = []
    with threadpool_limits(2):
        pilus.minimize(
            numba.njit(lambda x: x[0]), pilus.Real(0, 1, 2), algorithm=pilus.GA(), workers=2,
            max_generations=0, callback=lambda _: seen.append(blas()),
        )  # fmt: skip
        assert (seen, blas()) == ([{1}], {2})


def test_worker_processes_share_the_threads_that_a_job_asked_for(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "6")

    def threads(_):
        return max(int(os.environ[name]) for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"))

    settings = {"algorithm": pilus.GA(size=4), "max_generations": 0, "workers": 2}
    assert pilus.maximize(threads, pilus.Real(0, 1, 2), **settings).fitness == 3


def test_a_tree_takes_fewer_workers_if_memory_is_short(monkeypatch):
    def check_memory(what, needed):
        asked.append(needed)
        if len(asked) <= 3:
            raise InputError(what)

    asked, used, usual = [], [], runner.Runner.run
    monkeypatch.setattr(analysis, "check_memory", check_memory)
    monkeypatch.setattr(
        runner.Runner, "run", lambda own, *a: used.append(own.execution.workers) or usual(own, *a)
    )
    pilus.phylo.infer(simulate(5, 40, seed=1)[0], model="JC", fast=True, workers=-1)
    assert used == [3]
    assert asked == sorted(set(asked), reverse=True)
