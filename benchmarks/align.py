"""`pilus align` beside MUSCLE 5 and MAFFT.

    python benchmarks/align.py              accuracy on the small families; speed on two large ones
    python benchmarks/align.py accuracy     the small families
    python benchmarks/align.py speed        all the large families, as whole processes
    python benchmarks/align.py simulated    fresh protein and DNA families
    python benchmarks/align.py scale        time and memory up to 1,000 sequences
    python benchmarks/align.py population   the population beside a hill-climb at equal time
    python benchmarks/align.py transfer     with and without transfer at equal evaluations
    python benchmarks/align.py fit          fit the pair models' parameters

Each folder's families are sorted by name. The first, third and so on are for fitting, and the
others are held out. Set PEER_CACHE to a folder to keep the peers' outputs and times between runs.
"""

import dataclasses
import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

from common import DATA, PILUS, header, peer, process, row, timed

import numpy as np
from scipy import optimize, stats

from pilus.align import refine, score
from pilus.align.data.family import columns_of, load
from pilus.align.examples import simulate, unaligned, warm_up
from pilus.align.pairs import model
from pilus.align.pairs.anchors import whole
from pilus.align.pairs.pairhmm import Residues, new_scratch, posteriors
from pilus.formats.alignments import read_alignment

FOLDER = tempfile.TemporaryDirectory()
SCRATCH = Path(FOLDER.name)
CACHE = Path(os.environ.get("PEER_CACHE", SCRATCH))
PEERS = {
    "mafft": "mafft --quiet --thread 0",
    "linsi": "mafft --quiet --thread 0 --localpair --maxiterate 1000",
    "muscle": "muscle -threads 1 -output /dev/stdout -align",
}


def families(kind):
    return sorted((DATA / "align" / kind).glob("*.in.fa"))


def reference(path):
    return path.with_name(path.name.replace(".in.", ".ref."))


def aligned_by(name, path):
    """A peer's alignment, as a file, and its CPU seconds."""
    out, record = (CACHE / f"{path.stem}.{name}.{suffix}" for suffix in ("fa", "json"))
    if not record.exists():
        run = process([*PEERS[name].split(), path])
        out.write_text(run.output)
        record.write_text(json.dumps(run.cpu))
    return out, json.loads(record.read_text())


def written(name, rows):
    path = SCRATCH / name
    path.write_text("".join(f">{name}\n{letters}\n" for name, letters in rows.items()))
    return path


def command(path):
    """The alignment and the cost of a whole process."""
    out = SCRATCH / "out"
    flags = "--seed", 1, "--no-report", "--quiet", "--overwrite", "--out", out
    return out / "alignment.fa", process([*PILUS, "align", path, *flags])


def compared(path, truth):
    """The accuracy of MAFFT, of MUSCLE, and of Pilus from each, from both and from neither."""
    quick, slow = aligned_by("mafft", path)[0], aligned_by("muscle", path)[0]
    ours = [refine(start, seed=1).best for start in (quick, slow, [quick, slow], path)]
    return [score(found, truth)[:2] for found in (quick, slow, *ours)]


def accuracy_header():
    starts = "MAFFT", "MUSCLE", "both", "unaligned"
    header("mean SP (TC)", "MAFFT", "MUSCLE 5", *(f"Pilus from {start}" for start in starts))


def accuracy_row(label, found):
    row(f"{label} ({len(found)})", *(f"{sp:.3f} ({tc:.3f})" for sp, tc in np.mean(found, axis=0)))


def accuracy():
    accuracy_header()
    for kind in "protein", "rna":
        found = [compared(path, reference(path)) for path in families(kind)]
        accuracy_row(f"{kind}, held out", found[1::2])
        accuracy_row(f"{kind}, all", found)


def simulated():
    accuracy_header()
    for kind, branch in ("protein", 0.35), ("DNA", 0.15):
        truths = [simulate(10, 200, seed, kind == "protein", branch) for seed in range(100, 110)]
        paths = [written(f"{kind}{k}.fa", unaligned(truth)) for k, truth in enumerate(truths)]
        accuracy_row(kind, list(map(compared, paths, truths)))


def speed(paths=None):
    names = "Pilus from MAFFT", "MUSCLE 5", "L-INS-i"
    header("family", *(f"{name}: {unit}" for name in names for unit in ("SP", "CPU s")))
    table = []
    for path in paths or families("large"):
        out, run = command(aligned_by("mafft", path)[0])
        runs = (out, run.cpu), aligned_by("muscle", path), aligned_by("linsi", path)
        table.append([x for found, cpu in runs for x in (score(found, reference(path)).sp, cpu)])
        row(path.name.split(".")[0], *table[-1])
    row("mean", *np.mean(table, axis=0))
    if not paths:
        found = [refine(aligned_by("muscle", path)[0], seed=1).best for path in families("large")]
        sp = np.mean([x.sp for x in map(score, found, map(reference, families("large")))])
        print(f"\nFrom MUSCLE's output, mean SP is {sp:.4f}.")


