"""The stages of a run: choose the model, search, polish, and then the bootstrap replicates."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Genes, Population
from pilus.engine.protocols import Memory, Search, Step
from pilus.engine.stops import Stops
from pilus.operators.transduction import Transduction
from pilus.phylo import gaml, garli
from pilus.phylo.chores import ChooseModel, Polish
from pilus.phylo.evolve import SIGNIFICANT, Evolve, Replicate
from pilus.phylo.likelihood import Likelihood, tree_at
from pilus.phylo.space import Trees, genes_of
from pilus.phylo.topology import Tree

METHODS = "default", "gaml", "garli"
DISHES, STALL, MEETING_GAP = 4, 10, 3
REPLICATES_AT_ONCE = 50


@dataclass(frozen=True, eq=False)
class Stages:
    """The plan. Its memory holds the number of stages done, the best "tree", the table of
    "models", why the search "ended", and the genes of each batch of "replicates".

    Attributes
    ----------
    given
        The links and lengths of the user's trees.
    method
        One of METHODS, or "score" to keep the given tree's topology.
    """

    space: Trees
    likelihood: Likelihood
    given: Genes | None
    method: str
    dishes: int | None
    stall: int | None
    transfer: bool
    fixed_lengths: bool
    bootstrap: int

    @property
    def names(self) -> list[str]:
        batches = -(-self.bootstrap // REPLICATES_AT_ONCE)
        choice = ["model"] * (len(self.likelihood.models) > 1)
        return [*choice, *["search"] * (self.method != "score"), "polish", *["bootstrap"] * batches]

    def stage(self, memory: Memory) -> str | None:
        """The name of the stage that is due."""
        done = memory.get("done", 0)
        return self.names[done] if done < len(self.names) else None

    def search(self, memory: Memory) -> Search | None:
        stage = self.stage(memory)
        start = genes_of(Tree(*memory["tree"])) if "tree" in memory else self.given
        if stage == "model":
            space = dataclasses.replace(self.space, start="parsimony")
            step = ChooseModel(self.method == "score", self.fixed_lengths)
            first = start and genes_of(tree_at(start, 0))
            return dataclasses.replace(self._once(step, first), space=space, competes=False)
        if stage == "search":
            return self._main(memory)
        if stage == "polish":
            return self._once(Polish(not self.fixed_lengths), start)
        if stage == "bootstrap":
            left = self.bootstrap - REPLICATES_AT_ONCE * len(memory.get("replicates", ()))
            count = min(left, REPLICATES_AT_ONCE)
            initial = genes_of(Tree(*memory["tree"]), count)
            return Search(
                self.space, self.likelihood, [Replicate()], 1, count,
                initial=initial, competes=False,
            )  # fmt: skip
        return None

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        stage = self.stage(memory)
        memory["done"] = memory.get("done", 0) + 1
        if stage == "bootstrap":
            genes = Population.joined([dish.members for dish in dishes]).genes
            memory.setdefault("replicates", []).append(genes)
        elif stage == "model":
            memory["tree"] = list(tree_at(dishes[0].members.genes, 0))
            memory["models"] = dishes[0].memory["models"]
        else:
            best = min((dish.best for dish in dishes), key=lambda archive: archive.score).members
            assert best is not None
            memory["tree"] = list(tree_at(best.genes, 0))

    def _once(self, step: Step, initial: Genes | None) -> Search:
        """One step on one tree, as generation 0 of a search that ends there."""
        return Search(
            self.space, self.likelihood, [], 1,
            opening=[_score_first, step], initial=initial, until=Stops(max_generations=0),
        )  # fmt: skip

    def _main(self, memory: Memory) -> Search:
        space, given = self.space, self.given
        if "tree" in memory:
            space = dataclasses.replace(space, parameters=Tree(*memory["tree"]).parameters)
        size = {"default": 1, "gaml": gaml.SIZE, "garli": garli.SIZE}[self.method]
        dishes = self.dishes or (DISHES if self.method == "default" else 1)
        if given is not None:
            dishes = max(dishes, -(-len(given[0]) // size))
            rows = np.arange(len(given[0]) if size == 1 else size * dishes) % len(given[0])
            given = space.genes([(given[0][row], given[1][row]) for row in rows])
        steps: Sequence[Step]
        if self.method == "default":
            steps, until = [Evolve(transfer=self.transfer)], Stops(patience=self.stall or STALL)
            meeting = Transduction(donor="each-max", topology="ring", every=MEETING_GAP)
        else:
            steps, until = gaml.STEPS, Stops(patience=self.stall or gaml.STALL)
            if self.method == "garli":
                steps, until = garli.steps(self.stall or garli.STALL), Stops()
            meeting = Transduction(donor="each-max", recipient="r-min", payload="segment", every=10)
        return Search(
            space, self.likelihood, steps, size, dishes,
            meetings=[meeting] if self.transfer and dishes > 1 else [],
            initial=given, until=until, tolerance=SIGNIFICANT,
        )  # fmt: skip


def _score_first(dish: Dish) -> Population | None:
    return None if dish.phase else dish.members
