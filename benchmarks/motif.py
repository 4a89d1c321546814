"""`pilus motif` beside STREME. Name a table, or none for the headline.

(none)     whole-process time and memory beside STREME, three motifs each, up to 6,406 sequences
usf1       the same on 21,390 sequences, on which STREME takes minutes
accuracy   held-out AUC beside STREME's, and the nearest known motifs
ten        ten planted JASPAR motifs in genomic windows, from 30% down to 2%, beside STREME
small      the classic promoter sets, and planted small sets
genomic    how often random genomic windows give a motif, with and without the genome
known      `enrich`: its time, and its p-values where nothing is planted; and `known`'s names
sites      `scan` beside MOODS, and why their counts differ
scale      time and memory on 10,000 to 100,000 generated sequences of 200 bases
null       how often random sequence gives a motif
dnase      cross-validated AUC of an SVM on motif features, beside the baselines
evolution  with and without evolution, at equal time
transfer   with and without gene transfer, at equal cost
"""

import re
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

from common import DATA, PILUS, header, peer, process, row, timed

import numpy as np

from pilus.formats.fasta import read_fasta
from pilus.formats.motifs import parse_matrices, read_matrices
from pilus.motif import discover, enrich, scan
from pilus.motif.data.inputs import Reader
from pilus.motif.examples import planted
from pilus.motif.matrices.similarity import correlation, nearest
from pilus.motif.matrices.weights import BIT, best_sites, log_odds, score_tails
from pilus.motif.search.strings import MASKS, MIXES

FOLDER = DATA / "motif"
JASPAR = FOLDER / "jaspar2024_vertebrates.meme.gz"
SHARES = 0.3, 0.2, 0.15, 0.1, 0.08, 0.06, 0.05, 0.04, 0.03, 0.02
CHIP = "klf1", "ctcf", "oct4", "rest", "usf1"


def sets(name):
    return [read_fasta(FOLDER / f"{name}{kind}.fa.gz").sequences for kind in ("", ".control")]


def written(folder, pair):
    paths = [Path(folder) / name for name in ("test.fa", "control.fa")][: len(pair)]
    for path, sequences in zip(paths, pair, strict=True):
        path.write_text("".join(f">s{i}\n{text}\n" for i, text in enumerate(sequences)))
    return paths


def run_pilus(folder, test, control, seed=1, motifs=3):
    command = [*PILUS, "motif", test, "--control", control, "--motifs", motifs, "--seed", seed]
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
        names = (f"{x.known} (r {x.correlation:.2f}, {x.width} wide)" for x in found if x.known)
        row(name, np.mean(ours), min(ours), theirs, ", ".join(names))


@cache
def genome():
    return read_fasta(FOLDER / "genome3mb.fa.xz").sequences[0]


