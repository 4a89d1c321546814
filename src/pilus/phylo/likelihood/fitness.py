"""The log-likelihood of a tree, as the engine's fitness and as a workspace for the kernels."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness
from pilus.numerics.arrays import Floats, Ints
from pilus.phylo.data.constraint import Constraint
from pilus.phylo.data.patterns import Partition, side_by_side
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood import layout
from pilus.phylo.likelihood.branches import fit_branch, mount
from pilus.phylo.likelihood.condensed import condensed
from pilus.phylo.likelihood.partition import PYTHON_COST, PartitionLikelihood
from pilus.phylo.likelihood.sweep import joins_of
from pilus.phylo.likelihood.workspace import WEIGHT, WIDTH, Workspace
from pilus.phylo.models.parameters import GROUP
from pilus.phylo.models.substitution import SubstitutionModel

STRETCH = 2e9
"""The work between two returns to the engine, in rough counts of arithmetic operations."""
_CALL, _SPARSE_PARTIAL = 10_000, 10_000


class _Cache(threading.local):
    """A thread's workspace with what it was last given, and its last sweep and condensing."""

    workspace: Workspace | None = None
    rates: tuple[int, ...] = ()
    weights: Floats | None = None
    model = b""
    swept: tuple[bytes, Floats, Floats] | None = None
    condensed: tuple[bytes, dict[int, PartitionLikelihood]] = b"", {}


