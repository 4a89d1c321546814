"""Studies: python benchmarks/studies.py [paper] [workers] [transfer] [overhead].

Without an argument it runs the first two, which need two idle cores.
"""

import sys
import tempfile
from pathlib import Path

from common import PILUS, header, process, row, timed

from engine import pygmo_generation

import pilus

MICHALEWICZ = """
from pilus.studies.claims import Request
from pilus.studies.papers.petri.experiments import PAPER, run_experiments
from pathlib import Path
import sys
run_experiments(Request(workers=2, folder=Path(sys.argv[1])), {"michalewicz": PAPER["michalewicz"]})
"""
OFFSPRING = 3 * 5 * 15 * 4 * 500 * 700
STUDY = """
replicates = {replicates}
max_evaluations = {evaluations}
seed = 1
[algorithms.ga]
size = [100, 400]
[problems.rastrigin]
size = 30
"""


def pygmo_rate():
    """Offspring a CPU second of pygmo's C++ GA on 10 genes, at a dish's size or at all four's.

    pygmo has no Michalewicz in C++, so it gets its own Rastrigin, with half as many sines.
    """
    return max(size / pygmo_generation(size, 10, 1_400_000 // size) for size in (500, 2000))


def paper():
    """PETRI's whole Michalewicz experiment on two workers, as a whole process with its journal."""
    for crossover in pilus.Conjugation(), pilus.OnePoint():  # fill the compile cache
        petri = pilus.PETRI(crossover=crossover)
        pilus.maximize(pilus.problems.michalewicz(), algorithm=petri, max_generations=2)
    with tempfile.TemporaryDirectory() as folder:
        ours = process([sys.executable, "-c", MICHALEWICZ, folder])
    rate = pygmo_rate()
    header("offspring", "wall s", "CPU s", "pygmo, M/s", "pygmo's s", "wall / pygmo's")
    need = OFFSPRING / rate
    row(f"{OFFSPRING:,}", ours.wall, ours.cpu, rate / 1e6, need, ours.wall / need)


def _compare(folder, name, workers, **sizes):
    study = Path(folder) / "study.toml"
    study.write_text(STUDY.format(**sizes))
    out = Path(folder) / name
    return process([*PILUS, "compare", study, "--out", out, "--workers", workers, "--no-report"])


def workers():
    """A study on one worker and on two, as a whole process."""
    with tempfile.TemporaryDirectory() as folder:
        _compare(folder, "warm", 1, replicates=2, evaluations=1000)
        one, two = (
            _compare(folder, str(n), n, replicates=100, evaluations=300_000) for n in (1, 2)
        )
    header("runs", "1 worker, wall s", "2 workers, wall s", "speed-up", "CPU s, 1", "CPU s, 2")
    row(200, one.wall, two.wall, one.wall / two.wall, one.cpu, two.cpu)


def transfer():
    """Transduction on Michalewicz at equal evaluations, by the best ever found."""
    grid = pilus.studies.Grid(pilus.PETRI, transduction_rate=[0, 1])
    found = pilus.studies.compare(grid, "michalewicz", max_evaluations=500_000, seed=1)
    header("treatment", "median best", "Mann-Whitney p")
    for each in found.summary.itertuples():
        row(each.treatment, each.median, found.pairs.p[0])


def overhead():
    """What a study adds to its runs, at two sizes."""
    header("runs", "in runs, s", "whole study, CPU s", "resume, CPU s", "report, CPU s")
    grid = pilus.studies.Grid(pilus.GA, size=list(range(20, 40, 2)))
    pilus.studies.compare(grid, "rastrigin", replicates=2, max_evaluations=100).html()
    for replicates in 30, 300:
        with tempfile.TemporaryDirectory() as folder:
            options = {"replicates": replicates, "max_evaluations": 2000, "checkpoint": folder}
            found, first = timed(pilus.studies.compare, grid, "rastrigin", **options)
            again = timed(pilus.studies.compare, grid, "rastrigin", **options)[1]
            row(len(found.runs), found.runs.seconds.sum(), first, again, timed(found.html)[1])


if __name__ == "__main__":
    for name in sys.argv[1:] or ("paper", "workers"):
        {each.__name__: each for each in (paper, workers, transfer, overhead)}[name]()
