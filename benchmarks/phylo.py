"""`pilus phylo` beside IQ-TREE and GARLI, on one core, with every tree judged by `iqtree2 -te`.

python benchmarks/phylo.py                  the three small DNA sets beside IQ-TREE
python benchmarks/phylo.py sets FILE...     any sets; --seeds N, and --peer-seeds N of IQ-TREE's
python benchmarks/phylo.py fast FILE...     --fast beside IQ-TREE's
python benchmarks/phylo.py models FILE...   the choice of model beside ModelFinder's
python benchmarks/phylo.py ufboot FILE...   the ultrafast bootstrap beside IQ-TREE's
python benchmarks/phylo.py truth            how many splits with UFBoot of 95 are true
python benchmarks/phylo.py outbreak         2,000 simulated genomes of 30 kb
python benchmarks/phylo.py garli FILE...    the time to GARLI's score, with GARLI held to --cap s
python benchmarks/phylo.py transfer         with and without clade transfer, at equal time
python benchmarks/phylo.py scale            simulated sets of growing size
python benchmarks/phylo.py start            start-up, the report and the first compilation

`--partitions FILE` goes to both programs in sets, fast and models.
"""

import argparse
import json
import math
import os
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean, median

from common import DATA, PILUS, header, peer, process, row, timed

from pilus.formats.alignments import read_alignment
from pilus.formats.newick import parse_newick
from pilus.phylo import infer
from pilus.phylo.examples import outbreak as simulated_outbreak
from pilus.phylo.examples import simulate, write_alignment

SMALL = ["example17.phy", "ds1_27.fasta", "rana64.nex"]
GARLI_SETTINGS = {
    "general": """datafname=in.fa constraintfile=none streefname=stepwise attachmentspertaxon=50
        ofprefix=garli randseed=1 availablememory=512 logevery=10 saveevery=100 refinestart=1
        outputeachbettertopology=0 outputcurrentbesttopology=1 enforcetermconditions=1
        genthreshfortopoterm=20000 scorethreshforterm=0.05 significanttopochange=0.01
        outputphyliptree=1 outputmostlyuselessfiles=0 writecheckpoints=0 restart=0 searchreps=1
        collapsebranches=0 datatype=nucleotide ratematrix=6rate statefrequencies=empirical
        ratehetmodel=gamma numratecats=4 invariantsites=none""",
    "master": """nindivs=4 holdover=1 selectionintensity=0.5 holdoverpenalty=0 stopgen=5000000
        stoptime=5000000 startoptprec=0.5 minoptprec=0.01 numberofprecreductions=10
        treerejectionthreshold=50.0 topoweight=1.0 modweight=0.05 brlenweight=0.2 randnniweight=0.1
        randsprweight=0.3 limsprweight=0.6 intervallength=100 intervalstostore=5 limsprrange=6
        meanbrlenmuts=5 gammashapebrlen=1000 gammashapemodel=1000 uniqueswapbias=0.1
        distanceswapbias=1.0 bootstrapreps=0 resampleproportion=1.0 inferinternalstateprobs=0""",
}


def prepare(name, folder):
    """Write in.fa, which every program reads, and give the model for it."""
    rows = read_alignment(name if Path(name).exists() else DATA / "phylo" / name)
    protein = "E" in rows.sequences[0].upper()
    table = str.maketrans("?" if protein else "?U", "-" if protein else "-T")
    cleaned = {f"t{i}": text.upper().translate(table) for i, text in enumerate(rows.sequences)}
    write_alignment(folder / "in.fa", cleaned)
    return "LG+G4" if protein else "GTR+F+G4"


def iqtree(folder, model, seed, *more):
    command = [
        "iqtree2",
        "-s",
        "in.fa",
        "-m",
        model,
        "-T",
        1,
        "-seed",
        seed,
        "-redo",
        "--prefix",
        "in.fa",
        *more,
    ]
    return process(command, cwd=folder)


def judge(folder, model, tree, *more):
    output = iqtree(folder, model, 1, "-te", tree, "-keep-ident", "--prefix", "judge", *more).output
    return float(re.search(r"BEST SCORE FOUND : (\S+)", output)[1])


def pilus(folder, model, seed, *more, **keywords):
    command = [*PILUS, "phylo", "in.fa", "--model", model, "--seed", seed, "--out", "run"]
    return process([*command, "--overwrite", "--quiet", "--json", *more], cwd=folder, **keywords)