class Likelihood(Fitness):
    """The partitions of an alignment, and the clades that its trees must have.

    Each thread has one workspace, which all its dishes share. It is a cache: no result depends on
    what lay on it before.

    Attributes
    ----------
    patterns
        Those of all partitions, as the columns of a workspace. Any weights follow this order.
    differences
        Only where the rows are near-identical. The workspace is then sparse.
    budget, stretch
        A stretch of work, in arithmetic operations and in partials.
    """

    signs = (-1.0,)

    def __init__(
        self,
        partitions: Sequence[Partition],
        constraint: Constraint | None = None,
        sparse: bool = True,
    ) -> None:
        self.parts: list[PartitionLikelihood] = []
        for partition in partitions:
            column = self.parts[-1].columns.stop if self.parts else 0
            self.parts.append(PartitionLikelihood(partition, column))
        self.patterns = side_by_side([part.padded for part in self.parts])
        self.tips, self.constraint = len(self.patterns.codes), constraint
        self.differences = layout.differences_of(self.parts, self.patterns) if sparse else None
        if self.differences:
            for part in self.parts:
                part.sort_by(self.differences.reference[part.columns])
        self._cache = _Cache()
        each = _CALL * 3 + sum(
            WIDTH * part.blocks * part.models[0].rates * part.states * (part.states + 8) + _CALL
            for part in self.parts
        )
        self.budget = STRETCH
        self.stretch = int(STRETCH / (_SPARSE_PARTIAL if self.differences else each)) + 2

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _cache=_Cache())

    @property
    def workspace_bytes(self) -> int:
        """About the memory that one thread needs, with the models that a run starts from."""
        if self.differences:
            return 8 * 16 * int(self.differences.starts[-1])
        rates = [part.models[0].rates for part in self.parts]
        return 8 * int(layout.part_table(self.parts, rates)[1].pool)

    @property
    def in_python(self) -> bool:
        """Whether the partitions are so small that fitting their models is largely Python."""
        costs = [part.cost(row) for part, row in zip(self.parts, self.start(), strict=True)]
        return bool(np.mean(costs) < 3 * PYTHON_COST)

    def start(self) -> Floats:
        """The parameters from which fitting starts."""
        rows = np.array([part.models[0].start(part.padded.frequencies) for part in self.parts])
        rows[:, GROUP] = np.arange(len(rows))
        return rows

    def length_among(self, tree: Tree, members: Sequence[int]) -> float:
        """The length of the tree among the taxa that some partitions have."""
        present = np.any([self.parts[k].present for k in members], axis=0)
        return float(joins_of(tree.links, tree.lengths, present).lengths.sum())

    def models(self, tree: Tree) -> list[SubstitutionModel]:
        """Each partition's."""
        return [part.model(row) for part, row in zip(self.parts, tree.parameters, strict=True)]

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        return np.array([[self.of(tree_at(genes, row))] for row in rows]).reshape(-1, 1)

    def of(self, tree: Tree, weights: Floats | None = None) -> float:
        """The log-likelihood, by default with the alignment's own weights."""
        if not self.differences:
            return fit_branch(self.mounted(tree, weights), 0, tree.links[0, 0], math.inf)[0]
        weights = self.patterns.weights if weights is None else weights
        return float((self.by_pattern(tree) * weights).sum())

    def by_pattern(self, tree: Tree) -> Floats:
        """Each column's log-likelihood, which needs no workspace."""
        return self._swept(tree)[1]

    def mounted(
        self, tree: Tree, weights: Floats | None = None, guide: Tree | None = None
    ) -> Workspace:
        """This thread's workspace with a copy of the tree on it, good until the next call.

        A sparse one takes its sites' rates from the `guide`, by default the tree itself. Its values
        can be compared only under one guide.
        """
        cache, weights = self._cache, self.patterns.weights if weights is None else weights
        model = self._swept(guide or tree)[0] if self.differences else tree.parameters.tobytes()
        changed = model != cache.model or (bool(self.differences) and weights is not cache.weights)
        workspace = self._laid_out(tree) if changed or not cache.workspace else cache.workspace
        if weights is not cache.weights:
            workspace.columns[WEIGHT, : len(weights)] = cache.weights = weights
        if changed:
            spectra = [
                part.spectrum(row) for part, row in zip(self.parts, tree.parameters, strict=True)
            ]
            if self.differences:
                layout.set_sparse_model(workspace, spectra, self._swept(guide or tree)[2])
            for k, part in enumerate(() if self.differences else self.parts):
                layout.set_dense_model(workspace, k, part, spectra[k])
            workspace.facing[:], cache.model = -1, model
        mount(workspace, tree.links, tree.lengths)
        return workspace

    def for_fitting(
        self, k: int, tree: Tree, weights: Floats | None
    ) -> tuple[PartitionLikelihood, Floats]:
        """The partition that a model is fitted on, with its weights.

        For near-identical rows it is condensed, which adds a constant to its log-likelihood.
        """
        part, cache = self.parts[k], self._cache
        weights = self.patterns.weights if weights is None else weights
        if not self.differences:
            return part, weights[part.columns]
        if cache.condensed[0] != (key := tree.links.tobytes() + weights.tobytes()):
            cache.condensed = key, {}
        if k not in (known := cache.condensed[1]):
            joins = joins_of(tree.links, tree.lengths, part.present)
            known[k] = condensed(part, joins, weights[part.columns])
        return known[k], known[k].padded.weights

    def release(self) -> None:
        """Free the workspaces."""
        self._cache = _Cache()

    def _swept(self, tree: Tree) -> tuple[bytes, Floats, Floats]:
        """The tree's bytes, and each column's log-likelihood and mean rate."""
        key, swept = b"".join(array.tobytes() for array in tree), self._cache.swept
        if swept is None or swept[0] != key:
            weights, logs, rates = self.patterns.weights, [], []
            for part, row in zip(self.parts, tree.parameters, strict=True):
                joins = joins_of(tree.links, tree.lengths, part.present)
                sums = part.score(row, joins, weights[part.columns]).sums
                logs.append(sums.logs)
                rates.append(sums.site_rates)
            swept = self._cache.swept = key, np.concatenate(logs), np.concatenate(rates)
        return swept

    def _laid_out(self, tree: Tree) -> Workspace:
        """The thread's workspace, made anew if the tree's models have other numbers of rates."""
        cache, codes = self._cache, self.patterns.codes
        rates = () if self.differences else tuple(model.rates for model in self.models(tree))
        if cache.workspace and rates == cache.rates:
            return cache.workspace
        if self.differences:
            workspace = layout.sparse_workspace(self.parts, codes, self.differences)
        else:
            spare = cache.workspace.pool if cache.workspace else None
            workspace = layout.dense_workspace(self.parts, codes, rates, spare)
        if self.constraint:
            workspace.names[: self.tips] = self.constraint.names
            workspace = workspace._replace(clades=self.constraint.clades)
        cache.workspace, cache.rates, cache.weights = workspace, rates, None
        return workspace


def tree_at(genes: Genes, row: int) -> Tree:
    """A view of one genome."""
    return Tree(genes[0][row], genes[1][row], genes[2][row])


def take_back(tree: Tree, workspace: Workspace) -> None:
    """Copy what the kernels made of a tree into it."""
    tree.links[:], tree.lengths[:] = workspace.links, workspace.lengths
