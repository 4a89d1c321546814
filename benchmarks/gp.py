"""Genetic programming beside Operon.

    python benchmarks/gp.py [speed|quality|memory|series|proteins|transfer] [SEEDS]

Operon runs in the Python that OPERON_PYTHON names, which must have pyoperon==0.4.0. Its results
are kept in the folder OPERON_CACHE, if that is set.
"""

import importlib.util
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from common import DATA, PILUS, header, process, row, timed

import numpy as np
import sympy

from pilus import gp
from pilus.formats.tables import read_table
from pilus.gp.examples import warm_up
from pilus.gp.methods import make_method
from pilus.studies.statistics import two_samples

GENERATIONS = {
    "airfoil": 36, "concrete": 41, "tower": 16, "chemical": 45, "yacht": 90, "energy": 62,
}  # fmt: skip
"""What tuned Operon did in ten seconds for peers.tsv."""


def operon(job, name, generations, seed, **arrays):
    kept = os.environ.get("OPERON_CACHE")
    path = kept and Path(kept, f"operon-{name}-{generations}-{seed}.json")
    if path and path.exists():
        return json.loads(path.read_text())
    python = os.environ.get("OPERON_PYTHON")
    if not python and not importlib.util.find_spec("pyoperon"):
        print("pyoperon is missing (see OPERON_PYTHON), so it is left out", file=sys.stderr)
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "data.npz"), **arrays)
        script = Path(__file__).with_name("gp_operon.py")
        text = process([python or sys.executable, script, job, data, generations, seed]).output
    if path:
        path.write_text(text)
    return json.loads(text)


def split(name):
    table = read_table(DATA / "gp" / f"{name}.csv")
    x = np.column_stack([table.numbers(column) for column in table.names[:-2]])
    y, test = table.numbers("target"), np.array(table.text("split")) == "test"
    return {"x": x[~test], "y": y[~test], "test_x": x[test], "test_y": y[test]}


def r2(guess, y):
    return float(1 - np.mean((guess - y) ** 2) / y.var())


def nodes(expression):
    return sum(1 for _ in sympy.preorder_traversal(expression))


def synthetic(rows):
    x = np.random.default_rng(rows).uniform(-1, 1, (rows, 10))
    return x, x[:, 0] * x[:, 1] + x[:, 2] * x[:, 3] + x[:, 4] * x[:, 5] + x[:, 0] * x[:, 6] * x[
        :, 8
    ]


def throughput(x, y, share, generations, seed):
    """Nodes times rows a CPU second, over the whole of `fit`; and the mean size."""
    sizes = []
    result, cpu = timed(
        gp.fit, x, y, method=gp.TreeGP(share=share), seed=seed, max_generations=generations,
        callback=lambda status: sizes.append(status.dishes[0].members.genes[1].mean()),
    )  # fmt: skip
    return np.mean(sizes) * result.evaluations * len(y) / cpu, np.mean(sizes)


def speed(seeds=1):
    header("rows", "Operon, G/s", "size", "Pilus, G/s", "size", "ratio", "sharing, G/s", "ratio")
    for rows, generations in (1200, 300), (100_000, 20):
        x, y = synthetic(rows)
        found = []
        for seed in range(1, seeds + 1):
            peer = operon("speed", f"speed{rows}", generations, seed, x=x, y=y) or {}
            alone, size = throughput(x, y, False, generations, seed)
            shared, _ = throughput(x, y, True, generations, seed)
            found.append((peer.get("rate", np.nan), peer.get("size", np.nan), alone, size, shared))
        rate, its_size, alone, size, shared = np.median(found, axis=0)
        row(
            rows, rate / 1e9, its_size, alone / 1e9, size, alone / rate, shared / 1e9, shared / rate
        )


def within(seconds, *arguments, **keywords):
    """A fit that is stopped in time to finish within some CPU seconds."""
    end = time.process_time() + 0.93 * seconds
    return timed(
        gp.fit, *arguments, max_generations=10**9, callback=lambda _: time.process_time() > end,
        **keywords,
    )  # fmt: skip