def sets(folder, arguments):
    if not peer("iqtree2"):
        return
    header("set", "program", "seeds", "judged lnL", "worst", "CPU s", "MiB")
    for name in arguments.files or SMALL:
        model = prepare(name, folder)
        divided = ["-p", arguments.partitions] if arguments.partitions else []
        own = ["--no-report", *(["--partitions", arguments.partitions] if divided else [])]
        ours = [
            (pilus(folder, model, seed, *own), judge(folder, model, "run/best.nwk", *divided))
            for seed in range(1, arguments.seeds + 1)
        ]
        theirs = [
            (
                iqtree(folder, model, seed, *divided),
                judge(folder, model, "in.fa.treefile", *divided),
            )
            for seed in range(1, arguments.peer_seeds + 1)
        ]
        for program, found in ("Pilus", ours), ("IQ-TREE", theirs):
            if found:
                runs, scores = zip(*found, strict=True)
                row(
                    name, program, len(runs), f"{median(scores):.2f}", f"{min(scores):.2f}",
                    median(run.cpu for run in runs), round(median(run.megabytes for run in runs)),
                )  # fmt: skip


def beside(folder, arguments, model, peer_options, **options):
    """Pilus's results and median CPU time beyond start-up, and IQ-TREE's run with its report."""
    run = partial(infer, folder / "in.fa", partitions=arguments.partitions, alrt=False, **options)
    run(model=model, seed=0, max_evaluations=3)
    found = [timed(run, model=model, seed=seed + 1) for seed in range(arguments.seeds)]
    divided = ["-p", arguments.partitions] if arguments.partitions else []
    theirs = iqtree(folder, "MF" if model == "auto" else model, 1, *peer_options, *divided)
    report = (folder / "in.fa.iqtree").read_text()
    return [result for result, _ in found], median(cpu for _, cpu in found), theirs, report


def fast(folder, arguments):
    header("set", "median lnL above IQ-TREE's", "worst", "CPU s", "IQ-TREE's")
    for name in arguments.files or SMALL if peer("iqtree2") else ():
        model = prepare(name, folder)
        ours, cpu, theirs, _ = beside(folder, arguments, model, ["--fast"], fast=True)
        options = {"model": model, "partitions": arguments.partitions, "score": True, "alrt": False}
        score = infer(folder / "in.fa", tree=folder / "in.fa.treefile", **options).fitness
        leads = [result.fitness - score for result in ours]
        row(name, f"{median(leads):.2f}", f"{min(leads):.2f}", cpu, theirs.cpu)


def models(folder, arguments):
    """Our time includes the climb of --fast. Both models are then fitted on our tree."""
    header("set", "model", "ModelFinder's", "BIC less its", "CPU s", "its")
    for name in arguments.files or SMALL if peer("iqtree2") else ():
        prepare(name, folder)
        (ours, *_), cpu, theirs, report = beside(folder, arguments, "auto", [], fast=True)
        model = re.search(r"according to BIC: (\S+)", report)[1]
        given = (
            {"partitions": folder / "in.fa.best_scheme.nex"}
            if ours.partitions
            else {"model": model}
        )
        other = infer(folder / "in.fa", tree=ours.newick, score=True, alrt=False, **given)
        row(name, ours.model[:30], model[:30], f"{ours.bic - other.bic:.1f}", cpu, theirs.cpu)


def supports(newick):
    """Each split that has a label, with that number."""
    tree = parse_newick(newick)[0]
    tips = [set() if below else {tree.labels[n]} for n, below in enumerate(tree.children())]
    for node in reversed(range(1, len(tips))):
        tips[tree.parents[node]] |= tips[node]
    return {
        frozenset(tips[0] - own if min(tips[0]) in own else own): float(label or "nan")
        for own, label in zip(tips, tree.labels, strict=True)
        if 1 < len(own) < len(tips[0]) - 1
    }


def ufboot(folder, arguments):
    header("set", "mean support less IQ-TREE's", "mean distance", "CPU s", "IQ-TREE's")
    for name in arguments.files or SMALL if peer("iqtree2") else ():
        model = prepare(name, folder)
        ours, cpu, theirs, _ = beside(folder, arguments, model, ["-B", 1000], ufboot=1000)
        other = supports((folder / "in.fa.treefile").read_text())
        gaps = [
            x - other.get(split, math.nan)
            for result in ours
            for split, x in supports(result.newick).items()
        ]
        gaps = [gap for gap in gaps if not math.isnan(gap)]
        row(name, mean(gaps), mean(map(abs, gaps)), cpu, theirs.cpu)


def truth(folder, arguments):
    header("taxa", "sites", "splits with UFBoot of 95 or more", "true")
    for taxa, sites in (20, 200), (60, 400), (150, 300):
        found = []
        for seed in range(100, 100 + arguments.seeds):
            rows, true = simulate(taxa, sites, seed, length=0.03)
            ours = infer(rows, model="HKY+G4", ufboot=1000, alrt=False, seed=1).newick
            known = supports(true)
            found += [split in known for split, x in supports(ours).items() if x >= 95]
        row(taxa, sites, len(found), sum(found))


def outbreak(folder, arguments):
    rows, true = simulated_outbreak(2000, 30_000, 11)
    write_alignment(folder / "in.fa", rows)
    run = pilus(folder, "auto", 1)
    found = json.loads(run.output)
    truth = infer(rows, model=found["model"], tree=true, score=True, alrt=False).fitness
    header("model", "lnL above the true tree's", "CPU s with the report", "MiB")
    row(found["model"], found["fitness"] - truth, run.cpu, round(run.megabytes))


