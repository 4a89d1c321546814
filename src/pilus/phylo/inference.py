"""`pilus.phylo.infer`."""

from __future__ import annotations

import dataclasses
import warnings

from pilus.api.result import Record
from pilus.api.run import run_plan, settings_of
from pilus.engine.loop import Loop
from pilus.engine.runner import Timing
from pilus.engine.tasks import Tasks
from pilus.engine.workers.threads import on_threads
from pilus.formats.alignments import listed
from pilus.options import front_door
from pilus.phylo.analysis import Analysis
from pilus.phylo.data.matrix import sources_of
from pilus.phylo.data.taxa import Branch
from pilus.phylo.options import PhyloOptions
from pilus.phylo.plan import REVISIONS
from pilus.phylo.result import PhyloResult
from pilus.phylo.search import garli
from pilus.phylo.support.alrt import sh_alrt

FRESH_BYTES_A_SECOND = 3.5e8
"""How fast a workspace is filled for the first time."""


@front_door(PhyloOptions)
def infer(options: PhyloOptions) -> PhyloResult:
    """Find the maximum-likelihood tree of an alignment, or of several that are joined by name."""
    analysis = Analysis(sources_of(options.alignment), options)
    threads, options = options.workers, dataclasses.replace(options, workers=analysis.workers)
    plan, likelihood = analysis.plan, analysis.plan.likelihood
    settings = settings_of(options, REVISIONS[options.method], **analysis.settings)
    supports: list[dict[Branch, float]] = []

    def test_branches(loop: Loop) -> Tasks:
        return sh_alrt(loop.state.seed, likelihood, plan.tree_so_far(loop.state), supports.append)

    try:
        usual = garli.LIMITS if options.method == "garli" else None
        timing = Timing(analysis.began, likelihood.workspace_bytes / FRESH_BYTES_A_SECOND)
        closing = test_branches if analysis.tests_branches else None
        with on_threads(threads):  # these share sweeps, which need no workspace
            result = run_plan(plan, settings, options, usual, timing, closing)
            answer = analysis.answer(result.state, supports[0] if supports else None)
    finally:
        likelihood.release()
    for message in doubts(answer):
        warnings.warn(message, stacklevel=3)
    reason = result.stop_reason if answer["unfinished"] else "converged"
    return PhyloResult.of(result, stop_reason=reason, **answer)


def doubts(answer: Record) -> list[str]:
    """What the user should know about a tree."""
    found = []
    if not answer["outgroup_is_clade"]:
        found.append(
            "the outgroup is no clade of the tree; the root is on the smallest that holds it"
        )
    if answer["saturated"]:
        found.append(
            f"beyond a saturated branch, and so placed by chance: {listed(answer['saturated'])}; "
            "check whether they are reversed, unaligned or unrelated"
        )
    return found
