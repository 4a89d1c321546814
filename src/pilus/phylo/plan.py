"""The stages of a run: choose the model, make start trees, search, polish, and bootstrap."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pilus.engine.dish import Dish
from pilus.engine.population import Genes
from pilus.engine.protocols import Legacy, Memory, Search, Step, stage
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import Tag
from pilus.engine.tasks import Tasks
from pilus.numerics.arrays import Array, Stream
from pilus.numerics.streams import new_stream
from pilus.operators.transfer.transduction import Transduction
from pilus.phylo.data.topology import Tree
from pilus.phylo.likelihood.fitness import Likelihood, tree_at
from pilus.phylo.options import METHODS, PhyloOptions
from pilus.phylo.search import evolve, gaml, garli
from pilus.phylo.search.parsimony import hasty_tree, parsimony_stretch
from pilus.phylo.search.selection import PRECISION, ModelFit, best_tree, choose_model
from pilus.phylo.search.space import Trees, genes_of
from pilus.phylo.search.steps import Climb, Fit, set_trial, take_member
from pilus.phylo.support.bootstrap import replicate

REVISIONS = {method: Tag(f"phylo/{method}", 2) for method in METHODS}
DISHES, STALL, MEETING_GAP = 4, 10, 3
SIZES = {"default": 1, "gaml": gaml.SIZE, "garli": garli.SIZE}
POLISH = 0.001


@dataclass(frozen=True, eq=False)
class Stages:
    """The plan, whose `given` trees are the user's.

    Its memory holds the names of the stages that are "done", the best "tree", the fitted "models",
    the links and lengths of the "inherited" and the new "starts",
    and the trees of the "replicates".
    """

    space: Trees
    likelihood: Likelihood
    given: Genes | None
    options: PhyloOptions

    def due(self, memory: Memory) -> str | None:
        """The name of the stage that is due."""
        options = self.options
        wanted = {
            "model": len(self.likelihood.models) > 1,
            "starts": not options.score and options.start_trees == "parsimony",
            "search": not options.score,
            "polish": True,
            "bootstrap": options.bootstrap > 0,
        }
        return next((x for x in wanted if wanted[x] and x not in memory.get("done", ())), None)

    def search(self, memory: Memory) -> Search | None:
        space, likelihood, lengths = self.space, self.likelihood, not self.options.fixed_lengths
        tree = Tree(*memory["tree"]) if "tree" in memory else self.given and tree_at(self.given, 0)
        match self.due(memory):
            case "model":
                first = self._parsimony(1, self._try) if not tree else partial(set_trial, tree=tree)
                climb = [] if self.options.score else [Fit(evolve.ROUGH), Climb()]
                fits: list[Step] = [Fit(PRECISION, lengths), partial(choose_model, lengths)]
                return stage(space, likelihood, first, *climb, *fits)
            case "starts":
                count = self._members - len(self._starts(memory))
                return stage(space, likelihood, self._parsimony(count, _keep("starts")))
            case "search":
                return self._main(memory)
            case "polish" if tree:
                return Search(
                    space, likelihood, [], 1, opening=[take_member, Fit(POLISH, lengths)],
                    initial=genes_of(tree), until=Stops(max_generations=0),
                )  # fmt: skip
            case "bootstrap" if tree:
                count = self.options.bootstrap - len(memory.get("replicates", ()))
                one = partial(replicate, stage(space, likelihood), tree)
                step = partial(_tasks, "bootstrap replicates", one, count, _keep("replicates"))
                return stage(space, likelihood, step)
        return None

    def absorb(self, memory: Memory, dishes: Sequence[Dish], reason: str) -> None:
        name, found = self.due(memory), dishes[0].memory
        memory.setdefault("done", []).append(name)
        if name == "model":
            memory.update(tree=found["trial"], models=found["models"])
        elif name in ("starts", "bootstrap"):
            for key, trees in found.items():
                memory[key] = [*memory.get(key, ()), *trees]
        else:
            best = min((dish.best for dish in dishes), key=lambda archive: archive.score).members
            assert best is not None
            memory["tree"] = list(tree_at(best.genes, 0))
            memory.update(starts=[], inherited=[])

    def inherit(self, legacy: Legacy) -> Memory:
        """Keep the chosen model, the trees and the finished replicates."""
        memory = dict(legacy.memory)
        if legacy.revisions.get(REVISIONS[self.options.method].name, 1) == 1:
            memory = self._from_first_revision(legacy)
        if legacy.members:
            memory["tree"] = list(tree_at(legacy.members.genes, 0))
            if "search" not in memory.get("done", ()):
                shapes = zip(*legacy.members.genes[:2], strict=True)
                memory["starts"] = []
                memory["inherited"] = list(map(list, shapes))[: self._members]
        done = memory.get("done", ())
        return memory | {"done": [x for x in done if x not in ("starts", "polish", "bootstrap")]}

    def tree_so_far(self, state: State) -> Tree:
        """The best tree of a run, wherever it stopped."""
        memory, dish, best = state.plan_memory, state.dishes[0], state.best().members
        if best:
            tree = tree_at(best.genes, 0)
        elif "trial" in dish.memory:
            tree = best_tree(_all_of(dish)) or Tree(*dish.memory["trial"])
        elif "tree" in memory:
            tree = Tree(*memory["tree"])
        elif len(dish.members):
            tree = tree_at(dish.members.genes, 0)
        else:
            starts = self._starts(memory) + (dish.tasks.finished() if dish.tasks else [])
            begun = dish.tasks.memories.get(0, {}) if dish.tasks else {}
            starts = starts or [hasty_tree(new_stream(state.seed), self.likelihood.patterns, begun)]
            tree = tree_at(self.space.genes(starts[:1]), 0)
        return tree._replace(lengths=self.likelihood.mounted(tree).lengths.copy())

    def fits(self, state: State) -> list[ModelFit]:
        """The models that have been fitted."""
        rows = state.plan_memory.get("models", [])
        if self.due(state.plan_memory) == "model":
            rows = [row for family in _all_of(state.dishes[0]) for row in family.get("fits", ())]
        return [ModelFit(*row) for row in rows]

    def replicates(self, state: State) -> list[Tree]:
        """The finished bootstrap replicates."""
        trees, tasks = state.plan_memory.get("replicates", []), state.dishes[0].tasks
        running = tasks.finished() if tasks and self.due(state.plan_memory) == "bootstrap" else []
        return [Tree(*tree) for tree in trees + running]

    def _starts(self, memory: Memory) -> list[Any]:
        """The start trees so far: inherited, the user's or the model choice's; then new ones."""
        first = list(memory.get("inherited", ()))
        if self.given and not first:
            shapes = list(zip(*self.given[:2], strict=True))
            count = len(shapes) if self.options.method == "default" else self._members
            first = [shapes[row % len(shapes)] for row in range(count)]
        elif not first and "tree" in memory and self.options.start_trees == "parsimony":
            first = [memory["tree"][:2]]
        return [*first, *memory.get("starts", ())]

    @property
    def _members(self) -> int:
        """How many trees all the dishes hold."""
        size, default = SIZES[self.options.method], self.options.method == "default"
        least = -(-len(self.given[0]) // size) if self.given else 1
        return size * max(self.options.dishes or (DISHES if default else 1), least)

    def _parsimony(self, count: int, keep: Callable[[Dish, list[Any]], None]) -> Step:
        one = partial(_parsimony_task, self.likelihood)
        return partial(_tasks, "parsimony trees", one, count, keep)

    def _try(self, dish: Dish, shapes: list[Any]) -> None:
        set_trial(dish, tree_at(self.space.genes(shapes), 0))

    def _main(self, memory: Memory) -> Search:
        space, options, size = self.space, self.options, SIZES[self.options.method]
        if "tree" in memory:
            space = dataclasses.replace(space, parameters=Tree(*memory["tree"]).parameters)
        dishes, opening = self._members // size, []
        if options.method == "default":
            opening, steps = evolve.opening(), evolve.generation(options.transfer)
            until = Stops(patience=options.stall or STALL)
            meeting = Transduction(donor="each-max", topology="ring", every=MEETING_GAP)
        else:
            steps, until = list(gaml.STEPS), Stops(patience=options.stall or gaml.STALL)
            if options.method == "garli":
                steps, until = garli.steps(options.stall or garli.STALL), Stops()
            meeting = Transduction(donor="each-max", recipient="r-min", payload="segment", every=10)
        return Search(
            space, self.likelihood, steps, size, dishes,
            meetings=[meeting] if options.transfer and dishes > 1 else [], opening=opening,
            initial=space.genes(self._starts(memory)), until=until, tolerance=evolve.SIGNIFICANT,
        )  # fmt: skip

    def _from_first_revision(self, legacy: Legacy) -> Memory:
        """Release 0.1.0 counted its stages, and ran the replicates as dishes."""
        old, models = legacy.memory, self.likelihood.models
        names = ["model"] * (len(models) > 1) + ["search"] * (not self.options.score) + ["polish"]
        done = old.get("done", 0)
        batches = list(old.get("replicates", ()))
        if len(names) + len(batches) == done:
            batches += [d.members.genes for d in legacy.dishes if d.settled]
        trees = [list(tree) for genes in batches for tree in zip(*genes, strict=True)]
        return {
            "done": names[:done],
            "tree": old.get("tree") or list(tree_at(legacy.dishes[0].members.genes, 0)),
            "models": [
                [m.name, *row] for m, row in zip(models, old.get("models", ()), strict=False)
            ],
            "replicates": trees[: self.options.bootstrap],
        }


def _tasks(
    name: str, function: Callable[[Stream, Memory], Any], count: int,
    keep: Callable[[Dish, list[Any]], None], dish: Dish,
) -> Tasks:  # fmt: skip
    """The step of some tasks that differ only in their random streams."""
    return Tasks(name, function, list(map(dish.task_stream, range(count))), partial(keep, dish))


def _keep(key: str) -> Callable[[Dish, list[Any]], None]:
    return lambda dish, answers: dish.memory.update({key: answers})


def _parsimony_task(likelihood: Likelihood, stream: Stream, memory: Memory) -> list[Array] | None:
    return parsimony_stretch(
        stream.copy(), likelihood.patterns, likelihood.patterns.weights, memory
    )


def _all_of(dish: Dish) -> list[Memory]:
    """The answers and the memories of a dish's tasks of fitting models."""
    if not dish.tasks or "trial" not in dish.memory:
        return []
    return [*dish.tasks.finished(), *dish.tasks.memories.values()]