def garli(folder, arguments):
    """GARLI's time is the CPU time at which its log first came within 0.1 of its last score."""
    if not (peer("garli") and peer("iqtree2")):
        return
    header("set", "GARLI's lnL", "its CPU s to that", "Pilus's CPU s to that", "of it, start-up")
    lines = [f"[{part}] {text}" for part, text in GARLI_SETTINGS.items()]
    (folder / "garli.conf").write_text(
        "\n".join(" ".join(lines).split()).replace("=", " = ") + "\n"
    )
    for name in arguments.files or ["rana64.nex"]:
        model = prepare(name, folder)
        course = _garli_course(folder, arguments.cap or 60)
        score = course[-1][1]
        needed = next(seconds for seconds, value in course if value >= score - 0.1)
        runs = [
            pilus(folder, model, seed, "--no-report", "--no-alrt", f"--target={score - 0.1}")
            for seed in range(1, arguments.seeds + 1)
        ]
        reached = [
            run.cpu if json.loads(run.output)["fitness"] >= score - 0.1 else math.inf
            for run in runs
        ]
        idle = pilus(folder, model, 1, "--no-report", "--no-alrt", "--max-evaluations", 1).cpu
        row(name, f"{score:.2f}", needed, median(reached), idle)


def _garli_course(folder, cap):
    """GARLI's (CPU seconds, log-likelihood) five times a second, until it ends or meets the cap."""
    import psutil

    log, course = folder / "garli.log00.log", []
    log.unlink(missing_ok=True)
    with psutil.Popen(
        ["garli", "-b", "garli.conf"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
    ) as child:
        while child.poll() is None and (seconds := sum(child.cpu_times()[:2])) < cap:
            if log.exists() and (found := re.findall(r"\n\d+\t(-[\d.]+)\t", log.read_text())):
                course.append((seconds, float(found[-1])))
            time.sleep(0.2)
        for running in child.children() + [child] * (child.poll() is None):
            running.kill()
    return course


def transfer(folder, arguments):
    from scipy.stats import mannwhitneyu

    model = prepare((arguments.files or ["raxml150.phy"])[0], folder)
    rows, seconds = read_alignment(folder / "in.fa"), arguments.cap or 2.5
    run = partial(infer, rows, model=model, alrt=False)
    run(max_generations=3)

    def evolved(seed, **options):
        """The best at the last generation that ended in time."""
        end, found = time.process_time() + seconds, []

        def note(status):
            if time.process_time() > end:
                return True
            found.append(status.fitness)

        run(seed=seed, stall=1000, callback=note, **options)
        return found[-1]

    def restarted(seed):
        """The best of the climbs from new parsimony trees that ended in time."""
        end, found = time.process_time() + seconds, []
        while time.process_time() < end:
            found.append(run(seed=1000 * seed + len(found), dishes=1, max_generations=1).fitness)
        return max(found[:-1])

    arms = {
        "default": evolved,
        "no transfer": partial(evolved, transfer=False),
        "repeated local search": restarted,
    }
    scores = {name: [arm(seed) for seed in range(20)] for name, arm in arms.items()}
    best = max(map(max, scores.values()))
    header(f"after {seconds:g} CPU s", "median lnL behind the best", "mean", "p against default")
    for name, found in scores.items():
        p = mannwhitneyu(scores["default"], found).pvalue
        row(name, best - median(found), best - mean(found), p)


def scale(folder, arguments):
    header("taxa", "sites", "lnL above the true tree's", "CPU s", "MiB")
    for taxa, sites in (40, 1000), (40, 10_000), (400, 1000):
        rows, true = simulate(taxa, sites, 11)
        write_alignment(folder / "in.fa", rows)
        run = pilus(folder, "GTR+F+G4", 1, "--no-report")
        truth = infer(rows, model="GTR+F+G4", tree=true, score=True, alrt=False).fitness
        row(taxa, sites, json.loads(run.output)["fitness"] - truth, run.cpu, round(run.megabytes))


def start(folder, arguments):
    write_alignment(folder / "in.fa", simulate(8, 100, 1)[0])
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    header("8 taxa, 100 sites", "CPU s", "MiB")
    for name, more in (
        ("first run", ["--no-report"]),
        ("later run", ["--no-report"]),
        ("with report", []),
    ):
        run = pilus(folder, "GTR+F+G4", 1, *more, env=fresh)
        row(name, run.cpu, round(run.megabytes))


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (sets, fast, models, ufboot, truth, outbreak, garli, transfer, scale, start)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", nargs="?", default="sets", choices=parts)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=1)
    parser.add_argument("--partitions", type=os.path.abspath)
    parser.add_argument("--cap", type=float)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[given.part](Path(scratch), given)
