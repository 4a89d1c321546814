import os
import pickle
import subprocess
import sys

import cloudpickle

import pilus

CALLEE = "from pilus.numerics.jit import kernel\n@kernel\ndef inner():\n    return {}\n"
SCRIPT = """
import pilus, sys
pilus.__path__.append(sys.argv[1])
from pilus.caller import outer
print(outer())
"""


def test_the_cache_notices_an_edited_callee_and_a_first_run_says_so(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from pilus.numerics.jit import kernel\nfrom pilus.callee import inner\n"
        "@kernel\ndef outer():\n    return inner()\n"
    )
    environment = os.environ | {"PILUS_QUIET": "", "PYTHONDONTWRITEBYTECODE": "1"}

    def run():
        command = [sys.executable, "-c", SCRIPT, tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        return done.stdout.strip(), "compiling" in done.stderr

    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run() == ("1", True)
    assert run() == ("1", False)
    (tmp_path / "callee.py").write_text(CALLEE.format(22))
    assert run() == ("22", True)


def test_a_kernel_travels_by_name():
    fitness = pilus.problems.rastrigin(3).fitness
    sent = cloudpickle.dumps(fitness)
    assert pickle.loads(sent).batch is fitness.batch
    assert len(sent) < 1000
