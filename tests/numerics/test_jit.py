import os
import pickle
import subprocess
import sys

import cloudpickle
import pytest

import pilus

FILES = {
    "limits": "LIMIT = 1\n",
    "callee": "from pilus.limits import LIMIT\n@kernel\ndef inner():\n    return 10 * LIMIT\n",
    "caller": "from pilus.callee import inner\nclass Pair(NamedTuple):\n    a: int\n    b: int\n"
    "@kernel\ndef outer(pair):\n    return inner() + pair.a\n",
}
HEAD = "from typing import NamedTuple\nfrom pilus.numerics.jit import kernel\n"
SCRIPT = """
import pilus, sys
pilus.__path__.append(sys.argv[1])
from pilus.caller import Pair, outer
print(outer(Pair(1, 2)))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel in a process of its own, and gives its answer and whether it compiled."""
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(HEAD + text)
    environment = os.environ | {"PILUS_QUIET": "", "PYTHONDONTWRITEBYTECODE": "1"}

    def run(before="", **more):
        own = environment | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | more
        command = [sys.executable, "-c", before + SCRIPT, tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, check=True, env=own)
        return int(done.stdout), "compiling" in done.stderr

    return run


def test_the_cache_notices_every_edit_that_matters_and_a_first_run_says_so(run, tmp_path):
    assert run() == (11, True)
    for name, old, new, expected in (
        ("callee", "@kernel", "# a comment\n@kernel", (11, False)),
        ("callee", "10 *", "20 *", (21, True)),
        ("limits", "= 1", "= 2", (41, True)),
        ("caller", "a: int\n    b: int", "b: int\n    a: int", (42, True)),
    ):
        path = tmp_path / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        assert run() == expected


def test_a_damaged_file_is_compiled_again(run, tmp_path):
    run()
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:1000])
    assert [run(), run()] == [(11, True), (11, False)]


def test_a_full_quota_costs_only_the_cache(run, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    assert run(limit) == (11, True)
    assert not list((tmp_path / "cache" / "pilus").iterdir())


def test_a_warmed_install_is_used_although_it_cannot_be_written(run, tmp_path):
    home = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "home")}
    run(**home)
    read_only = "import pathlib\ndef no(*_): raise PermissionError\npathlib.Path.write_bytes = no"
    assert run(read_only, **home) == (11, False)


def test_a_kernel_travels_by_name():
    fitness = pilus.problems.rastrigin(3).fitness
    sent = cloudpickle.dumps(fitness)
    assert pickle.loads(sent).batch is fitness.batch
    assert len(sent) < 1000
