"""`pilus.phylo.infer`."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import partial

from pilus.api.result import Result
from pilus.api.run import run_plan, settings_of
from pilus.engine.execution import worker_count
from pilus.engine.loop import Loop
from pilus.engine.population import Genes
from pilus.engine.runner import Timing
from pilus.engine.tasks import Tasks
from pilus.errors import InputError, check_memory
from pilus.formats.newick import Nodes, newick_text
from pilus.numerics.jit import clock
from pilus.options import front_door
from pilus.phylo.data import inputs
from pilus.phylo.data.taxa import Branch, Taxa
from pilus.phylo.likelihood.fitness import Likelihood
from pilus.phylo.options import PhyloOptions
from pilus.phylo.plan import REVISIONS, Stages
from pilus.phylo.result import PhyloResult
from pilus.phylo.search import garli
from pilus.phylo.search.space import Trees
from pilus.phylo.support.alrt import TASK_BRANCHES, sh_alrt
from pilus.phylo.support.bootstrap import bootstrap_shares

FRESH_BYTES_A_SECOND = 3.5e8
"""How fast a workspace is filled for the first time."""


@front_door(PhyloOptions)
def infer(options: PhyloOptions) -> PhyloResult:
    """Find the maximum-likelihood tree of an alignment."""
    rows, source = inputs.load_rows(options.alignment)
    began = clock()
    outgroup = inputs.outgroup_names(options.outgroup or (), rows.names)
    patterns, models = inputs.patterns_and_models(rows, source, options.model, options.alphabet)
    taxa = Taxa([[name] for name in rows.names])
    if options.tree is None:
        taxa, patterns = inputs.merge_identical(rows.names, patterns)
    likelihood = Likelihood(patterns, models)
    space = Trees(taxa, models[0].start(0))
    given = None
    if options.tree is not None:
        given = _given_trees(options.tree, space, options.score, options.fixed_lengths)
    plan = Stages(space, likelihood, given, options)
    _check_memory(plan, source)
    settings = settings_of(
        options, REVISIONS[options.method], patterns=patterns.codes, weights=patterns.weights,
        taxa=taxa.digest(), model="".join(options.model.upper().split()),
        trees=given and given[:2], start=options.start_trees,
    )  # fmt: skip
    supports: dict[str, dict[Branch, float]] = {}

    def test_branches(loop: Loop) -> Tasks:
        tree = plan.tree_so_far(loop.state)
        return sh_alrt(loop.state.seed, likelihood, tree, partial(supports.__setitem__, "SH-aLRT"))

    try:
        usual = garli.LIMITS if options.method == "garli" else None
        timing = Timing(began, likelihood.workspace_bytes / FRESH_BYTES_A_SECOND)
        closing = test_branches if options.alrt and not options.fixed_lengths else None
        result = run_plan(plan, settings, options, usual, timing, closing)
        return _conclude(result, plan, supports, outgroup)
    finally:
        likelihood.release()


def _given_trees(tree: inputs.FilePath, space: Trees, score: bool, fixed_lengths: bool) -> Genes:
    trees, source = inputs.load_trees(tree)
    if score and len(trees) > 1:
        raise InputError(f"{source} holds {len(trees)} trees; give one to score")
    if fixed_lengths and any(map(math.isnan, trees[0].lengths[1:])):
        raise InputError(f"{source} has branches with no length; give them, or let them be fitted")
    return space.genes([space.taxa.arrays(nodes, source) for nodes in trees])


def _check_memory(plan: Stages, source: str) -> None:
    likelihood, options, threads = plan.likelihood, plan.options, worker_count(plan.options.workers)
    tips, patterns = likelihood.tips, len(likelihood.patterns.weights)
    # Beside the workspaces: the sites' values for SH-aLRT, and the replicates' trees.
    rest = 16 * patterns * min(tips, TASK_BRANCHES * threads) + 200 * tips * options.bootstrap
    workspaces = 1 if threads == 1 else 1 + threads
    check_memory(
        f"{source}, with {tips:,} taxa, {patterns:,} site patterns and {threads} worker(s),",
        workspaces * likelihood.workspace_bytes + rest,
    )


def _conclude(
    result: Result, plan: Stages, supports: dict[str, dict[Branch, float]], outgroup: list[str]
) -> PhyloResult:
    """The result of a run, wherever it stopped."""
    state, likelihood, taxa = result.state, plan.likelihood, plan.space.taxa
    tree, stage, replicates = (
        plan.tree_so_far(state),
        plan.due(state.plan_memory),
        plan.replicates(state),
    )
    if plan.options.alrt and not (supports or stage or plan.options.fixed_lengths):
        stage = "support"
    if replicates:
        supports["bootstrap"] = bootstrap_shares(likelihood.patterns, tree.links, replicates)
    labels = {
        branch: "/".join(f"{round(values[branch], 1):g}" for values in supports.values())
        for branch in next(iter(supports.values()), ())
    }
    nodes = taxa.nodes(tree.links, tree.lengths, labels, outgroup)
    if outgroup and not _is_root_clade(nodes, outgroup):
        message = "the outgroup is no clade of the tree; the root is on the smallest that holds it"
        warnings.warn(message, stacklevel=4)
    model, patterns, value = likelihood.model(tree), likelihood.patterns, likelihood.of(tree)
    return PhyloResult.of(
        result,
        best=newick_text(nodes),
        fitness=value,
        stop_reason=result.stop_reason if stage else "converged",
        model=model.name,
        fitted_model=model.text(tree.parameters, patterns.frequencies),
        parameters=model.values(tree.parameters, patterns.frequencies),
        models=sorted(
            (
                {
                    "model": fit.model,
                    "log_likelihood": fit.value,
                    "parameters": fit.free,
                    "bic": fit.bic,
                }
                for fit in plan.fits(state)
            ),
            key=lambda row: row["bic"],
        ),
        tree_length=float(tree.lengths.sum() / 2),
        taxa=sum(map(len, taxa.groups)),
        sites=patterns.sites,
        support=list(supports),
        outgroup=outgroup,
        bootstrap_trees=[newick_text(taxa.nodes(*other[:2], {}, ())) for other in replicates],
        unfinished="search" if stage == "starts" else stage,
    )


def _is_root_clade(tree: Nodes, names: Sequence[str]) -> bool:
    """Whether the names are all the tips on one side of the root."""
    sides = [0, 1, 2]
    tips: list[set[str]] = [set(), set()]
    for parent in tree.parents[3:]:
        sides.append(sides[parent])
    for node, children in enumerate(tree.children()):
        if not children:
            tips[sides[node] - 1].add(tree.labels[node])
    return set(names) in tips
