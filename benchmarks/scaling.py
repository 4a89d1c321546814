"""How each tool's default run scales: python benchmarks/scaling.py [wall] [project] [INPUT ...].

`wall` times the whole command with one and with two workers, and compares their files. It needs an
idle machine. `project` does the work of 16 workers in one thread, notes the CPU time of every task,
dish and part of a batch, and works out how long each list of them would take on more cores.
"""

import ctypes
import heapq
import json
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from time import thread_time

from common import DATA, PILUS, header, process, row, timed

import numba
import numpy as np

CORES = 2, 4, 16
LIST_SECONDS, JOB_SECONDS = 1e-4, 2e-5
"""What it costs to wake the threads for a list and to wait for them, and to hand out one job."""


# An input is a function that writes its files into a folder, and gives the command's arguments.


def motif(folder):
    from pilus.motif.examples import planted

    words = "RTGASTCAY CGGNNNNNNNNNNNCCG AGATAAGR GTCACGTGAC YSATTGGY TTCCNGGAA CAAAGKTCA ATGCAAAT"
    shares = {word: 0.3 * 0.7**rank for rank, word in enumerate(words.split())}
    for name, rows in (
        ("test", planted(50_000, 200, shares, noise=0.05)),
        ("control", planted(50_000, 200, seed=1)),
    ):
        (folder / f"{name}.fa").write_text("".join(f">{k}\n{x}\n" for k, x in enumerate(rows)))
    return ["motif", folder / "test.fa", "--control", folder / "control.fa"]


