"""Compile times: python benchmarks/compiling.py [first|warmup|record] [RUN ...].

`first` times each default run with an empty cache, and `warmup` times `pilus warmup` and then names
any kernel that a default run still compiles. Both are in wall time, on all cores. `record` writes
the lists from which idle cores compile ahead; run it after a change to a kernel's name or types.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import PILUS, header, process, row

from pilus.numerics import ahead
from pilus.numerics.kernel_cache import KernelCache

README = """
import numpy as np, pilus
def rastrigin(x): return np.sum(x**2 - 10 * np.cos(2 * np.pi * x) + 10)
pilus.minimize(rastrigin, pilus.Real(-5.12, 5.12, size=5), seed=1)
"""
COMMANDS = {
    "optimize": "optimize knapsack --data items.txt",
    "motif": "motif peaks.fa --control control.fa",
    "gp": "gp fit pendulum.csv --target period --holdout 0.25",
    "phylo": "phylo species.fa",
    "align": "align family.fa",
    "align-genes": "align family-coding.fa --method progressive",
    "tsp": "tsp cities.csv",
}
RUNS = {"minimize": README} | {
    name: f"from pilus.cli.main import main; assert not main({line.split()} + ['--seed=1'])"
    for name, line in COMMANDS.items()
}


def environment(cache=None):
    """A user's: with no limit on the threads."""
    own = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    return own | ({"NUMBA_CACHE_DIR": cache} if cache else {})


def first(names, folder):
    header("first run", "wall s", "wall s when warm")
    for name in names:
        command = [sys.executable, "-c", README]
        if name in COMMANDS:
            command = [*PILUS, *COMMANDS[name].split(), "--seed=1", "--no-report"]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            row(name, *(process(command, cwd=folder, env=environment(cache)).wall for _ in "12"))


def warmup(names, folder):
    with tempfile.TemporaryDirectory() as cache:
        header("command", "wall s")
        row("`pilus warmup`", process([*PILUS, "warmup"], env=environment(cache)).wall)
        header("run", "kernels that it then compiled")
        for name in names:
            before = set(Path(cache).rglob("*.nbc"))
            alone = environment(cache) | {"OMP_NUM_THREADS": "1"}
            process([sys.executable, "-c", RUNS[name]], cwd=folder, env=alone)
            row(name, sorted(path.name[:-37] for path in set(Path(cache).rglob("*.nbc")) - before))


def record(names, folder):
    lists = json.loads(ahead.LISTS.read_text())
    for name in names:
        subprocess.run([sys.executable, __file__, "note", name], cwd=folder, check=True)
        lists[name] = json.loads(Path(folder, "called.json").read_text())
    lines = {name: ",\n".join(map(json.dumps, entries)) for name, entries in lists.items()}
    text = ",\n".join(f'"{name}": [\n{entries}\n]' for name, entries in lines.items())
    ahead.LISTS.write_text(f"{{\n{text}\n}}\n")


def note(name):
    """Make a run, and write the kernels that Python called, in the order of their first calls."""
    called, holds = [], KernelCache.holds

    def noting(cache, signature):
        called.append(ahead.entry(cache._dispatcher, signature))
        return holds(cache, signature)

    KernelCache.holds = noting
    exec(RUNS[name], {})
    Path("called.json").write_text(json.dumps(called))


if __name__ == "__main__":
    words = sys.argv[1:]
    if words[:1] == ["note"]:
        sys.exit(note(words[1]))
    parts = [part for part in (record, first, warmup) if part.__name__ in words] or (first, warmup)
    with tempfile.TemporaryDirectory() as scratch:
        process([*PILUS, "examples", scratch])
        for part in parts:
            part([word for word in words if word in RUNS] or RUNS, scratch)
