"""`pilus align` beside MUSCLE 5, MAFFT and FAMSA (pyfamsa).

    python benchmarks/align.py              accuracy on the small families; speed on two large ones
    python benchmarks/align.py accuracy     the small families
    python benchmarks/align.py speed        all the large families, as whole processes
    python benchmarks/align.py simulated    fresh protein and DNA families
    python benchmarks/align.py genes        16S, and other curated alignments without their gaps
    python benchmarks/align.py genomes      SARS-CoV-2 and simulated genomes, and --add
    python benchmarks/align.py many         10,000 simulated proteins
    python benchmarks/align.py balifam      real families of 1,000 and 10,000 proteins
    python benchmarks/align.py scale        ten times the sequences, and ten times the length
    python benchmarks/align.py population   the default search beside a population of 4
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
from pilus.align.examples import drifted, simulate, unaligned, warm_up
from pilus.align.pairs import model
from pilus.align.pairs.anchors import whole
from pilus.align.pairs.pairhmm import Residues, new_scratch, posteriors
from pilus.formats.alignments import read_alignment, read_sequences

FOLDER = tempfile.TemporaryDirectory()
SCRATCH = Path(FOLDER.name)
CACHE = Path(os.environ.get("PEER_CACHE", SCRATCH))
PEERS = {
    "mafft": "mafft --quiet --thread 0",
    "linsi": "mafft --quiet --thread 0 --localpair --maxiterate 1000",
    "muscle": "muscle -threads 1 -output /dev/stdout -align",
    "reference": "mafft --quiet --thread 0 --6merpair --addfragments",
    "keeplength": "mafft --quiet --thread 0 --6merpair --keeplength --addfragments",
}
LARGE_FAMILIES = [
    "PF00018",
    "PF00046",
    "PF00078",
    "PF00084",
    "PF00155",
    "PF01381",
    "PF07679",
    "PF13365",
]
FAMSA = """
import sys, pyfamsa
words = open(sys.argv[1], "rb").read().split()
rows = [pyfamsa.Sequence(name[1:], row) for name, row in zip(words[::2], words[1::2])]
for row in pyfamsa.Aligner(threads=1).align(rows):
    sys.stdout.buffer.write(b">%s\\n%s\\n" % (row.id, row.sequence))
"""


def families(kind):
    return sorted((DATA / "align" / kind).glob("*.in.fa"))


def reference(path):
    return path.with_name(path.name.replace(".in.", ".ref."))


def aligned_by(name, path, *more):
    """A peer's alignment, as a file, and its CPU seconds."""
    out, record = (CACHE / f"{path.stem}.{name}.{suffix}" for suffix in ("fa", "json"))
    if not record.exists():
        words = [sys.executable, "-c", FAMSA] if name == "famsa" else PEERS[name].split()
        run = process([*words, path, *more])
        out.write_text(run.output)
        record.write_text(json.dumps(run.cpu))
    return out, json.loads(record.read_text())


def written(name, rows):
    path = SCRATCH / name
    path.write_text("".join(f">{name}\n{letters}\n" for name, letters in rows.items()))
    return path


def command(path, *more):
    """The alignment and the cost of a whole process."""
    out = SCRATCH / "out"
    flags = "--seed", 1, "--no-report", "--quiet", "--overwrite", "--out", out
    return out / "alignment.fa", process([*PILUS, "align", path, *more, *flags])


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


def rows_of(path):
    """A file's rows in upper case, with T for U and a gap for ?."""
    names, rows, _ = read_sequences(path)
    letters = str.maketrans("U?.", "T--")
    return {name: row.upper().translate(letters) for name, row in zip(names, rows, strict=True)}


def beside(label, truth, name):
    """A row of Pilus and a peer, both from unaligned input."""
    path = written(f"{label.replace(' ', '_')}.fa", unaligned(truth))
    (out, run), (theirs, cpu) = command(path), aligned_by(name, path)
    sp = [f"{score(found, truth).sp:.5f}" for found in (out, theirs)]
    row(label, sp[0], run.cpu, run.megabytes, sp[1], cpu)


