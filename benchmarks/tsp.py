"""Tours beside GA-EAX and LKH: python benchmarks/tsp.py [PART] [RUNS].

optima (the default)   the TSPLIB instances, beside RUNS runs of GA-EAX (`jikken` on PATH)
lkh                    those of 500 cities or more, beside RUNS runs of elkai
fresh                  generated instances, beside GA-EAX and beside local search alone
large                  100,000 random cities through the command, in 60 s
transfer               four dishes with and without path transfer, at equal evaluations
"""

import csv
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import DATA, PILUS, header, peer, process, row, timed

import numpy as np

from pilus.tsp import length, solve
from pilus.tsp.data.metric import distances, metric_of
from pilus.tsp.examples import warm_up
from pilus.tsp.reading.source import cities_of

SEEDS = range(1, 11)
RACED_FROM = 500


def instances(least=0):
    lines = (DATA / "tsplib" / "optima.tsv").read_text().splitlines()
    for entry in csv.DictReader(lines, delimiter="\t"):
        if int(entry["cities"]) >= least:
            path = DATA / "tsplib" / f"{entry['name']}.tsp"
            yield path, int(entry["cities"]), int(entry["optimum"])


def ours(data, seeds=SEEDS, **options):
    """The lengths, and the median CPU seconds with reading."""
    runs = [timed(lambda seed: solve(data, seed=seed, **options).length, seed) for seed in seeds]
    return [found for found, _ in runs], median(seconds for _, seconds in runs)


def ga_eax(program, path, runs):
    """The lengths, and the mean CPU seconds of a run at population 100 and 30 offspring."""
    with tempfile.TemporaryDirectory() as folder:
        cpu = process([program, runs, "run", 100, 30, path], cwd=folder).cpu
        lines = Path(folder, "run_Result").read_text().splitlines()
    return [int(line.split()[1]) for line in lines], cpu / runs


def write_points(path, points):
    head = f"NAME : {path.stem}\nTYPE : TSP\nDIMENSION : {len(points)}\nEDGE_WEIGHT_TYPE : EUC_2D\n"
    body = "".join(f"{i} {x:.0f} {y:.0f}\n" for i, (x, y) in enumerate(points, 1))
    path.write_text(f"{head}NODE_COORD_SECTION\n{body}EOF\n")
    return path


def hits(lengths, best):
    return f"{lengths.count(best)}/{len(lengths)}"


def optima(runs=4):
    program = peer("jikken")
    header("instance", "optimal", "CPU s", "GA-EAX optimal", "GA-EAX CPU s", "time ratio")
    for path, cities, optimum in instances():
        found, seconds = ours(path)
        theirs = "", "", ""
        if program and cities >= RACED_FROM:
            lengths, cpu = ga_eax(program, path, runs)
            theirs = hits(lengths, optimum), cpu, round(seconds / cpu, 2)
        row(path.stem, hits(found, optimum), seconds, *theirs)


def lkh(runs=1):
    import elkai

    header("instance", "CPU s", "LKH excess", "LKH CPU s", "time ratio")
    for path, count, optimum in instances(RACED_FROM):
        cities = cities_of(path)
        if cities.metric == "EUC_2D":
            problem = elkai.Coordinates2D(dict(enumerate(map(tuple, cities.values.tolist()))))
        else:
            ones, others = (index.ravel() for index in np.indices((count, count)))
            table = distances(metric_of(cities.metric, cities.values), ones, others)
            problem = elkai.DistanceMatrix(table.astype(int).reshape(count, count).tolist())
        tour, cpu = timed(problem.solve_tsp, runs=runs)
        seconds = ours(path, SEEDS[:3])[1]
        row(path.stem, seconds, length(path, tour[:-1]) - optimum, cpu, round(seconds / cpu, 3))


def fresh(runs=4):
    program, rng = peer("jikken"), np.random.default_rng(2027)
    made = {
        "uniform700": rng.random((700, 2)),
        "clusters1200": rng.random((12, 2)).repeat(100, axis=0) + rng.normal(0, 0.02, (1200, 2)),
        "uniform2000": rng.random((2000, 2)),
    }
    header(
        "instance", "best found", "CPU s", "GA-EAX best found", "GA-EAX CPU s", "time ratio",
        "excess of local search alone",
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        for name, points in made.items():
            path = write_points(Path(folder, f"{name}.tsp"), points * 100_000)
            found, seconds = ours(path)
            lengths, cpu = ga_eax(program, path, runs) if program else ([], np.nan)
            best = min(found + lengths)
            each = ours(path, SEEDS[:1], population=200, max_generations=0)[1] / 200
            alone = solve(path, seed=1, population=int(seconds / each), max_generations=0)
            row(
                name, hits(found, best), seconds, hits(lengths, best), cpu,
                round(seconds / cpu, 2), f"{alone.length / best - 1:.2%}",
            )  # fmt: skip


def large(count=100_000, side=1_000_000):
    header("cities", "population", "stop", "wall s", "CPU s", "MB", "length", "over 0.7124 √(nA)")
    with tempfile.TemporaryDirectory() as folder:
        points = np.random.default_rng(1).random((count, 2)) * side
        path, out = write_points(Path(folder, "large.tsp"), points), Path(folder, "out")
        options = ["--max-time", 60, "--seed", 1, "--no-report", "--json", "--out", out]
        run = process([*PILUS, "tsp", path, *options])
        record, found = json.loads(run.output), length(path, out / "best.tour")
    excess = f"{found / (0.7124 * side * count**0.5) - 1:.2%}"
    stop = record["stop_reason"]
    row(count, record["population"], stop, run.wall, run.cpu, run.megabytes, found, excess)


def transfer(runs=20):
    from scipy.stats import mannwhitneyu

    points, seeds = np.random.default_rng(7).random((800, 2)), range(runs)
    found = {
        name: np.array(ours(points, seeds, max_evaluations=30_000, **options)[0])
        for name, options in {
            "4 dishes of 15, transfer": {"dishes": 4, "population": 15, "transfer": True},
            "4 dishes of 15, none": {"dishes": 4, "population": 15},
            "1 dish of 60": {"population": 60},
        }.items()
    }
    best, first = solve(points, seed=1).length, next(iter(found.values()))
    header("arrangement", "median excess", "p against the first (Mann-Whitney)")
    for name, lengths in found.items():
        row(name, f"{np.median(lengths) / best - 1:.3%}", mannwhitneyu(lengths, first).pvalue)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (optima, lkh, fresh, large, transfer)}
    name, *numbers = sys.argv[1:] or ["optima"]
    warm_up()
    parts[name](*map(int, numbers))
