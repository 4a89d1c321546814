"""`pilus.phylo.infer`."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Unpack

from pilus.api.result import Result
from pilus.api.run import RunOptions, run_plan
from pilus.engine.pool import worker_count
from pilus.engine.population import Genes
from pilus.errors import InputError, check_count, check_memory, check_option
from pilus.formats.newick import Nodes, newick_text
from pilus.numerics.streams import new_stream
from pilus.phylo import garli, inputs
from pilus.phylo.likelihood import Likelihood, tree_at
from pilus.phylo.plan import DISHES, METHODS, Stages
from pilus.phylo.result import PhyloResult
from pilus.phylo.space import STARTS, Trees
from pilus.phylo.support import bootstrap_shares, sh_alrt
from pilus.phylo.taxa import Branch, Taxa
from pilus.phylo.topology import Tree

MOST_REPLICATES, MOST_DISHES = 10_000, 1000


def infer(
    alignment: inputs.Alignment,
    *,
    model: str = "auto",
    alphabet: str = "auto",
    method: str = "default",
    tree: inputs.FilePath | None = None,
    score: bool = False,
    fixed_lengths: bool = False,
    start: str | None = None,
    dishes: int | None = None,
    stall: int | None = None,
    transfer: bool = True,
    alrt: bool = True,
    bootstrap: int = 0,
    outgroup: str | Sequence[str] = (),
    **options: Unpack[RunOptions],
) -> PhyloResult:
    """Find the maximum-likelihood tree of an alignment.

    Parameters
    ----------
    alignment
        A FASTA, PHYLIP, NEXUS, Clustal or Stockholm file, or a dict from names to sequences.
    model
        Such as "GTR+F+G4" or "HKY{4.0}+I"; "auto" chooses by BIC.
    alphabet
        "dna", "rna" or "protein", where the letters alone would mislead.
    method
        "default", "gaml" or "garli".
    tree
        A Newick file or text with trees to start from.
    score, fixed_lengths
        Do not search: fit the model and, unless they are fixed, the lengths on `tree`.
    start
        How other start trees are made: "parsimony", or as for gaml "random".
    dishes, stall
        The number of populations, and the generations without a gain that end the search.
    transfer
        Whether clades pass between trees and between dishes.
    alrt, bootstrap
        Whether to give SH-aLRT support, and the number of bootstrap replicates.
    outgroup
        The taxa to root the tree on. Without them it is unrooted.
    """
    check_option("method", method, METHODS)
    start = ("random" if method == "gaml" else "parsimony") if start is None else start
    check_option("start", start, STARTS)
    check_count("bootstrap", bootstrap, 0)
    for name, value in ("dishes", dishes), ("stall", stall):
        if value is not None:
            check_count(name, value)
    if bootstrap > MOST_REPLICATES or (dishes or 0) > MOST_DISHES:
        raise InputError(
            f"the limits are {MOST_REPLICATES:,} replicates and {MOST_DISHES:,} dishes"
        )
    if score and tree is None:
        raise InputError("score evaluates a given tree; name one with the option tree")
    if fixed_lengths and not score:
        raise InputError("lengths can be fixed only when a tree is scored; add the option score")
    rows, source = inputs.load_rows(alignment)
    outgroup = inputs.outgroup_names(outgroup, rows.names)
    patterns, models = inputs.patterns_and_models(rows, source, model, alphabet)
    taxa = Taxa([[name] for name in rows.names])
    if tree is None:
        taxa, patterns = inputs.merge_identical(rows.names, patterns)
    likelihood = Likelihood(patterns, models)
    space = Trees(taxa, patterns, models[0].start(0), start)
    given = None if tree is None else _given_trees(tree, space, score, fixed_lengths)
    plan = Stages(
        space, likelihood, given, "score" if score else method,
        dishes, stall, transfer, fixed_lengths, bootstrap,
    )  # fmt: skip
    _check_memory(plan, source, options)
    settings = {
        "patterns": patterns.codes, "weights": patterns.weights, "taxa": taxa.digest(),
        "model": "".join(model.upper().split()), "alphabet": alphabet,
        "method": plan.method, "trees": given and given[:2], "fixed_lengths": fixed_lengths,
        "start": start, "dishes": dishes, "stall": stall, "transfer": transfer,
        "bootstrap": bootstrap,
    }  # fmt: skip
    try:
        result = run_plan(plan, settings, options, garli.LIMITS if method == "garli" else None)
        return _conclude(result, plan, alrt and not fixed_lengths, outgroup)
    finally:
        likelihood.release()


def _given_trees(tree: inputs.FilePath, space: Trees, score: bool, fixed_lengths: bool) -> Genes:
    trees, source = inputs.load_trees(tree)
    if score and len(trees) > 1:
        raise InputError(f"{source} holds {len(trees)} trees; give one to score")
    if fixed_lengths and any(map(math.isnan, trees[0].lengths[1:])):
        raise InputError(f"{source} has branches with no length; give them, or let them be fitted")
    return space.genes([space.taxa.arrays(nodes, source) for nodes in trees])


def _check_memory(plan: Stages, source: str, options: RunOptions) -> None:
    likelihood, threads = plan.likelihood, worker_count(options.get("workers", 1))
    tips, patterns = likelihood.tips, len(likelihood.patterns.weights)
    # Beside the benches: the sites' values for SH-aLRT, and the replicates' trees.
    rest = tips * (16 * patterns + 200 * plan.bootstrap)
    benches = 1 if threads == 1 else 1 + min(threads, max(plan.dishes or DISHES, plan.bootstrap))
    check_memory(
        f"{source}, with {tips:,} taxa, {patterns:,} site patterns and {threads} worker(s),",
        benches * likelihood.bench_bytes + rest,
    )


def _conclude(result: Result, plan: Stages, alrt: bool, outgroup: list[str]) -> PhyloResult:
    """The result of a run, wherever it stopped."""
    state, likelihood, taxa = result.state, plan.likelihood, plan.space.taxa
    memory, stage = state.plan_memory, plan.stage(state.plan_memory)
    best = state.best().members
    tree = Tree(*memory["tree"]) if "tree" in memory else tree_at(state.dishes[0].members.genes, 0)
    tree = tree if best is None else tree_at(best.genes, 0)
    tree = tree._replace(lengths=likelihood.mounted(tree).lengths.copy())
    batches = list(memory.get("replicates", []))
    if stage == "bootstrap":
        batches += [dish.members.genes for dish in state.dishes if dish.settled]
    replicates = [tree_at(genes, row) for genes in batches for row in range(len(genes[0]))]
    supports: dict[str, dict[Branch, float]] = {}
    if alrt and result.stop_reason != "interrupted":
        supports["SH-aLRT"] = sh_alrt(new_stream(result.seed, -1), likelihood, tree)
    if replicates:
        supports["bootstrap"] = bootstrap_shares(likelihood.patterns, tree.links, replicates)
    labels = {
        branch: "/".join(f"{round(values[branch], 1):g}" for values in supports.values())
        for branch in next(iter(supports.values()), ())
    }
    nodes = taxa.nodes(tree.links, tree.lengths, labels, outgroup)
    if outgroup and not _is_root_clade(nodes, outgroup):
        message = "the outgroup is no clade of the tree; the root is on the smallest that holds it"
        warnings.warn(message, stacklevel=3)
    model, patterns, value = likelihood.model(tree), likelihood.patterns, likelihood.of(tree)
    table = (
        state.dishes[0].memory.get("models", []) if stage == "model" else memory.get("models", [])
    )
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
                {"model": tried.name, "log_likelihood": row[0], "parameters": row[1], "bic": row[2]}
                for tried, row in zip(likelihood.models, table, strict=False)
            ),
            key=lambda row: row["bic"],
        ),
        tree_length=float(tree.lengths.sum() / 2),
        taxa=sum(map(len, taxa.groups)),
        sites=patterns.sites,
        support=list(supports),
        outgroup=outgroup,
        bootstrap_trees=[newick_text(taxa.nodes(*other[:2], {}, ())) for other in replicates],
        unfinished=stage,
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
