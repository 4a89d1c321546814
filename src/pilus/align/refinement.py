"""`pilus.align.refine`."""

from __future__ import annotations

import dataclasses

import numpy as np

from pilus.align.data.family import load
from pilus.align.options import AlignOptions
from pilus.align.plan import REVISIONS, Stages
from pilus.align.result import AlignResult
from pilus.api.run import run_plan, settings_of
from pilus.engine.runner import Timing
from pilus.engine.stops import Stops
from pilus.errors import check_option
from pilus.formats.alignments import SUFFIXES, check_writable
from pilus.numerics.jit import clock
from pilus.options import front_door

PATIENCE = 8
SLIDES_GENERATIONS = 200


@front_door(AlignOptions)
def refine(options: AlignOptions) -> AlignResult:
    """Improve an alignment, combine several, or align unaligned sequences."""
    check_option("format", options.format, SUFFIXES)
    family = load(options.data, options.alphabet, options.codon)
    began = clock()
    for kind in "fasta", options.format:
        check_writable(family.rows.names, kind)
    plan = Stages(family, options)
    if options.method == "memetic" and options.patience is options.max_generations is None:
        options = dataclasses.replace(options, patience=PATIENCE)
    settings = settings_of(
        options, REVISIONS[options.method], objective=options.scored_by, alphabet=family.alphabet,
        population=plan.size, residues=family.codes, offsets=family.offsets,
        alignments=family.given, **({} if options.scored_by == "consistency" else plan.costs),
    )  # fmt: skip
    usual = Stops(max_generations=SLIDES_GENERATIONS)
    result = run_plan(plan, settings, options, usual, Timing(began))
    evidence, space = plan.evidence, plan.columns
    columns = plan.quick() if result.best is None else space.encode([result.best])[0][0]
    objective = plan.objective or plan.quick_objective
    confidence = evidence.confidence(family, columns) if evidence else np.zeros(columns.max() + 1)
    return AlignResult.of(
        result,
        best=space.decode((columns[None],), 0),
        fitness=float(objective.column_scores(columns).sum()),
        family=family,
        columns=columns,
        confidence=np.repeat(confidence, 3 if family.codon else 1),
        input_scores=[float(objective.column_scores(given).sum()) for given in family.given],
        format=options.format,
        compared=evidence is not None,
    )