def gp_table(folder):
    """It follows no short law, so the search for sums runs to its end."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(50_000, 12))
    y = np.tanh(x @ rng.normal(size=(12, 8)) / 3) @ rng.normal(size=8) + rng.normal(0, 0.1, len(x))
    names = ",".join("abcdefghijkly")
    np.savetxt(folder / "table.csv", np.c_[x, y], "%.5g", ",", header=names, comments="")
    return ["gp", "fit", folder / "table.csv", "--target", "y"]


def gp(folder):
    rng = np.random.default_rng(1)
    x = rng.random((20_000, 10))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    table, names = np.c_[x, y + rng.normal(0, 1, len(y))], ",".join("abcdefghijy")
    np.savetxt(folder / "table.csv", table, "%.5g", ",", header=names, comments="")
    return ["gp", "fit", folder / "table.csv", "--target", "y"]


def written(folder, rows):
    (folder / "in.fa").write_text("".join(f">{name}\n{x}\n" for name, x in rows.items()))
    return folder / "in.fa"


def phylo(folder):
    from pilus.phylo.examples import simulate

    return ["phylo", written(folder, simulate(150, 3000, seed=1)[0])]


def phylo_real(folder):
    return ["phylo", DATA / "phylo" / "raxml150.phy"]


def phylo_long(folder):
    from pilus.phylo.examples import simulate

    return ["phylo", written(folder, simulate(16, 100_000, seed=3, length=0.08)[0])]


def phylo_outbreak(folder):
    from pilus.phylo.examples import outbreak

    return ["phylo", written(folder, outbreak(1000, 30_000, seed=11)[0])]


def align(folder):
    from pilus.align.examples import drifted

    return ["align", written(folder, drifted(30_000, 300))]


def align_most(folder):
    from pilus.align.examples import drifted

    return ["align", written(folder, drifted(100_000, 300))]


def align_search(folder):
    from pilus.align.examples import simulate, unaligned

    return ["align", written(folder, unaligned(simulate(300, 400, branch=0.2)))]


def align_long(folder):
    from pilus.align.examples import drifted

    return ["align", written(folder, drifted(60, 200_000, protein=False))]


def tsp(folder):
    points = np.random.default_rng(1).integers(10**6, size=(4000, 2))
    np.savetxt(folder / "points.csv", points, "%d", ",", header="x,y", comments="")
    return ["tsp", folder / "points.csv"]


INPUTS = {make.__name__: make for make in (motif, gp, gp_table, phylo, align, tsp)}
INPUTS |= {make.__name__: make for make in (phylo_real, phylo_long, phylo_outbreak)}
INPUTS |= {make.__name__: make for make in (align_most, align_search, align_long)}


def command(arguments, workers, out):
    flags = ["--seed", 1, "--workers", workers, "--out", out, "--no-report", "--quiet"]
    return [str(word) for word in (*arguments, *flags)]


def answer(folder):
    """All that a run wrote, less its times."""
    skipped = "checkpoint.npz", "command.json", "result.json"
    files = {f.name: f.read_bytes() for f in folder.iterdir() if f.name not in skipped}
    result = json.loads((folder / "result.json").read_text())
    return files | {key: result[key] for key in result.keys() - {"seconds", "summary"}}


def wall(name, arguments, folder):
    one, two = (process(PILUS + command(arguments, n, folder / f"on{n}")) for n in (1, 2))
    first, second = answer(folder / "on1"), answer(folder / "on2")
    unequal = sorted(key for key in first | second if first.get(key) != second.get(key))
    header("input", "1 worker, s", "2 workers, s", "speed-up", "CPU s of 2", "the same answer")
    row(
        name,
        one.wall,
        two.wall,
        one.wall / two.wall,
        two.cpu,
        f"NO: {unequal}" if unequal else "yes",
    )


def span(sizes, cores):
    """How long a list takes, if each job goes to the first core that is free."""
    ends = [0.0] * cores
    for size in sizes:
        heapq.heapreplace(ends, ends[0] + size)
    return max(ends)


def project(name, arguments, folder):
    """Python holds one lock, so a list takes at least as long as the Python in all its jobs."""
    notes = folder / "sizes.json"
    words = command(arguments, max(CORES), folder / "recorded")
    subprocess.run(
        [sys.executable, __file__, "record", notes, *words], check=True, stdout=subprocess.DEVNULL
    )
    total, kinds = json.loads(notes.read_text())
    header(
        "work", "serial before it, s", "lists", "jobs", "CPU s", "in Python, %", "longest job, s",
        *(f"s on {cores}" for cores in CORES),
    )  # fmt: skip
    serial, shared = total, np.zeros(len(CORES))
    for kind, noted in kinds.items():
        lists, (free, locked) = noted["lists"], noted["samples"]
        sizes, python = [size for sizes in lists for size in sizes], locked / max(free + locked, 1)
        seconds = [
            sum(max(span(own, cores), python * sum(own)) + LIST_SECONDS for own in lists)
            + JOB_SECONDS * len(sizes)
            for cores in CORES
        ]
        serial, shared = serial - sum(sizes), shared + seconds
        figures = len(lists), len(sizes), sum(sizes), round(100 * python), max(sizes)
        row(kind, noted["before"], *figures, *seconds)
    row("the end", serial - sum(noted["before"] for noted in kinds.values()))
    header("input", "CPU s", "serial, %", *(f"speed-up on {cores}" for cores in CORES))
    row(name, total, round(100 * serial / total), *(total / (serial + shared)).round(2).tolist())


def sample_the_lock(counts):
    """Count, at even steps of CPU time, how often this thread holds Python's lock.

    A handler written in Python would itself wait for the lock, so this one is compiled.
    """
    holds = numba.types.ExternalFunction("PyGILState_Check", numba.int32())
    address = counts.ctypes.data

    @numba.extending.intrinsic
    def as_pointer(context, number):
        kind = numba.types.CPointer(numba.int64)
        return kind(number), lambda c, b, _, given: b.inttoptr(given[0], c.get_value_type(kind))

    @numba.cfunc("void(int32)")
    def handler(number):
        as_pointer(address)[holds()] += 1

    ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(handler.address))
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    return handler


def record(notes, words):
    """Run a command with threads that do each job at once, and note the jobs' sizes."""
    from pilus.cli.main import program
    from pilus.engine import runner
    from pilus.engine.workers import batches, islands, tasks, threads

    counts, began = np.zeros(2, np.int64), thread_time()
    _handler = sample_the_lock(counts)
    setting_up = thread_time() - began
    kinds = defaultdict(lambda: {"lists": [], "before": 0.0, "samples": [0, 0]})
    sizes, samples, last = [], np.zeros(2, np.int64), setting_up
    within = []

    class AtOnce(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            """A job that shares its own work counts as its longest path, and the rest as more."""
            future, began, before = Future(), thread_time(), counts.copy()
            within.append([])
            future.set_result(function(*arguments))
            rest = within.pop()
            sizes.extend([thread_time() - began - sum(rest), *rest])
            samples[:] += counts - before
            return future

    @contextmanager
    def one_list(kind):
        nonlocal last
        began = thread_time()
        try:
            yield
        finally:
            if sizes:
                noted = kinds[kind]
                noted["lists"].append(sizes.copy())
                noted["samples"] = (samples + noted["samples"]).tolist()
                noted["before"] += began - last
                last, sizes[:], samples[:] = thread_time(), [], 0

    def share_tasks(shared, stopped, listed, state):
        with one_list(listed.name):
            tasks.share_tasks(shared, stopped, listed, state)

    def share_batch(*arguments, usual=batches.Batches._on_threads):
        with one_list("batches"):
            yield from usual(*arguments)

    def side_by_side(_, function, items):
        if within:
            jobs = [timed(function, item) for item in items]
            within[-1] += sorted(seconds for _, seconds in jobs)[:-1]
            return [answer for answer, _ in jobs]
        with one_list(getattr(function, "func", function).__qualname__.replace(".<locals>", "")):
            return [AtOnce().submit(function, item).result() for item in items]

    threads.Threads.map = side_by_side
    batches.ThreadPoolExecutor, batches.Batches._on_threads = AtOnce, share_batch
    runner.share_tasks, tasks.THREAD_SECONDS = share_tasks, np.inf
    islands.Islands._on_threads = one_list("dishes")(islands.Islands._on_threads)
    sys.argv[1:] = words
    status = program()
    signal.setitimer(signal.ITIMER_PROF, 0)
    Path(notes).write_text(json.dumps([thread_time() - setting_up, kinds]))
    sys.exit(status)


if __name__ == "__main__":
    words = sys.argv[1:]
    if words[:1] == ["record"]:
        record(words[1], words[2:])
    parts = [part for part in (project, wall) if part.__name__ in words] or (project, wall)
    for name in [word for word in words if word not in ("project", "wall")] or INPUTS:
        with tempfile.TemporaryDirectory() as scratch:
            arguments = INPUTS[name](Path(scratch))
            for part in parts:
                part(name, arguments, Path(scratch))
