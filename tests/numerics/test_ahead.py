import json
import os
import pkgutil
import subprocess
import sys

import numba
import numpy as np
import pytest
from filelock import FileLock, Timeout

from pilus.numerics import ahead, streams
from pilus.spaces.vectors import Guess

SCRIPT = """
import pathlib, sys, time, numba
from pilus.numerics import ahead, streams
ahead.LISTS, ahead.default_cores = pathlib.Path(sys.argv[1]), lambda: 2
stream = streams.new_stream(1)
streams.bits(stream)
deadline = time.time() + 100
while not streams.below._cache.holds((numba.typeof(stream), numba.int64)):
    assert time.time() < deadline
    time.sleep(0.05)
print(streams.below(stream, 1000), len(streams.below.stats.cache_misses))
"""


def test_an_idle_core_compiles_what_the_run_needs_later(tmp_path):
    kind = numba.typeof(stream := streams.new_stream(1))
    listed = [ahead.entry(streams.bits, [kind]), ahead.entry(streams.below, [kind, numba.int64])]
    outdated = [["pilus.numerics.streams:gone"], ["pilus.numerics.streams:bits", "float64"]]
    (tmp_path / "lists.json").write_text(json.dumps({"run": listed + outdated}))
    command = [sys.executable, "-c", SCRIPT, tmp_path / "lists.json"]
    own = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(command, env=own, capture_output=True, text=True, check=True)
    streams.bits(stream)
    assert (done.stdout.split(), done.stderr) == ([str(streams.below(stream, 1000)), "0"], "")


def test_types_come_back_from_a_list_as_they_were():
    fixed = np.zeros((3, 3), np.bool_)
    fixed.flags.writeable = False
    values = 1, 0.5, True, fixed, np.zeros(4, np.int8)[::2], (1.0, 2.0), (1, fixed), ()
    kinds = [numba.typeof(value) for value in (*values, Guess(np.zeros(2), np.ones(2)))]
    _, *listed = json.loads(json.dumps(ahead.entry(streams.bits, kinds)))
    assert list(map(ahead._type_of, listed)) == kinds


def test_the_lists_are_not_far_out_of_date():
    def fits(name, *types):
        try:
            return pkgutil.resolve_name(name).py_func.__code__.co_argcount == len(types)
        except (ImportError, AttributeError):
            return False

    known = [fits(*entry) for entries in ahead._lists(ahead.LISTS).values() for entry in entries]
    assert np.mean(known) > 0.6, "run `python benchmarks/compiling.py record`"


def test_a_stuck_process_delays_a_run_but_does_not_stop_it(tmp_path, monkeypatch):
    monkeypatch.setattr(ahead, "PATIENCE_SECONDS", 0.05)
    path, turns = tmp_path / "kernel.lock", []
    with FileLock(path):
        with monkeypatch.context() as patch, pytest.raises(Timeout):
            patch.setattr(ahead, "helping", True)
            ahead.turn_at(path).__enter__()
        with ahead.turn_at(path):
            turns.append("taken")
    assert turns == ["taken"]
