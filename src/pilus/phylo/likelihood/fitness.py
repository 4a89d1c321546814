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
from pilus.phylo.data.patterns import Patterns, state_flags
from pilus.phylo.data.topology import Tree, bare
from pilus.phylo.likelihood.branches import fit_branch, mount
from pilus.phylo.likelihood.climb import RADIUS, SCRATCH_SLOTS
from pilus.phylo.likelihood.partials import (
    BASIS,
    CONSTANT,
    LOG_LIKELIHOOD,
    MATRICES,
    WEIGHT,
    WIDTH,
    Workspace,
)
from pilus.phylo.models.substitution import INVARIANT, MODEL, SHAPE, SubstitutionModel, gamma_rates

STRETCH = 2e9
"""The work between two returns to the engine, in rough counts of arithmetic operations."""


class Likelihood(Fitness):
    """Site patterns and the models that a run may use.

    Each thread has one workspace, which all its dishes share. It is a cache: no result depends on
    what lay on it before. `stretch` is the number of partials that make a stretch of work.
    """

    signs = (-1.0,)

    def __init__(self, patterns: Patterns, models: Sequence[SubstitutionModel]) -> None:
        self.patterns, self.models = patterns, tuple(models)
        self.tips, states = len(patterns.codes), patterns.states
        self._observed = -(-len(patterns.weights) // WIDTH)
        self._blocks = self._observed + models[0].ascertained * -(-states // WIDTH)
        self._rates = max(model.rates for model in models)
        self._local = threading.local()
        each = WIDTH * self._blocks * self._rates * states * (states + 8)
        self.stretch = int(STRETCH / (each + 40_000)) + 2

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _local=threading.local())

    @property
    def workspace_bytes(self) -> int:
        """The memory that one thread needs."""
        states = self.patterns.states
        inner = (self.tips - 2 + SCRATCH_SLOTS) * (self._rates * states + 1)
        return 8 * WIDTH * self._blocks * (self.tips * (states + 1) + inner)

    def model(self, tree: Tree) -> SubstitutionModel:
        return self.models[int(tree.parameters[MODEL])]

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        return np.array([[self.of(tree_at(genes, row))] for row in rows]).reshape(-1, 1)

    def of(self, tree: Tree, weights: Floats | None = None) -> float:
        """The log-likelihood, by default with the alignment's own weights."""
        return fit_branch(self.mounted(tree, weights), 0, tree.links[0, 0], math.inf)[0]

    def by_pattern(self, tree: Tree, a: int, b: int) -> Floats:
        """Each pattern's log-likelihood, taken at a branch. Under +ASC it is conditional."""
        workspace, weights = self.mounted(tree), self.patterns.weights
        value = fit_branch(workspace, a, b, math.inf)[0]
        values = workspace.columns[LOG_LIKELIHOOD, : len(weights)]
        return np.asarray(values + (value - (values * weights).sum()) / workspace.sites)

    def mounted(self, tree: Tree, weights: Floats | None = None) -> Workspace:
        """This thread's workspace with a copy of the tree on it, good until the next call."""
        local = self._local
        if not hasattr(local, "workspace"):
            local.workspace, local.parameters, local.weights = self._new_workspace(), b"", None
        if (parameters := tree.parameters.tobytes()) != local.parameters:
            local.workspace, local.parameters = self._with_model(local.workspace, tree), parameters
        workspace: Workspace = local.workspace
        weights = self.patterns.weights if weights is None else weights
        if weights is not local.weights:
            workspace.columns[WEIGHT, : len(weights)] = local.weights = weights
        mount(workspace, tree.links, tree.lengths)
        return workspace

    def release(self) -> None:
        """Free the workspaces."""
        self._local = threading.local()

    def _new_workspace(self) -> Workspace:
        patterns, tips, blocks = self.patterns, self.tips, self._blocks
        states, unseen = patterns.states, self._observed * WIDTH
        spare = np.empty(self.workspace_bytes // 8 + WIDTH)
        pool = spare[-spare.ctypes.data // 8 % WIDTH :]
        rows = pool[: tips * blocks * (states + 1) * WIDTH].reshape(tips, blocks, -1, WIDTH)
        columns = np.zeros((3, blocks * WIDTH))
        codes = np.full(blocks * WIDTH, (1 << states) - 1)
        if blocks > self._observed:
            codes[unseen : unseen + states] = 1 << np.arange(states)
            columns[WEIGHT, unseen : unseen + states] = 1.0
        for tip, own in enumerate(patterns.codes):
            codes[: len(own)] = own
            rows[tip, :, 0] = 0.0
            rows[tip, :, 1:] = state_flags(codes.reshape(blocks, WIDTH), states).swapaxes(1, 2)
        matrices = np.zeros(self._rates * states * (MATRICES * states + 3))
        facing = np.full(2 * tips - 2, -1, np.int64)
        stack = np.zeros((2 * tips + 2 * RADIUS, 4), np.int64)
        return Workspace(
            pool, columns, np.zeros(0), matrices, *bare(tips), facing, stack,
            tips, states, self._rates, blocks, self._observed, float(patterns.sites),
        )  # fmt: skip

    def _with_model(self, workspace: Workspace, tree: Tree) -> Workspace:
        model, patterns = self.model(tree), self.patterns
        frequencies = model.state_frequencies(patterns.frequencies)
        values, vectors = model.eigensystem(tree.parameters, frequencies)
        invariant = tree.parameters[INVARIANT]
        rates = gamma_rates(tree.parameters[SHAPE], model.rates) / (1 - invariant)
        weight = (1 - invariant) / model.rates
        terms = (vectors / frequencies)[:, :, None] * vectors[:, None, :]
        parts = (rates[:, None] * values).ravel(), weight * frequencies, [weight], terms.ravel()
        size = model.rates * vectors.size
        workspace.matrices[BASIS * size : (BASIS + 1) * size].reshape(model.rates, -1)[:] = (
            vectors.flat
        )
        workspace.columns[CONSTANT] = 0.0
        if invariant:
            constant = np.flatnonzero(patterns.shared)
            flags = state_flags(patterns.shared[constant], patterns.states)
            workspace.columns[CONSTANT, constant] = invariant * (flags * frequencies).sum(axis=1)
        workspace.facing[:] = -1
        return workspace._replace(model=np.concatenate(parts), rates=model.rates)


def tree_at(genes: Genes, row: int) -> Tree:
    """A view of one genome."""
    return Tree(genes[0][row], genes[1][row], genes[2][row])


def take_back(tree: Tree, workspace: Workspace) -> None:
    """Copy what the kernels made of a tree into it."""
    tree.links[:], tree.lengths[:] = workspace.links, workspace.lengths