def starts(rng, count, length):
    return length * rng.permutation(len(genome()) // length)[:count]


def windows(rng, count, length):
    return [genome()[at : at + length].upper() for at in starts(rng, count, length)]


def plant(rng, texts, probabilities, share):
    for k in rng.permutation(len(texts))[: round(share * len(texts))]:
        codes = (rng.random((len(probabilities), 1)) > probabilities.cumsum(1)[:, :3]).sum(1)
        site = "".join("ACGT"[x] for x in (codes if rng.random() < 0.5 else 3 - codes[::-1]))
        at = rng.integers(len(texts[k]) - len(site) + 1)
        texts[k] = texts[k][:at] + site + texts[k][at + len(site) :]


def unlike_matrices(rng, count, least_bits):
    library, chosen = read_matrices(JASPAR), []
    for shares in (library[k].probabilities for k in rng.permutation(len(library))):
        bits = (2 + (shares * np.log2(shares + 1e-9)).sum(1)).sum()
        suits = len(chosen) < count and bits >= least_bits and len(shares) <= 24
        if suits and all(correlation(shares, other) < 0.6 for other in chosen):
            chosen.append(shares)
    return chosen


def recovered(truths, text):
    """The planted motifs that a MEME text has at r >= 0.75; and its false or redundant ones."""
    found = [matrix.probabilities for matrix in parse_matrices(text, "motifs")]
    table = np.array([[correlation(x, truth) for truth in truths] for x in found])
    right = len({scores.argmax() for scores in table if scores.max() >= 0.75})
    return right, len(found) - right


def ten(seeds=range(101, 111), with_streme=3):
    """Seeds below 100 guided the method's constants."""
    streme = peer("streme")
    header("seed", "found", "false", "CPU s", "STREME found", "false", "CPU s")
    for seed in seeds:
        rng = np.random.default_rng(seed)
        truths, texts = unlike_matrices(rng, 10, 12), windows(rng, 4000, 100)
        pair = texts[:2000], texts[2000:]
        for truth, share in zip(truths, SHARES, strict=True):
            plant(rng, pair[0], truth, share)
        with tempfile.TemporaryDirectory() as folder:
            paths = written(folder, pair)
            ours = run_pilus(folder, *paths, motifs=100)
            cells = [*recovered(truths, Path(folder, "out/motifs.meme").read_text()), ours.cpu]
            if streme and seed in seeds[:with_streme]:
                theirs = run_streme(streme, *paths, 10)
                cells += [*recovered(truths, theirs.output), theirs.cpu]
        row(seed, *cells)


def small(runs=10):
    """A small set's answer does not depend on the seed, so each planted set is a new one."""
    header("set", "motifs", "CPU s")
    for name in "crp", "met", "ino", "pho":
        with tempfile.TemporaryDirectory() as folder:
            line = FOLDER / "small" / f"{name}.fa", "--out", Path(folder, "out"), "--no-report"
            ours = process([*PILUS, "motif", *line])
        row(name, " ".join(re.findall(r"^motif_\d+  (\w+)", ours.output, re.MULTILINE)), ours.cpu)
    header("sequences", "bases", "least bits", f"of {runs} at r >= 0.8", "most CPU s")
    for count, length, bits in (5, 100, 22), (18, 105, 14), (20, 1000, 18), (50, 500, 14):
        found, seconds = 0, []
        for seed in range(runs):
            rng = np.random.default_rng([count, seed])
            (truth,), texts = unlike_matrices(rng, 1, bits), windows(rng, count, length)
            plant(rng, texts, truth, 1.0)
            result, spent = timed(discover, texts, seed=seed)
            found += any(correlation(truth, x.probabilities) >= 0.8 for x in result.motifs[:1])
            seconds.append(spent)
        row(count, length, bits, found, max(seconds))


def intervals(folder, rng, count, length):
    """A BED file of random windows, and the genome."""
    bed, fasta = Path(folder, "windows.bed"), Path(folder, "genome.fa")
    bed.write_text("".join(f"chr1\t{x}\t{x + length}\n" for x in starts(rng, count, length)))
    fasta.write_text(f">chr1\n{genome()}\n")
    return bed, fasta


def genomic(runs=100, with_genome=20, shapes=((3000, 200), (200, 100), (50, 1000), (18, 105))):
    header("windows", "bases", "runs that report a motif: sequences alone", "with the genome")
    for count, length in shapes:
        alone = drawn = 0
        seeds = range(3000, 3000 + (runs if count > 1000 else runs // 2))
        for seed in seeds:
            rng = np.random.default_rng(seed)
            alone += bool(discover(windows(rng, count, length), seed=seed).motifs)
            if seed in seeds[:with_genome]:
                with tempfile.TemporaryDirectory() as folder:
                    bed, fasta = intervals(folder, rng, count, length)
                    drawn += bool(discover(bed, genome=fasta, seed=seed).motifs)
        row(count, length, f"{alone} of {len(seeds)}", f"{drawn} of {len(seeds[:with_genome])}")


def known(runs=10):
    pair = planted(20_000, 200, {"RTGASTCAY": 0.1}, gc=0.42), planted(20_000, 200, gc=0.42, seed=1)
    header("879 matrices on 20,000 x 200, against", "CPU s", "MB")
    with tempfile.TemporaryDirectory() as folder:
        test, control = written(folder, pair)
        for name, more in ("a control", ["--control", control]), ("shuffles", []):
            line = JASPAR, test, *more, "--out", Path(folder, name), "--no-report"
            ours = process([*PILUS, "motif", "enrich", *line])
            row(name, ours.cpu, ours.megabytes)
        levels, p_values = (0.001, 0.01, 0.05, 0.5), {}
        header(
            "3,000 windows, against", *(f"p < {x}" for x in levels), f"of {runs} with a q <= .05"
        )
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            texts, (bed, fasta) = windows(rng, 6000, 200), intervals(folder, rng, 3000, 200)
            for name, found in (
                ("other windows", enrich(JASPAR, texts[:3000], texts[3000:])),
                ("the genome", enrich(JASPAR, bed, genome=fasta)),
                ("shuffles", enrich(JASPAR, texts[:3000])),
            ):
                p_values.setdefault(name, []).append(found.table[["p_value", "q_value"]])
    for name, tables in p_values.items():
        ps, qs = np.array(tables).T
        row(name, *((ps < x).mean() for x in levels), (qs <= 0.05).any(axis=0).sum())
    library, rng = read_matrices(JASPAR), np.random.default_rng(0)
    some = [library[k].probabilities for k in rng.permutation(len(library))[:100]]
    sampled = [rng.multinomial(50, x / x.sum(1, keepdims=True)) / 50 for x in some]
    scrambled = [rng.permuted(x, axis=1) for x in sampled]
    header("100 JASPAR matrices", "that `known` names")
    for name, queries in ("50 sites of each", sampled), ("with their bases scrambled", scrambled):
        row(name, sum(nearest(x, library, True) is not None for x in queries))


def sites(p_value=1e-4):
    """MOODS is given the same motifs, an even background and its own usual pseudocount."""
    from MOODS import scan as scanning
    from MOODS import tools

    library, text, even = read_matrices(JASPAR), genome().upper(), [0.25] * 4

    def scanner_of(matrices, thresholds=None):
        thresholds = thresholds or [tools.threshold_from_p(x, even, p_value) for x in matrices]
        scanner = scanning.Scanner(7)
        scanner.set_motifs(
            [*matrices, *map(tools.reverse_complement, matrices)], even, thresholds * 2
        )
        return scanner

    def places(hits, motifs):
        return sum(len({x.pos for x in hits[k] + hits[k + len(library)]}) for k in motifs)

    warnings.simplefilter("ignore")
    scan(JASPAR, [text[:1000]])
    found, seconds = timed(scan, JASPAR, [text], p_value=p_value, background="uniform")
    counts = [x.probabilities * x.sites for x in library]
    scanner, preparing = timed(
        scanner_of, [tools.log_odds(x.T.tolist(), even, 0.01) for x in counts]
    )
    hits, scanning_seconds = timed(scanner.scan, text)
    header("879 matrices on 3 Mb", "sites", "CPU s")
    row("Pilus, from the file to a DataFrame", len(found), seconds)
    row("MOODS, with its thresholds and tables", sum(map(len, hits)), preparing + scanning_seconds)
    row("MOODS, its scan alone", "", scanning_seconds)
    row("MOODS, a window on both strands counted once", places(hits, range(len(library))), "")
    weights = [log_odds(x, np.array(even)) for x in counts]
    tails = [score_tails(x, np.array(even)) for x in weights]
    able = [k for k, (_, tail) in enumerate(tails) if tail[-1] <= p_value]
    row("less the motifs too short for the p-value", places(hits, able), "")
    cuts = [(least + np.count_nonzero(tail > p_value) - 0.5) / BIT for least, tail in tails]
    hits = scanner_of([(x.T / BIT).tolist() for x in weights], cuts).scan(text)
    row("with Pilus's weights and thresholds", places(hits, able), "")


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
    contest({"with transfer": {"transfer": True}, "without": {"dishes": 2}, "one dish": {}}, 100)


TABLES = {
    table.__name__: table
    for table in (
        accuracy,
        ten,
        small,
        genomic,
        known,
        sites,
        scale,
        null,
        dnase,
        evolution,
        transfer,
    )
}
TABLES["usf1"] = lambda: speed([("usf1", None)])

if __name__ == "__main__":
    for table in [TABLES[name] for name in sys.argv[1:]] or [speed]:
        table()
