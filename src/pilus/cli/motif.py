"""`pilus motif`, with `scan`, `enrich` and `classify`."""

from __future__ import annotations

import sys
from typing import Any

from cyclopts import App

import pilus
from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import paths_in, search, session
from pilus.formats.csv_out import table_text, write_table
from pilus.motif.options import (
    EnrichOptions,
    FeatureOptions,
    MotifOptions,
    ScanOptions,
    ValidationOptions,
)

app = App(name="motif")


@app.default
@with_flags(MotifOptions)
def motif(*, limits: Limits = LIMITS, common: Common = COMMON, **given: Any) -> int:
    """Discover the motifs that are enriched in DNA or RNA sequences."""
    return search(common, limits, pilus.motif.discover, **given)


@app.command
@with_flags(ScanOptions)
def scan(*, bed: bool = False, **given: Any) -> int:
    """Print the sites of given motifs in new sequences, as a tab-separated table.

    Parameters
    ----------
    bed
        Print BED in place of the table.
    """
    from pilus.cores import default_cores
    from pilus.engine.workers.threads import on_threads
    from pilus.motif.matrices.sites import COLUMNS, SiteWriter, in_parts
    from pilus.motif.scanning import scanner_of

    scanner = scanner_of(options := ScanOptions(**given))
    for line in scanner.statement(), *scanner.records.notes, *scanner.warnings():
        print(f"pilus: {line}", file=sys.stderr)
    writer = SiteWriter(scanner.records)
    sys.stdout.write("" if bed else table_text(COLUMNS, [], "\t"))
    with on_threads(default_cores() if options.workers is None else options.workers):
        for sites in scanner.sites():
            sys.stdout.writelines(map(writer.bed if bed else writer.table, in_parts(sites)))
    return 0


@app.command
@with_flags(EnrichOptions)
def enrich(*, common: Common = COMMON, **given: Any) -> int:
    """Tell which known motifs are enriched in DNA or RNA sequences."""
    with session(common, LIMITS, paths_in(given), pilus.motif.Enrichment.files) as run:
        found = pilus.motif.enrich(**given, workers=run.workers)
        found.inputs = run.inputs
        run.finish(found.lines(), found.record, found.save)
    return 0


@app.command
@with_flags(ValidationOptions)
@with_flags(FeatureOptions)
def classify(*, common: Common = COMMON, **given: Any) -> int:
    """Cross-validate an SVM on motifs, which each fold finds in its own training sequences."""
    with session(common, LIMITS, paths_in(given), ["runs.csv"]) as run:
        seed = run.common.seed or 0
        own = {name: given.pop(name, usual) for name, usual in vars(FeatureOptions()).items()}
        # Processes for the folds take seconds to start, so unasked, threads share each search.
        folds, threads = (1, run.workers) if run.common.workers is None else (run.workers, 1)
        finder = pilus.motif.MotifFeatures(**own, random_state=seed, n_jobs=threads)
        found = pilus.motif.cross_validate(features=finder, seed=seed, workers=folds, **given)
        aucs = found["auc"]
        record = {"tool": "classify", "auc": aucs.mean(), "folds": aucs.tolist(), "seed": seed}
        lines = [f"fold {row.fold}: AUC {row.auc:.3f}" for row in found.itertuples()]
        run.finish_plainly(
            [*lines, f"mean AUC {aucs.mean():.3f} (s.d. {aucs.std():.3f})"],
            record | {"settings": {k: v for k, v in finder.get_params().items() if k != "n_jobs"}},
            lambda folder: write_table(folder / "runs.csv", list(found), found.itertuples(False)),
        )
    return 0
