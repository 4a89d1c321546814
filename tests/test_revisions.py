"""A method's seeded behaviour changes only with its revision.

After a deliberate change, raise the method's revision and run `python tests/test_revisions.py`,
which records the new revision's behaviour. The runs are short, and are compared by their counts,
their random streams and a rounded fitness, so that another processor's rounding does not matter.
"""

import json
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pilus
from pilus.algorithms.names import ALGORITHMS
from pilus.align.examples import simulate as family
from pilus.align.examples import unaligned
from pilus.engine.storage.describe import TAGS
from pilus.motif.examples import planted
from pilus.phylo.examples import simulate

RECORDS = Path(__file__).parent / "stored" / "revisions"
SPACES = {
    "reals": pilus.Real(-2, 3, 6),
    "bits": pilus.Bits(40),
    "integers": pilus.Integer(0, 20, 6),
    "choices": pilus.Choice([1, 4, 9], 12),
    "order": pilus.Permutation(12),
    "mixed": {"x": pilus.Real(0, 2, 3), "n": pilus.Integer(0, 9, 3)},
    "subset": pilus.Subset(20, 5),
    "grids": {"x": pilus.Real(0, 2, 3, step=0.1), "n": pilus.Integer(1, 99, 2, log=True)},
    "nested": pilus.Choice({"a": {"x": pilus.Real(0, 2, 3)}, "b": {"n": pilus.Integer(0, 9, 2)}}),
    "custom": pilus.CustomSpace(
        lambda rng: rng.integers(9, size=6).tolist(),
        lambda genome, length, rng: genome[:length],
        lambda genome, piece, rng: piece + genome[len(piece) :],
        size=6,
    ),
}
OPERATORS = {
    "selection": [pilus.Tournament(3), pilus.Roulette(), pilus.Rank()],
    "crossover": [
        pilus.OnePoint(), pilus.TwoPoint(), pilus.Uniform(), pilus.SBX(), pilus.Order(),
        pilus.Conjugation(), pilus.Crossover(lambda a, b, rng: (a + b) / 2),
    ],
    "mutation": [
        pilus.BitFlip(), pilus.Redraw(), pilus.Gaussian(), pilus.Polynomial(), pilus.Swap(),
        pilus.Inversion(), pilus.Regrow(), pilus.Mutation(lambda x, rng: x * rng.random()),
    ],
    "infection": [pilus.Infection(), pilus.RunInfection()],
    "transduction": [pilus.Transduction()],
}  # fmt: skip
MODELLED = "reals", "integers", "mixed", "grids", "nested"
SUITED = {"gomea": "bits", "BitFlip": "bits"}
SUITED |= dict.fromkeys(["annealing", "Order", "Swap", "Inversion"], "order")


def rugged(genome):
    genome = genome[1] if isinstance(genome, tuple) else genome
    x = np.concatenate(list(genome.values())) if isinstance(genome, dict) else np.array(genome)
    return float(((x - np.roll(x, 1) + 0.37) ** 2 * np.sqrt(np.arange(2, len(x) + 2))).sum())


def search(space, algorithm=None, fitness=rugged, **more):
    # A model's choices turn on rounding after a while, so runs with one are kept shorter.
    modelled = space in MODELLED and isinstance(algorithm, pilus.Auto | None)
    more["max_evaluations"] = 24 if modelled else 700
    return partial(pilus.minimize, fitness, SPACES[space], algorithm=algorithm, **more)


def formula(method):
    x = np.random.default_rng(1).uniform(1, 3, (200, 3))
    y = x[:, 0] * np.sin(3 * x[:, 1]) / x[:, 2]
    return partial(pilus.gp.fit, x, y, method=method, population=24, max_generations=2)


