"""One alignment's way from the user's input to a plan, and from the plan's state to an answer."""

from __future__ import annotations

import contextlib
import hashlib
import math
from collections.abc import Sequence
from typing import Any

from pilus.api.result import Record
from pilus.engine.execution import worker_count
from pilus.engine.population import Genes
from pilus.engine.state import State
from pilus.errors import InputError, check_memory
from pilus.formats.alignments import Source
from pilus.formats.newick import Nodes, newick_text
from pilus.numerics.jit import clock
from pilus.phylo import summary
from pilus.phylo.data import inputs
from pilus.phylo.data.checks import beyond_saturation
from pilus.phylo.data.constraint import Constraint
from pilus.phylo.data.matrix import load_matrix, load_rows, short_names
from pilus.phylo.data.taxa import Branch, Taxa
from pilus.phylo.likelihood.fitness import Likelihood, tree_at
from pilus.phylo.models.parameters import SPEED
from pilus.phylo.options import PhyloOptions
from pilus.phylo.plan import Stages
from pilus.phylo.search.space import Trees
from pilus.phylo.support.alrt import TASK_BRANCHES
from pilus.phylo.support.splits import consensus, inner_branches, split_counts

SPARE_BYTES = 2**29


class Analysis:
    """Checked inputs, with the `plan` of their run.

    Attributes
    ----------
    began
        When the files had been read.
    settings
        Those that stand for the inputs in a checkpoint.
    """

    def __init__(
        self, sources: Sequence[Source], options: PhyloOptions, alone: bool = True
    ) -> None:
        """One that is not `alone` may lack taxa of the outgroup and of the constraint."""
        loaded = list(map(load_rows, sources))
        self.began = clock()
        matrix = load_matrix(loaded, short_names(sources), options)
        del loaded
        self.source, self.options = matrix.source, options
        self.outgroup = inputs.outgroup_names(options.outgroup or (), matrix.names, alone)
        partitions, taxa = inputs.partitions_of(matrix, options), Taxa([[x] for x in matrix.names])
        if options.tree is None and options.constraint is None:
            taxa, partitions = inputs.merge_identical(matrix.names, partitions)
        constraint = None
        if options.constraint is not None:
            trees, source = inputs.load_trees(options.constraint, "constraint")
            if len(trees) > 1:
                raise InputError(f"{source} holds {len(trees)} trees; give one as the constraint")
            constraint = Constraint(trees[0], taxa, source, alone)
        likelihood = Likelihood(partitions, constraint, sparse=options.method == "default")
        space = Trees(taxa, likelihood.start(), constraint)
        given = None if options.tree is None else _given_trees(options.tree, space, options)
        for k, partition in enumerate(partitions if options.fixed_lengths else ()):
            if (
                given
                and partition.length
                and (length := likelihood.length_among(tree_at(given, 0), [k]))
            ):
                given[2][0, k, SPEED] = partition.length / length
        self.plan = Stages(space, likelihood, given, options)
        self.settings: dict[str, Any] = {
            "patterns": partitions[0].patterns.codes, "weights": partitions[0].patterns.weights,
            "taxa": taxa.digest(), "model": "".join(options.model.upper().split()),
            "trees": given and given[:2], "start": options.start_trees,
        }  # fmt: skip
        if constraint:
            self.settings["constraint"] = constraint.clades
        if len(partitions) > 1 or partitions[0].models[0].numbers or options.partitions:
            digest = hashlib.sha256(
                repr([(x.models[0], len(x.models), x.length) for x in partitions]).encode()
            )
            digest.update(
                likelihood.patterns.codes.tobytes() + likelihood.patterns.weights.tobytes()
            )
            self.settings["partitions"] = f"{len(partitions)}, sha256:{digest.hexdigest()[:16]}"
        self.workers = self._workers_that_fit(alone)

    @property
    def tests_branches(self) -> bool:
        """Whether SH-aLRT follows the run."""
        return self.options.alrt and not self.options.fixed_lengths

    def answer(self, state: State, alrt: dict[Branch, float] | None) -> Record:
        """The fields of a `PhyloResult`, wherever the run stopped."""
        plan, likelihood, taxa = self.plan, self.plan.likelihood, self.plan.space.taxa
        tree, stage = plan.tree_so_far(state), plan.due(state.plan_memory)
        if self.tests_branches and alrt is None and not stage:
            stage = "support"
        branches = dict(inner_branches(likelihood.patterns, *tree[:2]))
        supports, agreed = {} if alrt is None else {"SH-aLRT": alrt}, None
        replicates = {
            "UFBoot": plan.ultrafast_replicates(state),
            "bootstrap": plan.replicates(state),
        }
        for name, trees in replicates.items():
            if trees:
                counts = split_counts(likelihood.patterns, trees)
                supports[name] = {at: 100 * counts[x] / len(trees) for at, x in branches.items()}
                agreed = newick_text(taxa.drawn(*consensus(trees, counts), self.outgroup))
        labels = {
            branch: "/".join(f"{round(values[branch], 1):g}" for values in supports.values())
            for branch in branches
        }
        nodes = taxa.nodes(tree.links, tree.lengths, labels, self.outgroup)
        fitted = "polish" in state.plan_memory.get("done", ()) and not self.options.fixed_lengths
        protein = likelihood.patterns.states > 4
        far = beyond_saturation(tree.links, tree.lengths, protein) if fitted else []
        fields: Record = summary.of_models(likelihood, tree) | {
            "best": newick_text(nodes),
            "fitness": float((likelihood.by_pattern(tree) * likelihood.patterns.weights).sum()),
            "models": plan.fits(state),
            "tree_length": float(tree.lengths.sum() / 2),
            "taxa": sum(map(len, taxa.groups)),
            "sites": likelihood.patterns.sites,
            "support": list(supports),
            "outgroup": self.outgroup,
            "outgroup_is_clade": not self.outgroup or _is_root_clade(nodes, self.outgroup),
            "saturated": [name for tip in far for name in taxa.groups[tip]],
            "bootstrap_trees": [
                newick_text(taxa.nodes(x[0], x[1], {}, ())) for x in replicates["bootstrap"]
            ],
            "consensus": agreed,
            "unfinished": "search" if stage == "starts" else stage,
        }
        fields["bic"] = (
            fields["free_parameters"] * math.log(fields["sites"]) - 2 * fields["fitness"]
        )
        return fields | {"methods": summary.methods(fields, self.options)}

    def _workers_that_fit(self, alone: bool) -> int:
        """Each worker has a workspace, so fewer are used if memory is short. One must fit."""
        likelihood, options = self.plan.likelihood, self.options
        tips, columns = likelihood.tips, len(likelihood.patterns.weights)
        patterns = sum(len(part.partition.patterns.weights) for part in likelihood.parts)

        def check(threads: int) -> None:
            # Beside the workspaces: the sites' values for SH-aLRT, and the replicates' trees.
            rest = 16 * columns * min(tips, TASK_BRANCHES * threads)
            check_memory(
                f"{self.source}, with {tips:,} taxa, {patterns:,} site patterns and one worker,",
                (threads + (threads > 1)) * likelihood.workspace_bytes
                + rest
                + 200 * tips * (options.bootstrap + options.ufboot),
            )

        most = worker_count(options.workers)
        if alone and not options.bootstrap and options.executor is None:
            # Workers beyond the dishes help only the short stages, so they may take little memory.
            most = min(most, max(self.plan.dishes, SPARE_BYTES // likelihood.workspace_bytes))
        for threads in range(most, 1, -1):
            with contextlib.suppress(InputError):
                check(threads)
                return threads
        check(1)
        return 1


def _given_trees(tree: inputs.FilePath, space: Trees, options: PhyloOptions) -> Genes:
    trees, source = inputs.load_trees(tree, "tree")
    if options.score and len(trees) > 1:
        raise InputError(f"{source} holds {len(trees)} trees; give one to score")
    if options.fixed_lengths and any(map(math.isnan, trees[0].lengths[1:])):
        raise InputError(f"{source} has branches with no length; give them, or let them be fitted")
    shapes = [space.taxa.arrays(nodes, source) for nodes in trees]
    if constraint := space.constraint:
        for links, lengths in shapes:
            if options.score and not constraint.holds(links):
                raise InputError(f"{source} lacks a clade of the constraint; score it without one")
            constraint.impose(links, lengths)
    return space.genes(shapes)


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