def quality(seeds=5):
    header(
        "table", "linear R2", "Operon R2", "nodes", "CPU s", "Pilus R2", "least", "nodes", "CPU s"
    )
    for name, generations in GENERATIONS.items():
        data, theirs, ours = split(name), [], []
        for seed in range(1, seeds + 1):
            peer = operon("quality", name, generations, seed, **data)
            size = peer and nodes(sympy.sympify(peer["formula"]))
            theirs.append((peer["r2"], size, peer["cpu"]) if peer else (np.nan, np.nan, 6.0))
            result, cpu = within(theirs[-1][2] / 2, data["x"], data["y"], seed=seed)
            score = r2(result.predict(data["test_x"]), data["test_y"])
            ours.append((score, nodes(result.model.sympy()), cpu))
        design = [np.column_stack([x, np.ones(len(x))]) for x in (data["x"], data["test_x"])]
        line = r2(design[1] @ np.linalg.lstsq(design[0], data["y"])[0], data["test_y"])
        score, *rest = np.median(ours, axis=0)
        row(name, line, *np.median(theirs, axis=0), score, min(ours)[0], *rest)


def memory(_=1):
    """Peak memory on a million rows of 11 columns, less that of the same call on 1,000."""
    script = (
        "import sys, numpy as np; from pilus import gp; n = int(sys.argv[1]); "
        "x = np.random.default_rng(0).random((n, 10)); y = x[:, 0] + np.sin(9 * x[:, 2]); "
        "gp.fit(x, y, method=sys.argv[2], seed=1, max_generations=2).predict(x)"
    )
    header("call", "start-up, MB", "more, MB", "times the table", "CPU s")
    with tempfile.TemporaryDirectory() as folder:
        for rows in 1000, 10**6:
            table = np.column_stack(synthetic(rows))
            np.savetxt(Path(folder, f"{rows}.csv"), table, "%.6f", ",")
        calls = {
            "gp.fit": lambda n: [sys.executable, "-c", script, n, "sums"],
            "gp.fit, tree": lambda n: [sys.executable, "-c", script, n, "tree"],
            "pilus gp fit": lambda n: [
                *PILUS, "gp", "fit", Path(folder, f"{n}.csv"), "--target", "column11", "--out",
                Path(folder, str(n)), "--max-generations", 2, "--no-report",
            ],
        }  # fmt: skip
        for name, call in calls.items():
            runs = [process(call(n)) for n in (1000, 10**6)]
            small, large = (run.megabytes for run in runs)
            row(name, small, large - small, (large - small) * 2**20 / table.nbytes, runs[1].cpu)


def series(seeds=10):
    values = read_table(DATA / "gp" / "mg_int_128.dat").numbers(9)
    x, y = gp.lagged(values, (128, 64, 32, 16, 8, 4, 2, 1), pad=True)
    header(
        "method", "generations", "mean RMS", "least", "most", "largest repeat", "random", "CPU s"
    )
    for name, generations, kind in (
        ("langdon-bytes", 500, "fragment"),
        ("gpengine", 250, "sequence"),
    ):
        found, key = [], f"largest_{kind}"
        for seed in range(1, seeds + 1):
            result, cpu = timed(gp.fit, x, y, method=name, seed=seed, max_generations=generations)
            seen = gp.repeats(result.model, controls=19)
            found.append((result.fitness, seen.summary[key], seen.controls[key]["mean"], cpu))
        mean, *rest = np.mean(found, axis=0)
        row(name, generations, mean, min(found)[0], max(found)[0], *rest)


def proteins(seeds=5):
    header("median held-out balanced accuracy", "least", "most", "last run's nodes", "CPU s")
    scores, path = [], DATA / "gp" / "protein_nuclear.csv"
    for seed in range(1, seeds + 1):
        result, cpu = timed(
            gp.fit, path, "nuclear", columns=list(gp.AMINO_ACIDS), holdout="split", seed=seed,
            class_weight="balanced",
        )  # fmt: skip
        scores.append(result.scores["held_out"]["balanced_accuracy"])
    row(float(np.median(scores)), min(scores), max(scores), result.model.size, cpu)


def transfer(seeds=20):
    header("method", "median fitness with transfer", "without", "p")
    data = split("yacht")
    for name, size, evaluations in ("sums", 64, 15_000), ("tree", 250, 60_000):
        found = [
            [
                gp.fit(
                    data["x"], data["y"], method=method, seed=s, max_evaluations=evaluations
                ).fitness
                for s in range(1, seeds + 1)
            ]
            for every in (5, 0)
            for method in [make_method(name, size=size, dishes=2, transfer_every=every)]
        ]
        row(name, *np.median(found, axis=1), two_samples(*np.array(found), False).p)


if __name__ == "__main__":
    warm_up()
    if len(sys.argv) > 1:
        jobs = speed, quality, memory, series, proteins, transfer
        {job.__name__: job for job in jobs}[sys.argv[1]](*map(int, sys.argv[2:]))
    else:
        speed()
        quality(1)
