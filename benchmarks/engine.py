"""The engine beside pygmo and evosax: python benchmarks/engine.py [speed|overhead|memory|huge]."""

import math
import os
import sys
import tempfile
from importlib.util import find_spec

from common import header, process, row, timed

import numpy as np

import pilus

SIZES = (20, 5), (50, 10), (100, 30), (500, 10), (10_000, 2), (2000, 10), (300, 80), (200, 100)
SIZES += (20, 1000), (5000, 100), (100_000, 10), (2000, 1000)
HUGE = 100_000, 1000
REPEATS = 3


def ga(size):
    return pilus.GA(
        size=size,
        selection=pilus.Tournament(2),
        crossover=pilus.OnePoint(rate=0.75),
        mutation=pilus.Redraw(gene_rate=0.05),
    )


def run(fitness, size, genes, generations, **more):
    space = pilus.Real(-5.12, 5.12, size=genes)
    settings = {"algorithm": ga(size), "max_generations": generations, "seed": 1, **more}
    return timed(pilus.minimize, fitness, space, **settings)


def plain(x):
    return 10 * len(x) + sum(v * v - 10 * math.cos(2 * math.pi * v) for v in x)


def by_numpy(x):
    return 10 * x.shape[-1] + (x * x - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)


def pygmo_generation(size, genes, generations):
    import pygmo

    settings = {"cr": 0.75, "m": 0.05, "param_s": 2, "crossover": "single", "mutation": "uniform"}
    algorithm = pygmo.algorithm(pygmo.sga(generations, selection="tournament", seed=1, **settings))
    population = pygmo.population(pygmo.rastrigin(genes), size, seed=1)
    return timed(algorithm.evolve, population)[1] / generations


def evosax_generation(size, genes, generations):
    """SimpleGA, which has its own operators, compiled whole with the fitness."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax
    import jax.numpy as jnp
    from evosax.algorithms import SimpleGA

    def fitness(x):
        return 10 * genes + (x * x - 10 * jnp.cos(2 * jnp.pi * x)).sum(axis=-1)

    def generation(state, key):
        x, state = strategy.ask(key, state, parameters)
        return strategy.tell(key, x, fitness(x), state, parameters)[0], None

    strategy = SimpleGA(population_size=size, solution=jnp.zeros(genes))
    parameters, key = strategy.default_params.replace(crossover_rate=0.75), jax.random.key(1)
    first = jax.random.uniform(key, (size, genes), minval=-5.12, maxval=5.12)
    state = strategy.init(key, first, fitness(first), parameters)
    keys = jax.random.split(key, generations)
    whole = jax.jit(lambda state: jax.lax.scan(generation, state, keys)[0]).lower(state).compile()
    return timed(lambda: jax.block_until_ready(whole(state)))[1] / generations


def speed(sizes=SIZES):
    """Pilus and its peers take turns, and the quickest time of each counts."""
    peers = [pygmo_generation, *[evosax_generation] * bool(find_spec("evosax"))]
    header(
        "individuals", "genes", "Pilus, M evaluations/s", "pygmo", *["evosax"] * (len(peers) - 1),
        "x pygmo's evaluations", "x pygmo's generations",
    )  # fmt: skip
    for size, genes in sizes:
        generations = max(2, 4_000_000 // max(size * genes, 500))
        built_in = pilus.problems.rastrigin(genes).fitness
        run(built_in, 4, genes, 1)  # loads the kernels
        ours, theirs = [], []
        for _ in range(1 if (size, genes) == HUGE else REPEATS):
            result, seconds = run(built_in, size, genes, 4 * generations)
            ours.append(seconds / (4 * generations + 1))
            evaluations, result = result.evaluations / (4 * generations + 1), None
            theirs.append(pygmo_generation(size, genes, generations))
        times = [min(theirs), *(peer(size, genes, generations) for peer in peers[1:])]
        rates = [evaluations / min(ours) / 1e6, *(size / seconds / 1e6 for seconds in times)]
        row(size, genes, *rates, rates[0] / rates[1], times[0] / min(ours))


def overhead():
    """What the engine adds to the bare calls of a fitness; the quickest of each counts."""
    shapes = (50, 10), (2000, 10), (200, 100), (500, 1000)
    header("µs added to a call, and the call's µs", *(f"{n} x {genes}" for n, genes in shapes))
    for name, fitness in ("Python", plain), ("NumPy", by_numpy), ("vectorised", by_numpy):
        batched, cells = name == "vectorised", []
        for size, genes in shapes:
            generations = max(10, (4_000_000 if batched else 300_000) // (size * genes))
            batches = []

            def record(x, batches=batches):
                batches.append(x)
                return by_numpy(x)

            count = run(record, size, genes, generations, vectorized=True)[0].evaluations
            calls = batches if batched else [x for batch in batches for x in batch]
            times = [
                (
                    run(fitness, size, genes, generations, vectorized=batched)[1],
                    timed(list, map(fitness, calls))[1],
                )
                for _ in range(REPEATS)
            ]
            whole, bare = 1e6 * np.min(times, axis=0) / count
            cells.append(f"{whole - bare:.2g} ({bare:.3g})")
        row(name, *cells)


def command(size, genes, generations, folder):
    script = (
        f"import pilus; pilus.minimize(pilus.problems.rastrigin({genes}), "
        f"algorithm=pilus.GA(size={size}, crossover=pilus.OnePoint(0.75), "
        f"mutation=pilus.Redraw(0.05)), max_generations={generations})"
    )
    return process([sys.executable, "-c", script], cwd=folder)


def memory():
    header("individuals", "genes", "generations", "MB beyond start-up", "times the genes' bytes")
    with tempfile.TemporaryDirectory() as folder:
        command(50, 10, 1, folder)
        base = command(50, 10, 1, folder).megabytes
        for size, genes, generations in (2_000_000, 10, 3), (20_000, 1000, 3):
            used = command(size, genes, generations, folder).megabytes - base
            row(size, genes, generations, used, used * 2**20 / (8 * size * genes))
        for generations in 10_000, 1_000_000:
            row(20, 10, generations, command(20, 10, generations, folder).megabytes - base, "")


if __name__ == "__main__":
    parts = {"speed": speed, "overhead": overhead, "memory": memory}
    for part in sys.argv[1:] or parts:
        (parts | {"huge": lambda: speed([HUGE])})[part]()
