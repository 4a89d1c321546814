"""`pilus motif`, with `scan` and `classify`."""

from __future__ import annotations

import sys
from pathlib import Path

from cyclopts import App

from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import search, session
from pilus.formats.csv_out import table_text, write_table

app = App(name="motif")


@app.default
def motif(
    test: Path,
    /,
    *,
    control: Path | None = None,
    motifs: int | None = None,
    method: str = "significance",
    alpha: float = 0.05,
    max_width: int = 30,
    strands: str | None = None,
    known: Path | None = None,
    genome: Path | None = None,
    peak_width: int | None = None,
    mask_lowercase: bool = False,
    population: int | None = None,
    dishes: int = 2,
    generations: int | None = None,
    candidates: int | None = None,
    transfer: bool = False,
    limits: Limits = LIMITS,
    common: Common = COMMON,
) -> int:
    """Discover the motifs that are enriched in DNA or RNA sequences.

    Parameters
    ----------
    test
        FASTA; or BED or narrowPeak, with --genome.
    control
        Sequences to compare with. By default, shuffles of the test set.
    motifs
        The most to look for: 5, or for the tutorial's method 1.
    method
        significance (tested on held-out sequences), contrast (untested) or tutorial.
    alpha
        The greatest chance of reporting any motif where there is none.
    max_width
        The widest motif.
    strands
        both or one. By default both, but one for RNA and for the tutorial's method.
    known
        A MEME or JASPAR file, in which each motif's nearest is named.
    genome
        The FASTA file that intervals are cut from.
    peak_width
        Use this many bases around each summit, or around the middle where there is none.
    mask_lowercase
        Treat lower-case bases, such as repeats, as N.
    population
        The strings in each dish.
    dishes
        The number of dishes.
    generations
        The generations for each motif.
    candidates
        The strings that are refined into matrices for each motif.
    transfer
        Carry each dish's best string to the next dish.
    """
    from pilus.motif import discover

    return search(
        common,
        limits,
        [path for path in (test, control, known, genome) if path],
        lambda options: discover(
            test, control, motifs=motifs, method=method, alpha=alpha, max_width=max_width,
            strands=strands, known=known, genome=genome, peak_width=peak_width,
            mask_lowercase=mask_lowercase, population=population, dishes=dishes,
            generations=generations, candidates=candidates, transfer=transfer, **options,
        ),
    )  # fmt: skip


@app.command
def scan(
    motifs: Path,
    sequences: Path,
    /,
    *,
    p_value: float = 1e-4,
    background: str = "sequences",
    strands: str | None = None,
    genome: Path | None = None,
    mask_lowercase: bool = False,
    bed: bool = False,
) -> int:
    """Print the sites of given motifs in new sequences, as a tab-separated table.

    Parameters
    ----------
    motifs
        A MEME or JASPAR file.
    sequences
        FASTA; or BED or narrowPeak, with --genome.
    p_value
        The greatest chance that a window of background scores as much as a site.
    background
        sequences (their own composition), uniform, or shares such as 0.3,0.2,0.2,0.3.
    strands
        both or one. By default both, but one for RNA.
    genome
        The FASTA file that intervals are cut from.
    mask_lowercase
        Treat lower-case bases, such as repeats, as N.
    bed
        Print BED in place of the table.
    """
    from itertools import islice

    from pilus.motif.inputs import Reader
    from pilus.motif.scanning import Scanner
    from pilus.motif.sites import Site

    records = Reader(genome, None, mask_lowercase)(sequences)
    scanner = Scanner.of(motifs, records, p_value, background, strands)
    for line in scanner.statement(), *scanner.warnings():
        print(f"pilus: {line}", file=sys.stderr)
    sites = scanner.sites()
    if bed:
        sys.stdout.writelines(map(Site.bed_line, sites))
        return 0
    sys.stdout.write(table_text(Site._fields, [], "\t"))
    while some := list(islice(sites, 10_000)):
        sys.stdout.write(table_text(Site._fields, some, "\t").partition("\n")[2])
    return 0


@app.command
def classify(
    test: Path,
    /,
    *,
    control: Path,
    motifs: int = 15,
    method: str = "contrast",
    features: str = "occupancy",
    no_composition: bool = False,
    folds: int = 5,
    genome: Path | None = None,
    mask_lowercase: bool = False,
    common: Common = COMMON,
) -> int:
    """Cross-validate an SVM on motifs, which each fold finds in its own training sequences.

    Parameters
    ----------
    test
        The sequences of one class: FASTA; or BED or narrowPeak, with --genome.
    control
        Those of the other.
    motifs
        How many to find in each fold.
    method
        contrast, significance or tutorial.
    features
        presence, score or occupancy.
    no_composition
        Leave out the dinucleotide shares, and use the motifs alone.
    folds
        The number of folds.
    genome
        The FASTA file that intervals are cut from.
    mask_lowercase
        Treat lower-case bases, such as repeats, as N.
    """
    from pilus.api.result import write_summary
    from pilus.motif.features import MotifFeatures
    from pilus.motif.validation import cross_validate

    with session(common, LIMITS, [path for path in (test, control, genome) if path]) as run:
        seed = run.common.seed or 0
        finder = MotifFeatures(
            motifs,
            method=method,
            features=features,
            composition=not no_composition,
            random_state=seed,
        )
        found = cross_validate(
            test, control, finder, folds=folds, seed=seed, workers=run.common.workers,
            genome=genome, mask_lowercase=mask_lowercase,
        )  # fmt: skip
        aucs = found["auc"]
        record = {"tool": "classify", "auc": aucs.mean(), "folds": aucs.tolist(), "seed": seed}
        record |= {"settings": finder.get_params(), "inputs": run.inputs}
        write_table(run.folder / "runs.csv", list(found), found.itertuples(index=False))
        write_summary(run.folder, record, None)
        lines = [f"fold {row.fold}: AUC {row.auc:.3f}" for row in found.itertuples()]
        run.show([*lines, f"mean AUC {aucs.mean():.3f} (s.d. {aucs.std():.3f})"], record)
    return 0
