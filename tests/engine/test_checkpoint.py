import dataclasses
import errno
import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest

import pilus
from contract import fingerprint
from pilus.engine.storage import checkpoint
from pilus.engine.storage.describe import stored_as


def run(path, fitness=lambda x: (x * x).sum(), **options):
    settings = {"algorithm": pilus.GA(size=10), "seed": 1, "max_generations": 5, **options}
    return pilus.minimize(fitness, pilus.Real(-1, 1, 3), checkpoint=path, **settings)


@pytest.fixture
def stored(tmp_path):
    run(tmp_path / "run.npz")
    return tmp_path / "run.npz"


def test_a_finished_run_is_extended_with_its_own_seed(stored):
    extended = run(stored, seed=None, max_generations=12)
    assert fingerprint(extended) == fingerprint(run(None, max_generations=12))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "seed 1, not 2"),
        ({"algorithm": pilus.GA(size=11)}, "algorithm.size was 10 and is now 11"),
        ({"fitness": lambda x: (x * x).sum() + 1e-6}, "another fitness function"),
        ({"constraints": [sum]}, "constrained"),
    ],
)
def test_another_runs_checkpoint_is_refused_untouched(stored, change, message):
    before = stored.read_bytes()
    with pytest.raises(pilus.CheckpointError, match=message):
        run(stored, **change)
    assert stored.read_bytes() == before


def test_damage_is_refused_or_harmless(stored):
    whole, expected = stored.read_bytes(), fingerprint(run(stored))
    rng, refused = np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=60):
        flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        for damaged in whole[:place], flipped:
            stored.write_bytes(damaged)
            try:
                assert fingerprint(run(stored)) == expected
            except pilus.CheckpointError:
                refused += 1
                assert stored.read_bytes() == damaged
    assert refused > 90


def test_a_newer_format_is_named(stored):
    with zipfile.ZipFile(stored, "w") as archive:
        archive.writestr("state.json", json.dumps({"format": 99, "version": "9.0"}))
    with pytest.raises(pilus.CheckpointError, match="upgrade Pilus"):
        run(stored)


def test_memory_of_every_allowed_kind_survives():
    memory = {"a": [1, (2.5, "x", None)], 3: {np.float32(1.5)}, "inf": -np.inf, "b": b"\x00\xff"}
    arrays = []
    tree = json.loads(json.dumps(checkpoint.freeze(memory, arrays)))
    assert repr(checkpoint.thaw(tree, arrays)) == repr(memory)
    with pytest.raises(pilus.InputError, match="cannot go into a checkpoint"):
        checkpoint.freeze([object()], [])


def test_a_full_disk_leaves_the_last_good_checkpoint(stored, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = stored.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(RuntimeWarning, match="No space left"):
        assert run(stored, max_generations=9).generations == 9
    assert stored.read_bytes() == before
    assert list(stored.parent.iterdir()) == [stored]


SCRIPT = """
import pathlib, sys, time, pilus, pilus.engine.runner
pilus.engine.runner.CHECKPOINT_SECONDS = float(sys.argv[2])
def fitness(x):
    time.sleep(1000 if pathlib.Path("hang").exists() else 0.01)
    return (x * x).sum()
result = pilus.minimize(
    fitness, pilus.Real(-1, 1, 3), algorithm=pilus.GA(size=10), seed=1, max_generations=500,
    checkpoint="run.npz", workers=int(sys.argv[1]),
    callback=lambda status: pathlib.Path(f"generation-{status.generation}").touch(),
)
print(result.stop_reason)
"""


@pytest.mark.parametrize(
    ("number", "workers"),
    [(signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGINT, 2), (signal.SIGKILL, 2)],
)
def test_a_signal_loses_nothing_even_in_a_hung_call(number, workers, tmp_path):
    killed = number == signal.SIGKILL
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, str(workers), "0" if killed else "1000"],
        cwd=tmp_path, stdout=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:  # fmt: skip
        while not (tmp_path / ("run.npz" if killed else "generation-2")).exists():
            assert child.poll() is None
            time.sleep(0.01)
        (tmp_path / "hang").touch()
        time.sleep(0.1)
        child.send_signal(number)
        assert child.communicate(timeout=120)[0] == ("" if killed else "interrupted\n")
    resumed = run(tmp_path / "run.npz", max_generations=500)
    assert fingerprint(resumed) == fingerprint(run(None, max_generations=500))


def variant(name, *fields, revision=1, steps=lambda steps: steps):
    """The GA as a later release might have it."""

    def plan(self, *arguments):
        search = pilus.GA.plan(self, *arguments)
        return dataclasses.replace(search, steps=steps(search.steps))

    kind = dataclasses.make_dataclass(
        name, fields, bases=(pilus.GA,), namespace={"plan": plan}, frozen=True, kw_only=True
    )
    return stored_as("GA", revision)(kind)


def test_a_renamed_class_with_a_new_field_goes_on_bit_for_bit(stored):
    later = variant("Genetic", ("speed", int, 3))
    with pytest.raises(pilus.CheckpointError, match="speed was not set and is now 4"):
        run(stored, algorithm=later(size=10, speed=4))
    extended = run(stored, algorithm=later(size=10), max_generations=12)
    assert fingerprint(extended) == fingerprint(run(None, max_generations=12))


@pytest.mark.parametrize(
    "later",
    [
        variant("GA", ("elitism", int, 2), revision=2),
        variant("GA", steps=lambda steps: [steps[0], steps[2], steps[1], *steps[3:]]),
    ],
    ids=["new default", "reordered steps"],
)
def test_another_revision_goes_on_from_the_genomes_and_pays_for_none_twice(stored, later):
    before, seen = run(stored), []

    def fitness(x):
        seen.append(x.tobytes())
        return (x * x).sum()

    with pytest.raises(pilus.CheckpointError, match="another fitness function"):
        run(stored, lambda x: (x * x).sum() + 1, algorithm=later(size=10))
    with pytest.warns(RuntimeWarning, match="another revision"):
        after = run(stored, fitness, algorithm=later(size=10), max_generations=6)
    old = {genome.tobytes() for genome in before.state.dishes[0].members.genes[0]}
    assert {genome.tobytes() for genome in after.state.dishes[0].members.genes[0]} <= old
    assert (after.fitness, after.evaluations) == (before.fitness, before.evaluations)
    assert len(seen) <= 4  # the check for an edited fitness
    assert after.history[:6].equals(before.history)
    assert run(stored, algorithm=later(size=10), max_generations=30).fitness < before.fitness