def genes():
    header("genes", "SP", "CPU s", "MB", "MAFFT's SP", "CPU s")
    beside("16S", rows_of(DATA / "align" / "long" / "ssu73.ref.fa.gz"), "mafft")
    for name in "ds1_27.fasta", "example17.phy", "rana64.nex", "raxml150.phy", "zilla500.phy":
        beside(name, rows_of(DATA / "phylo" / name), "mafft")


def genomes():
    """MAFFT adds all genomes to the first, which is its advice for close viral genomes."""
    header("genomes", "program", "SP", "CPU s", "MB")
    real = rows_of(DATA / "align" / "long" / "sarscov2_200.in.fa.xz")
    for label, rows in ("real", real), ("simulated", simulate(100, 30_000, 21, False, 0.001)):
        (name, first), *rest = unaligned(rows).items()
        old, new = written(f"{label}1.fa", {name: first}), written(f"{label}2.fa", dict(rest))
        for way, given in {
            "Pilus": [written(f"{label}.fa", unaligned(rows))],
            "Pilus --add": [old, "--add", new],
        }.items():
            out, run = command(*given)
            sp = f"{score(out, rows).sp:.5f}" if rows is not real else ""
            row(label, way, sp, run.cpu, run.megabytes)
        out, cpu = aligned_by("reference", new, old)
        row(label, "MAFFT", f"{score(out, rows).sp:.5f}" if rows is not real else "", cpu, "")
        if rows is real:
            row(label, "MAFFT --keeplength", "", aligned_by("keeplength", new, old)[1], "")


def many():
    header("10,000 x 300", "SP", "CPU s", "MB", "FAMSA's SP", "CPU s")
    for branch in 0.05, 0.12:
        beside(f"branch {branch}", simulate(10_000, 300, 22, branch=branch), "famsa")


def balifam():
    """Within a running process. Only the few rows that have a reference are scored."""
    import pyfamsa

    def famsa(rows):
        given = [pyfamsa.Sequence(name.encode(), row.encode()) for name, row in rows.items()]
        return pyfamsa.Aligner(threads=1).align(given)

    header("family", "mean length", "SP", "TC", "CPU s", "FAMSA's SP", "TC", "CPU s")
    for size in 1000, 10_000:
        folder, table = DATA / "align" / f"balifam{size}", []
        names = [f"{name}.{size}" for name in LARGE_FAMILIES]
        for name in sorted(os.listdir(folder / "in"))[::2] if size == 1000 else names:
            rows, truth = (
                dict(zip(*read_sequences(folder / part / name)[:2], strict=True))
                for part in ("in", "ref")
            )
            (ours, cpu), (theirs, their_cpu) = timed(refine, rows, seed=1), timed(famsa, rows)
            theirs = {x.id.decode(): x.sequence.decode() for x in theirs}
            a, b = (score({k: x[k] for k in truth}, truth)[:2] for x in (ours.best, theirs))
            table.append([*a, cpu, *b, their_cpu])
            row(name, round(ours.family.lengths.mean()), *table[-1])
        row(f"mean of {len(table)}", "", *np.mean(table, axis=0))


def scale():
    header("sequences x residues", "CPU s", "MB")
    shapes = [(count, 300, True) for count in (1000, 10_000, 100_000)]
    for count, length, protein in shapes + [(30, n, False) for n in (3000, 30_000, 300_000)]:
        run = command(written("scale.fa", drifted(count, length, protein)))[1]
        row(f"{count:,} x {length:,}", run.cpu, run.megabytes)


def population():
    header("families", "search", "SP, seeds 1 to 5", "CPU s")
    ways = {"default": {}, "population of 4": {"population": 4, "patience": 8}}
    for kind, (name, way) in itertools.product(("protein", "rna", "large"), ways.items()):
        runs = [
            (path, *timed(refine, path, seed=seed, **way))
            for path in families(kind)
            for seed in range(1, 6)
        ]
        sp = np.mean([score(result.best, reference(path)).sp for path, result, _ in runs])
        row(kind, name, sp, sum(cpu for *_, cpu in runs) / 5)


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
    alone = many, balifam, scale, population, transfer, fit
    parts = {part.__name__: part for part in (accuracy, speed, simulated, genes, genomes, *alone)}
    part = parts[sys.argv[1]] if sys.argv[1:] else headline
    if part in alone or all(map(peer, ("mafft", "muscle"))):
        warm_up()
        part()