def runs():
    found = {f"auto-{name}": search(name) for name in SPACES}
    found["auto-front"] = search(
        "reals", fitness=lambda x: (rugged(x), x.sum()), direction=["minimize"] * 2
    )
    found["auto-long"] = partial(pilus.minimize, rugged, pilus.Real(-2, 3, 41), max_evaluations=700)
    found["many"] = partial(
        pilus.minimize_many, lambda x, k: rugged(x) + k * x[k], SPACES["bits"], args=range(4),
        max_evaluations=200,
    )  # fmt: skip
    found["built-in"] = partial(pilus.optimize, pilus.problems.trap(20), max_evaluations=300)
    for name, make in ALGORITHMS.items():
        found[name] = search(
            SUITED.get(name, "reals"), make(**{} if name == "auto" else {"size": 12})
        )
    for role, operators in OPERATORS.items():
        for operator in operators:
            name, ga = type(operator).__name__, pilus.GA(size=12, dishes=2, **{role: operator})
            found[f"operator-{name}"] = search(SUITED.get(name, "reals"), ga)

    for method in "sums", "tree", "linear":
        found[f"gp-{method}"] = formula(method)

    peaks = planted(60, 40, {"ACGGTTCA": 0.6})
    for method in "significance", "tutorial":
        found[f"motif-{method}"] = partial(
            pilus.motif.discover, peaks, method=method, motifs=1, population=16, generations=3
        )

    genes = simulate(14, 300, 1, length=0.08)[0]
    for method in "default", "gaml", "garli":
        found[f"phylo-{method}"] = partial(
            pilus.phylo.infer, genes, model="HKY", method=method, max_generations=3, alrt=False
        )

    proteins = unaligned(family(8, 50, branch=0.4))
    for method in "memetic", "slides":
        found[f"align-{method}"] = partial(
            pilus.align.refine, proteins, method=method, population=4, max_generations=3
        )
    found["align-auto"] = partial(pilus.align.refine, proteins, max_generations=3)
    found["align-progressive"] = partial(pilus.align.refine, proteins, method="progressive")

    points = np.random.default_rng(1).integers(0, 10_000, (150, 2))
    for method in "eax", "plain":
        found[f"tsp-{method}"] = partial(
            pilus.tsp.solve, points, metric="EUC_2D", algorithm=method, population=12,
            max_generations=4,
        )  # fmt: skip
    return found


RUNS = runs()


def behaviour(name):
    with tempfile.TemporaryDirectory() as folder:
        result = RUNS[name](seed=1, checkpoint=Path(folder, "run.npz"), progress=False)
        with zipfile.ZipFile(Path(folder, "run.npz")) as stored:
            revisions = json.loads(stored.read("state.json"))["revisions"]
    streams = [result.state.stream, *(dish.stream for dish in result.state.dishes)]
    return {
        "revisions": revisions,
        "counts": [result.evaluations, result.generations, *(int(x[0]) for x in streams)],
        "fitness": float(f"{np.sum(result.fitness):.8g}"),
    }


def recorded(name):
    path = RECORDS / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


@pytest.mark.parametrize("name", RUNS)
def test_behaviour_changes_only_with_a_revision(name):
    now, then = behaviour(name), recorded(name)
    assert now["revisions"] == then.get("revisions"), "record the new revision; see the top"
    tolerance = 1e-3 if name.startswith("gp") else 1e-6  # formulas are scored in float32
    same = now["counts"] == then["counts"]
    same = same and now["fitness"] == pytest.approx(then["fitness"], rel=tolerance)
    assert same, f"the answer changed, so raise one of the revisions {now['revisions']}"


def test_every_tag_is_distinct_and_is_watched():
    tags = [tag.name for kind, tag in TAGS.items() if kind.__module__.startswith("pilus.")]
    assert len(tags) == len(set(tags))
    watched = {tag for name in RUNS for tag in recorded(name)["revisions"]}
    assert set(tags) - watched <= {"SubsetSearch", "Outside"}  # these store no checkpoint


if __name__ == "__main__":
    RECORDS.mkdir(exist_ok=True)
    for name in RUNS:
        if (now := behaviour(name))["revisions"] != recorded(name).get("revisions"):
            (RECORDS / f"{name}.json").write_text(json.dumps(now) + "\n")
            print("recorded", name)
