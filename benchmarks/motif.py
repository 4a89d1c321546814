"""`pilus motif` beside STREME. Name a table, or none for the headline.

(none)     whole-process time and memory beside STREME, three motifs each, up to 6,406 sequences
usf1       the same on 21,390 sequences, on which STREME takes minutes
accuracy   held-out AUC beside STREME's, and the nearest known motifs
scale      time and memory on 10,000 to 100,000 generated sequences of 200 bases
null       how often random sequence gives a motif
dnase      cross-validated AUC of an SVM on motif features, beside the baselines
evolution  with and without evolution, at equal time
transfer   with and without gene transfer, at equal cost
"""

import sys
import tempfile
from pathlib import Path

from common import DATA, PILUS, header, peer, process, row, timed

import numpy as np

from pilus.formats.fasta import read_fasta
from pilus.formats.motifs import parse_matrices
from pilus.motif import discover
from pilus.motif.data.inputs import Reader
from pilus.motif.examples import planted
from pilus.motif.matrices.similarity import correlation
from pilus.motif.matrices.weights import best_sites
from pilus.motif.search.strings import MASKS, MIXES

FOLDER = DATA / "motif"
CHIP = "klf1", "ctcf", "oct4", "rest", "usf1"


def sets(name):
    return [read_fasta(FOLDER / f"{name}{kind}.fa.gz").sequences for kind in ("", ".control")]


def written(folder, pair):
    paths = [Path(folder) / name for name in ("test.fa", "control.fa")][: len(pair)]
    for path, sequences in zip(paths, pair, strict=True):
        path.write_text("".join(f">s{i}\n{text}\n" for i, text in enumerate(sequences)))
    return paths


def run_pilus(folder, test, control, seed=1):
    command = [*PILUS, "motif", test, "--control", control, "--motifs", 3, "--seed", seed]
    return process([*command, "--out", Path(folder) / "out", "--overwrite", "--no-report"])


def run_streme(streme, test, control, motifs=3):
    return process([streme, "--p", test, "--n", control, "--dna", "--text", "--nmotifs", motifs])


def speed(inputs=(("klf1", None), ("ctcf", None), ("oct4", None), ("rest", 3000), ("rest", None))):
    streme = peer("streme")
    header("set", "sequences", "Pilus CPU s", "STREME CPU s", "ratio", "Pilus MB", "STREME MB")
    for name, count in inputs:
        pair = [sequences[:count] for sequences in sets(name)]
        with tempfile.TemporaryDirectory() as folder:
            paths = written(folder, pair)
            ours = sorted(run_pilus(folder, *paths, seed) for seed in (1, 2, 3))[1]
            theirs = run_streme(streme, *paths) if streme else None
        cpu, megabytes = (theirs.cpu, theirs.megabytes) if theirs else (np.nan, np.nan)
        row(name, len(pair[0]), ours.cpu, cpu, cpu / ours.cpu, ours.megabytes, megabytes)


def auc(probabilities, test, control):
    """Of the best window on either strand, scored against an even background."""
    from sklearn.metrics import roc_auc_score

    weights = np.rint(1000 * np.log2((probabilities + 0.01) / 1.04 / 0.25)).astype(np.int64)
    bases = Reader()(test + control).bases
    scores = best_sites(bases, np.arange(len(bases)), weights, True).scores.clip(-(10**6))
    return roc_auc_score(np.arange(len(bases)) < len(test), scores)


def accuracy():
    """STREME is run on the small sets; for the two large ones its figure is that of peers.tsv."""
    streme, known = peer("streme"), FOLDER / "jaspar.meme"
    table = [line.split("\t") for line in (FOLDER / "peers.tsv").read_text().splitlines()]
    header("set", "Pilus AUC (5 seeds)", "least", "STREME AUC", "motifs of the whole set, seed 1")
    for name in CHIP:
        training = whole = sets(name)
        theirs = next(float(x[10]) for x in table if x[:2] == [name, "STREME"])
        if (FOLDER / f"{name}.test.fa.gz").exists():
            held = sets(f"{name}.test")
        else:
            training, held = ([sequences[first::2] for sequences in whole] for first in (0, 1))
            if streme:
                with tempfile.TemporaryDirectory() as folder:
                    text = run_streme(streme, *written(folder, training), 1).output
                theirs = auc(parse_matrices(text, "STREME")[0].probabilities, *held)
        tops = [discover(*training, motifs=3, seed=seed).motifs[0] for seed in range(1, 6)]
        ours = [auc(top.probabilities, *held) for top in tops]
        found = discover(*whole, motifs=3, seed=1, known=known).motifs
        names = (f"{x.known.split()[1]} (r {x.correlation:.2f}, {x.width} wide)" for x in found)
        row(name, np.mean(ours), min(ours), theirs, ", ".join(names))


