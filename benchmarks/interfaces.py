"""Each way into the optimiser, at two sizes: python benchmarks/interfaces.py [python|commands].

The fitnesses cost next to nothing, so the times are those of Pilus.
"""

import sys
import tempfile

from common import PILUS, header, process, row, timed

import numba
import numpy as np

import pilus


def waves(x):
    return np.sin(1.7 * x).sum(axis=-1) + 0.01 * x[..., 0] * x[..., -1]


@numba.njit
def jitted(x):
    return np.sin(1.7 * x).sum() + 0.01 * x[0] * x[-1]


def of_dict(genome):
    return sum(x == "a" if isinstance(x, str) else np.sin(7 * x) for x in genome.values())


def mixed(size):
    kinds = pilus.Real(0, 1), pilus.Integer(0, 9), pilus.Choice(["a", "b", "c"])
    return {f"x{k}": kinds[k % 3] for k in range(size)}


def real(size):
    return pilus.Real(-5, 5, size)


def minimizing(fitness, space, **more):
    def run(genes, calls):
        return pilus.minimize(fitness, space(genes), max_evaluations=calls, seed=1, **more).trials

    return run


def asking(share):
    def run(genes, calls):
        optimizer = pilus.Optimizer(real(genes), max_evaluations=calls, seed=1)
        while len(genomes := optimizer.ask(max(1, int(share * calls)))):
            optimizer.tell(genomes, waves(genomes))

    return run


CALLS = {
    "`minimize`, `Real`": minimizing(waves, real),
    "the same, vectorised": minimizing(waves, real, vectorized=True),
    "the same, `@njit`": minimizing(jitted, real),
    "the same, with a constraint": minimizing(waves, real, constraints=[np.sum]),
    "`Integer`": minimizing(waves, lambda size: pilus.Integer(0, 20, size)),
    "`Bits`": minimizing(waves, pilus.Bits),
    "`Permutation`": minimizing(waves, pilus.Permutation),
    "`Subset`": minimizing(waves, lambda size: pilus.Subset(4 * size, size)),
    "a dict of mixed genes": minimizing(of_dict, mixed),
    "`Optimizer`, one genome at a time": asking(0),
    "`Optimizer`, half of all genomes at a time": asking(0.5),
}
SIZES = (20, 2000), (200, 2000), (20, 20_000)


def python():
    header("CPU seconds", *(f"{genes} genes, {calls:,} calls" for genes, calls in SIZES))
    for name, run in CALLS.items():
        run(*SIZES[0])  # loads the kernels
        row(name, *(round(timed(run, *size)[1], 2) for size in SIZES))


def commands():
    with tempfile.TemporaryDirectory() as folder:

        def seconds(line, program=PILUS):
            runs = (process([*program, *line.split()], cwd=folder).cpu for _ in range(2))
            return round(min(runs), 2)

        header("command", "CPU seconds")
        for code in "__import__('pilus')", "__import__('pilus').minimize":
            row(f"`{code}`", seconds(f"-c {code}", [sys.executable]))
        for line in "--help", "examples .", "compare study.toml --out study --overwrite":
            row(f"`pilus {line}`", seconds(line))
        sizes = 10, 1000, 10_000
        header("CPU seconds", *(f"{size:,} genes" for size in sizes))
        search = "optimize rastrigin --size {0} --max-evaluations 5000 --out {0} --overwrite"
        for name, line in {
            "`pilus optimize --no-report`": search + " --no-report",
            "`pilus optimize`": search,
            "`pilus resume --no-report`, with nothing left to do": "resume {0} --no-report",
            "`pilus report`": "report {0}",
        }.items():
            row(name, *(seconds(line.format(size)) for size in sizes))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("python", "commands"):
        {"python": python, "commands": commands}[part]()
