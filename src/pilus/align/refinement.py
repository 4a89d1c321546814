"""`pilus.align.refine`."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from pilus.align.data.family import Family, load
from pilus.align.data.frames import Frame, as_codons, framed
from pilus.align.options import AlignOptions
from pilus.align.plan import REVISIONS, Stages
from pilus.align.profiles.adding import Adding
from pilus.align.profiles.homology import oriented, unrelated
from pilus.align.result import AlignResult
from pilus.api.given import given_of
from pilus.api.run import run_plan, settings_of
from pilus.engine.execution import worker_count
from pilus.engine.runner import Timing, checkpoint_file
from pilus.engine.stops import Stops
from pilus.engine.workers.threads import on_threads
from pilus.errors import check_option
from pilus.formats.alignments import SUFFIXES, check_writable
from pilus.numerics.jit import clock
from pilus.options import front_door

PATIENCE = 24
FINISHING_SECONDS = 1.2e-7, 7e-5
"""What finishing and writing an alignment takes, for each residue and for each row."""
SLIDES_GENERATIONS = 200
JOIN_BYTES = 700
"""What joining two profiles takes, for each column."""


@front_door(AlignOptions)
def refine(options: AlignOptions) -> AlignResult:
    """Align sequences, improve an alignment, combine several, or add sequences to one."""
    check_option("format", options.format, SUFFIXES)
    family = load(options.data, options.alphabet, options.add)
    if options.executor is None:
        options = dataclasses.replace(options, workers=_workers_that_fit(family, options.workers))
    with on_threads(options.workers):
        return _refine(family, options)


def _workers_that_fit(family: Family, wanted: int) -> int:
    """Joining long rows takes much memory, and all workers together get a third of what is free."""
    each, workers = JOIN_BYTES * max(map(len, family.rows.sequences)), worker_count(wanted)
    if each * workers < 2**26:
        return workers
    from pilus.memory import free_memory

    return min(workers, max(free_memory()[0] // (3 * each), 1))


def _refine(family: Family, options: AlignOptions) -> AlignResult:
    began = clock()
    for kind in "fasta", options.format:
        check_writable(family.rows.names, kind)
    given = as_codons(family, options.genetic_code) if options.codon else family
    inputs = {"residues": given.codes, "offsets": given.offsets, "alignments": given.given}
    turned, frames = list[str](), dict[str, Frame]()
    # Past this the run stops before its first task, so a hasty reading never enters a checkpoint.
    deadline = began + options.max_time if options.max_time and not _resumes(options) else math.inf
    if options.reorient and family.alphabet != "protein":
        family, turned = oriented(family, deadline)
    if options.codon:
        family, frames = framed(family, options.genetic_code, deadline)
    plan = Stages(family, options)
    if isinstance(plan.drafting, Adding):
        inputs["fixed"] = np.append(plan.drafting.columns, np.int32(plan.drafting.width))
    chosen = given_of(options)
    if options.method != "slides" and options.patience is options.max_generations is None:
        patience = math.ceil(PATIENCE / min(plan.size * options.dishes, 4))
        options = dataclasses.replace(options, patience=patience)
    costs = {} if options.scored_by == "consistency" else plan.costs
    settings = settings_of(
        options, REVISIONS[options.method], objective=options.scored_by, alphabet=family.alphabet,
        population=plan.size, **inputs, **costs,
    )  # fmt: skip
    usual = Stops(max_generations=SLIDES_GENERATIONS)
    finishing = float(np.dot(FINISHING_SECONDS, (len(family.codes), len(family))))
    result = run_plan(plan, settings, options, usual, Timing(began, finishing), plan.close)
    answer = plan.answer(result.state, result.search)
    shown = np.ones(len(answer.confidence), np.bool_)
    if options.keep_length and answer.original is not None:
        shown = np.isin(np.arange(len(shown)), answer.original)
    rows, rough = family.written(answer.columns, shown), answer.method == "rough"
    return AlignResult.of(
        result,
        given=chosen,
        best=dict(zip(rows.names, rows.sequences, strict=True)),
        fitness=answer.scores[0],
        input_scores=answer.scores[1:],
        confidence=np.repeat(answer.confidence[shown], family.unit),
        turned=turned,
        frames=frames,
        unrelated=[] if rough else unrelated(family, answer.columns),
        method=answer.method,
        objective=answer.objective,
        columns=answer.columns,
        shown=shown,
        family=family,
        format=options.format,
        trim=options.trim,
    )


def _resumes(options: AlignOptions) -> bool:
    return (path := checkpoint_file(options.checkpoint)) is not None and path.exists()