def scale():
    header("sequences", "CPU s", "microseconds a sequence", "MB")
    for count in 10_000, 30_000, 100_000:
        shares = {"RTGASTCAY": 0.3, "CGGNNNNNNNNNNNCCG": 0.1, "TTGACCYTTGA": 0.01}
        # In parts, since a child process inherits this one's peak memory.
        pair = [
            [
                x
                for k in range(10)
                for x in planted(count // 10, 200, them, noise=0.1, seed=k + first)
            ]
            for them, first in ((shares, 0), ({}, 10))
        ]
        with tempfile.TemporaryDirectory() as folder:
            ours = run_pilus(folder, *written(folder, pair))
        row(count, ours.cpu, 1e6 * ours.cpu / count, ours.megabytes)


def null(runs=200):
    header("test", "control", f"runs of {runs} that report a motif")
    alike, richer = (300, 100, 0.49), (300, 100, 0.57)
    unlike = (200, 200, 0.57), (600, 80, 0.41)
    for test, control in (alike, None), (alike, alike), (richer, alike), unlike:
        reported = 0
        for seed in range(runs):
            pair = [
                shape and planted(*shape[:2], gc=shape[2], seed=2 * seed + k)
                for k, shape in enumerate((test, control))
            ]
            reported += bool(discover(*pair, motifs=3, seed=seed).motifs)
        shapes = (x and "{} x {}, GC {:.0%}".format(*x) for x in (test, control))
        row(*(shape or "shuffles" for shape in shapes), reported)


def dnase(seeds=2):
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.preprocessing import normalize
    from sklearn.svm import SVC

    from pilus.motif import MotifFeatures, cross_validate
    from pilus.motif.classifier.validation import motif_svm

    test, control = ([text.upper() for text in sequences] for sequences in sets("dnase"))
    sequences, labels = np.array(test + control, object), [1] * len(test) + [0] * len(control)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)

    def score(model, table):
        return cross_val_score(model, table, labels, cv=folds, scoring="roc_auc").mean()

    spectrum = np.zeros((len(sequences), 4**5))
    digits, mirror = str.maketrans("ACGT", "0123"), str.maketrans("ACGT", "3210")
    for counts, text in zip(spectrum, sequences, strict=True):
        for word in (text[i : i + 5] for i in range(len(text) - 4)):
            counts[int(min(word.translate(digits), word.translate(mirror)[::-1]), 4)] += 1
    header("features", "5-fold AUC")
    density = [[text.count("CG") / len(text) * 100] for text in sequences]
    row("CpG density", score(SVC(kernel="linear"), density))
    row("5-mer spectrum", score(SVC(kernel="linear"), normalize(spectrum)))
    for name, options in (
        ("motifs and composition", {"composition": True}),
        ("composition and one motif", {"composition": True, "motifs": 1}),
        ("motifs", {}),
        ("motifs, presence", {"features": "presence"}),
        (
            "5 tutorial strings, presence",
            {"features": "presence", "method": "tutorial", "motifs": 5},
        ),
    ):
        models = (motif_svm(MotifFeatures(**options, random_state=seed)) for seed in range(seeds))
        row(name, np.mean([score(model, sequences) for model in models]))
    row("`pilus motif classify`, less near copies", cross_validate(test, control)["auc"].mean())


def faint(seed):
    """A random degenerate motif that is hard to find, and sequences that hold it."""
    rng = np.random.default_rng(seed)
    text = "".join(rng.choice(list("ACGTRYSWKMRYSWKMNN"), 20))
    return MIXES[[MASKS[x] for x in text]], planted(400, 150, {text: 0.3}, noise=0.02, seed=seed)


def contest(arms, seeds):
    """Each arm's correlation of its top motif with the planted one; 0 where it reports none."""
    from scipy.stats import wilcoxon

    discover(faint(0)[1], seed=0)
    header("arm", f"found (r > 0.8) of {seeds}", "mean r", "CPU s a run", "p against the first")
    first = None
    for name, options in arms.items():
        found, seconds = [], 0.0
        for seed in range(2000, 2000 + seeds):
            truth, sequences = faint(seed)
            result, spent = timed(discover, sequences, motifs=1, seed=seed, **options)
            found.append(sum(correlation(truth, x.probabilities) for x in result.motifs))
            seconds += spent / seeds
        first = first or found
        p_value = "" if found == first else wilcoxon(first, found).pvalue
        row(name, sum(r > 0.8 for r in found), np.mean(found), seconds, p_value)


def evolution():
    arms = {"default": {}, "seeds and refinement": {"generations": 0}}
    contest(arms | {"the same, with more candidates": {"generations": 0, "candidates": 26}}, 100)


def transfer():
    contest({"with transfer": {"transfer": True}, "without": {"transfer": False}}, 100)


TABLES = {table.__name__: table for table in (accuracy, scale, null, dnase, evolution, transfer)}
TABLES["usf1"] = lambda: speed([("usf1", None)])

if __name__ == "__main__":
    for table in [TABLES[name] for name in sys.argv[1:]] or [speed]:
        table()