def scale():
    header("sequences x residues", "CPU s", "MB", "SP", "MAFFT's SP")
    for count in 125, 250, 500, 1000:
        truth = simulate(count, 400, seed=count, branch=0.1)
        start, _ = aligned_by("mafft", written(f"scale{count}.fa", unaligned(truth)))
        out, run = command(start)
        row(f"{count} x 400", run.cpu, run.megabytes, score(out, truth).sp, score(start, truth).sp)


def population():
    """The hill-climb gets the CPU time that the default search took."""
    header("families", "search", "score over the start, %", "SP", "search CPU s")
    for kind in "protein", "rna", "large":
        table = []
        for path in families(kind):
            start = aligned_by("mafft", path)[0]
            first, setup = timed(refine, start, seed=1, max_evaluations=1)
            usual, cpu = timed(refine, start, seed=1)
            alone = {"population": 1, "dishes": 1, "patience": 10**9, "max_time": usual.seconds}
            climb, climb_cpu = timed(refine, start, seed=1, **alone)
            table.append(
                [
                    (100 * (x.fitness / first.fitness - 1), score(x.best, reference(path)).sp, used)
                    for x, used in ((first, 0), (climb, climb_cpu - setup), (usual, cpu - setup))
                ]
            )
        names = "progressive start", "hill-climb", "population"
        for name, means in zip(names, np.mean(table, axis=0), strict=True):
            row(kind, name, *means)


def transfer():
    rows = unaligned(simulate(16, 120, seed=7, branch=0.4))
    header("120 evaluations, 20 seeds", "median score", "p against no transfer (Mann-Whitney)")
    found = {
        name: [
            refine(rows, seed=seed, max_evaluations=120, patience=10**9, **shape).fitness
            for seed in range(20)
        ]
        for name, shape in {
            "2 dishes of 3, no transfer": {"dishes": 2, "population": 3, "transfer": False},
            "2 dishes of 3, transfer": {"dishes": 2, "population": 3},
            "1 dish of 6": {"dishes": 1, "population": 6},
        }.items()
    }
    for name, scores in found.items():
        test = stats.mannwhitneyu(scores, found["2 dishes of 3, no transfer"])
        row(name, f"{np.median(scores):.1f}", test.pvalue)


def core_pairs(path, most=24):
    """Some pairs of a family's sequences, each with x's core residues' true partners in y."""
    rows = read_alignment(reference(path))
    family, columns = load(rows), columns_of(rows.sequences)
    columns[[letter.islower() for letter in "".join(family.rows.sequences)]] = -1
    pairs = list(itertools.combinations(map(family.span, range(len(family))), 2))
    found = []
    for x, y in (pairs[k] for k in np.random.default_rng(0).permutation(len(pairs))[:most]):
        places = {column: j for j, column in enumerate(columns[y]) if column >= 0}
        partners = np.array([places.get(column, -1) for column in columns[x]])
        found.append((family.codes[x], family.codes[y], partners))
    return found


def log_chance(candidate, protein, training):
    """The mean log probability of the true core pairs; the floor caps one pair's harm."""
    ensemble, scratch, means = candidate.ensemble(protein, 2000), new_scratch(2000), []
    for x, y, partners in itertools.chain(*training):
        pair = (
            Residues(codes, candidate.openness(codes, 20 if protein else 4)) for codes in (x, y)
        )
        i, j, chances = posteriors(*pair, ensemble, whole(len(x), len(y)), 1e-3, scratch)
        true = np.bincount(i, chances * (partners[i] == j), len(x))[partners >= 0]
        means.append(np.log(true + 0.03).mean())
    return np.average(means, weights=[1 / len(pairs) for pairs in training for _ in pairs])


def fit_model(prior, protein, paths):
    """Maximise `log_chance`, with a pull towards a prior model since the families are few."""
    training = [core_pairs(path) for path in paths]
    start = {name: value for name, value in dataclasses.asdict(prior).items() if value}

    def candidate(steps):
        moved = {name: start[name] * np.exp(x) for name, x in zip(start, steps, strict=True)}
        return dataclasses.replace(prior, **moved | {"bonus": prior.bonus + steps[1] / 2})

    def loss(steps):
        return 0.02 * steps @ steps - log_chance(candidate(steps), protein, training)

    limits = {"eps": 2e-3, "maxiter": 20}
    best = optimize.minimize(loss, np.zeros(len(start)), method="L-BFGS-B", options=limits)
    print({name: round(float(x), 3) for name, x in dataclasses.asdict(candidate(best.x)).items()})


def fit():
    gaps = 4.5, 0.8, 7.0, 0.06, 3.0, 0.02, 0.0
    paths = families("protein")[::2] + families("large")[::2]
    fit_model(model.PairModel(0.7, -0.1, *gaps, buried=0.3, loop=0.3), True, paths)
    fit_model(
        model.PairModel(1.1, 0.1, *gaps, transition=0.2, adenine=0.3), False, families("rna")[::2]
    )


def headline():
    accuracy()
    speed(families("large")[1::2])


if __name__ == "__main__":
    parts = accuracy, speed, simulated, scale, population, transfer, fit
    part = {part.__name__: part for part in parts}[sys.argv[1]] if sys.argv[1:] else headline
    if part in (transfer, fit) or all(map(peer, ("mafft", "muscle"))):
        warm_up()
        part()
