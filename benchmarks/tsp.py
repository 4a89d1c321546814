"""Tours beside GA-EAX and LKH: python benchmarks/tsp.py [PART] [RUNS].

optima (the default)   whole processes on TSPLIB instances, beside RUNS runs of GA-EAX (`jikken`)
lkh                    symmetric instances in Python, beside RUNS runs of elkai (LKH)
fresh                  generated instances, beside GA-EAX and beside local search alone
hard                   RUNS default runs on the clustered and the degenerate instances
one_way                the asymmetric instances, beside RUNS runs of elkai (LKH)
anytime                rl11849 after 1.5 to 60 CPU seconds, for RUNS seeds
large                  100,000 random cities for RUNS CPU seconds, with and without regions
transfer               four dishes with and without path transfer, at equal evaluations
"""

import csv
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from common import DATA, PILUS, header, peer, process, row, timed

import numpy as np

from pilus.tsp import length, solve
from pilus.tsp.examples import warm_up
from pilus.tsp.reading.source import cities_of

SEEDS = range(1, 11)
RACED_FROM = 1000
HARD = DATA / "tsplib" / "hard"


def instances(folder=DATA / "tsplib"):
    """Each name's file, size and optimum."""
    lines = (folder / "optima.tsv").read_text().splitlines()
    return {
        entry["name"]: (
            next(folder.glob(f"{entry['name']}.*tsp*")), int(entry["cities"]), int(entry["optimum"])
        )
        for entry in csv.DictReader(lines, delimiter="\t")
    }  # fmt: skip


def at_cpu_seconds(data, marks, **options):
    """The best length at the last generation that ended by each mark, which no other load moves."""
    began, lengths = time.process_time(), {}

    def note(status):
        now = time.process_time() - began
        lengths.update({mark: status.fitness for mark in marks if now <= mark})
        return now > marks[-1]

    solve(data, max_time=1e6, callback=note, **options)
    return [lengths.get(mark, 0) for mark in marks]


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


def optima(runs=3):
    program = peer("jikken")
    header("instance", "optimal", "CPU s", "GA-EAX optimal", "GA-EAX CPU s", "time ratio")
    for name, (path, cities, optimum) in instances().items():
        if cities < RACED_FROM:
            found, seconds = ours(path)
            row(f"{name}, in Python", hits(found, optimum), seconds, "", "", "")
            continue
        with tempfile.TemporaryDirectory() as folder:
            command = [*PILUS, "tsp", path, "--no-report", "--json", "--seed"]
            made = [process([*command, x, "--out", Path(folder, str(x))]) for x in SEEDS]
        found, seconds = [json.loads(x.output)["length"] for x in made], median(x.cpu for x in made)
        lengths, cpu = ga_eax(program, path, runs) if program else ([], np.nan)
        theirs = hits(lengths, optimum), cpu, round(seconds / cpu, 2)
        row(name, hits(found, optimum), seconds, *theirs)


def hard(runs=10):
    header("instance", "optimal", "most excess", "CPU s")
    for name, seeds in ("fl1577", runs), ("d2103", runs), ("u2319", max(runs // 5, 1)):
        path, _, optimum = instances(HARD)[name]
        found, seconds = ours(path, range(1, seeds + 1))
        row(name, hits(found, optimum), f"{max(found) / optimum - 1:.3%}", seconds)


def beside_lkh(cases, runs):
    """LKH gets coordinates where elkai measures them as TSPLIB does, and else the matrix."""
    import elkai

    header("instance", "optimal", "CPU s", "LKH excess", "LKH CPU s", "time ratio")
    for path, count, optimum in cases:
        cities = cities_of(path)
        if cities.metric == "EUC_2D":
            problem = elkai.Coordinates2D(dict(enumerate(cities.values.tolist())))
        else:
            matrix = cities.distances(*np.indices((count, count)).reshape(2, -1))
            problem = elkai.DistanceMatrix(matrix.reshape(count, -1).astype(int).tolist())
        tour, cpu = timed(problem.solve_tsp, runs=runs)
        found, seconds = ours(path)
        excess = length(path, tour[:-1]) - optimum
        row(path.name, hits(found, optimum), seconds, excess, cpu, round(seconds / cpu, 2))


def lkh(runs=1):
    names = "berlin52", "kroA100", "si175", "pcb442", "att532", "rat783", "pr1002", "pr2392"
    beside_lkh([instances()[name] for name in names], runs)


def one_way(runs=1):
    beside_lkh([case for case in instances(HARD).values() if ".atsp" in case[0].name], runs)


def anytime(runs=1):
    path, _, optimum = instances(HARD)["rl11849"]
    marks = 1.5, 3, 5, 10, 30, 60
    header("seed", *(f"{mark} s" for mark in marks))
    for seed in range(1, runs + 1):
        row(seed, *(f"{x / optimum - 1:.3%}" for x in at_cpu_seconds(path, marks, seed=seed)))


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


def large(seconds=60, count=100_000, side=1_000_000):
    points = (np.random.default_rng(1).random((count, 2)) * side).round()
    marks = [seconds / 6, seconds / 2, seconds]
    header("method", *(f"length at {mark:g} s" for mark in marks), "last over 0.7124 √(nA)")
    for name, population in ("regions", None), ("one population of 16", 16):
        found = at_cpu_seconds(points, marks, metric="EUC_2D", seed=1, population=population)
        row(name, *map(int, found), f"{found[-1] / (0.7124 * side * count**0.5) - 1:.2%}")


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
    parts = {
        part.__name__: part
        for part in (optima, lkh, fresh, hard, one_way, anytime, large, transfer)
    }
    name, *numbers = sys.argv[1:] or ["optima"]
    warm_up()
    parts[name](*map(int, numbers))
