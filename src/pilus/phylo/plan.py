"""The stages of a run: choose the model, make start trees, search, polish, and resample."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pilus.api.result import Record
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
from pilus.phylo.legacy import from_first_revision, upgrade_best, upgraded
from pilus.phylo.likelihood.fitness import Likelihood, tree_at
from pilus.phylo.likelihood.workspace import LONGEST, SHORTEST
from pilus.phylo.options import METHODS, PhyloOptions
from pilus.phylo.search import evolve, gaml, garli
from pilus.phylo.search.merging import merge_partitions
from pilus.phylo.search.parsimony import hasty_tree, parsimony_stretch
from pilus.phylo.search.selection import PRECISION, ModelFit, choose_models, take_best
from pilus.phylo.search.space import Trees, genes_of
from pilus.phylo.search.steps import Fit, constrain, set_trial, take_member
from pilus.phylo.summary import group_name
from pilus.phylo.support import ultrafast
from pilus.phylo.support.bootstrap import replicate
from pilus.phylo.support.splits import Shape

REVISIONS = {method: Tag(f"phylo/{method}", 4) for method in METHODS}
DISHES, STALL, MEETING_GAP = 4, 10, 3
OUTBREAK_DISHES, OUTBREAK_STALL = 2, 3
"""For near-identical sequences, whose first climb seldom leaves much to gain."""
OUTBREAK_SHARE, OUTBREAK_SHARE_A_TIP = 0.15, 0.002
"""Their most variable sites, as a share of all."""
SIZES = {"default": 1, "gaml": gaml.SIZE, "garli": garli.SIZE}
POLISH, FAST_POLISH = 0.002, 0.02


@dataclass(frozen=True, eq=False)
class Stages:
    """The plan, whose `given` trees are the user's.

    Its memory holds the names of the stages that are "done", the best "tree", the fitted "models",
    the links and lengths of the "inherited" and the new "starts" and of the trees that the search
    "met", the trees of the "replicates", and the state of the "ultrafast" bootstrap.
    """

    space: Trees
    likelihood: Likelihood
    given: Genes | None
    options: PhyloOptions

    def due(self, memory: Memory) -> str | None:
        """The name of the stage that is due."""
        options, parts = self.options, self.likelihood.parts
        wanted = {
            "model": any(len(x.models) > 1 for x in parts) or (options.merge and len(parts) > 1),
            "starts": not options.score and options.start_trees == "parsimony",
            "search": not options.score,
            "polish": True,
            "ufboot": options.ufboot > 0,
            "bootstrap": options.bootstrap > 0,
        }
        return next((x for x in wanted if wanted[x] and x not in memory.get("done", ())), None)

    def search(self, memory: Memory) -> Search | None:
        space, likelihood, lengths = self.space, self.likelihood, not self.options.fixed_lengths
        tree = Tree(*memory["tree"]) if "tree" in memory else self.given and tree_at(self.given, 0)
        match self.due(memory):
            case "model":
                first = self._parsimony(1, self._try) if not tree else partial(set_trial, tree=tree)
                climb = [] if self.options.score else [Fit(evolve.ROUGH), evolve.FIRST_CLIMB]
                fits: list[Step] = [Fit(5 * PRECISION, lengths), partial(choose_models, lengths)]
                if self.options.merge:
                    fits += [partial(merge_partitions, lengths), partial(choose_models, lengths)]
                return stage(space, likelihood, first, *climb, *fits)
            case "starts":
                count = self._members - len(self._starts(memory))
                return stage(space, likelihood, self._parsimony(count, _keep("starts")))
            case "search":
                return self._main(memory)
            case "polish" if tree:
                precision = FAST_POLISH if self.options.fast else POLISH
                return Search(
                    space, likelihood, [], 1, opening=[take_member, Fit(precision, lengths)],
                    initial=genes_of(tree), until=Stops(max_generations=0),
                )  # fmt: skip
            case "ufboot" if tree:
                known = stage(space, likelihood), tree, memory.get("met", []), self.options.ufboot
                return stage(space, likelihood, partial(ultrafast.ultrafast, *known))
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
            memory.update(tree=found["trial"], models=self._rows(found["fits"]))
        elif name == "ufboot":
            memory.update(ultrafast=found, met=[])
        elif name in ("starts", "bootstrap"):
            for key, trees in found.items():
                memory[key] = [*memory.get(key, ()), *trees]
        else:
            best = min((dish.best for dish in dishes), key=lambda archive: archive.score).members
            assert best is not None
            memory["tree"] = list(tree_at(best.genes, 0))
            met = [shape for dish in dishes for shape in dish.memory.get("met", ())]
            memory.update(starts=[], inherited=[], met=[*memory.get("met", ()), *met])

    def inherit(self, legacy: Legacy) -> Memory:
        """Keep the chosen model, the trees and the finished replicates."""
        memory = dict(legacy.memory)
        if legacy.revisions.get(REVISIONS[self.options.method].name, 1) == 1:
            memory = from_first_revision(self.likelihood, self.options, legacy)
        if legacy.members:
            memory["tree"] = list(tree_at(legacy.members.genes, 0))
            if "search" not in memory.get("done", ()):
                shapes = zip(*legacy.members.genes[:2], strict=True)
                memory["starts"] = []
                memory["inherited"] = list(map(list, shapes))[: self._members]
        if "tree" in memory:
            memory["tree"] = [*memory["tree"][:2], upgraded(self.likelihood, memory["tree"][2])]
        upgrade_best(self.likelihood, legacy)
        again = "starts", "polish", "ufboot", "bootstrap"
        return memory | {"done": [x for x in memory.get("done", ()) if x not in again]}

    def tree_so_far(self, state: State) -> Tree:
        """The best tree of a run, wherever it stopped."""
        memory, dish, best = state.plan_memory, state.dishes[0], state.best().members
        if best:
            tree = tree_at(best.genes, 0)
        elif "trial" in dish.memory:
            tree = Tree(*dish.memory["trial"]).copy()
            for members, choice in _choices(dish):
                take_best(tree, members, choice)
        elif "tree" in memory:
            tree = Tree(*memory["tree"])
        elif len(dish.members):
            tree = tree_at(dish.members.genes, 0)
        else:
            starts = self._starts(memory) + (dish.tasks.finished() if dish.tasks else [])
            begun = dish.tasks.memories.get(0, {}) if dish.tasks else {}
            shape = (
                starts[0]
                if starts
                else hasty_tree(new_stream(state.seed), self.likelihood.patterns, begun)
            )
            tree = tree_at(self.space.genes([shape]), 0)
            constrain(self.likelihood, tree.links, tree.lengths)
        return tree._replace(lengths=tree.lengths.clip(SHORTEST, LONGEST) * (tree.links >= 0))

    def fits(self, state: State) -> list[Record]:
        """The models that have been tried: for each group of partitions, the best first."""
        rows = state.plan_memory.get("models", [])
        if self.due(state.plan_memory) == "model":
            rows = self._rows([[own, x.get("fits", [])] for own, x in _choices(state.dishes[0])])
        keys = "model", "log_likelihood", "parameters", "bic", "pruned", "partition"
        found = [dict(zip(keys, [*row, False, ""], strict=False)) for row in rows]
        places = {row["partition"]: k for k, row in enumerate(found)}
        return sorted(found, key=lambda row: (places[row["partition"]], row["bic"]))

    def ultrafast_replicates(self, state: State) -> list[Shape]:
        """Each replicate's best tree, once the ultrafast bootstrap is done."""
        return ultrafast.replicates(state.plan_memory.get("ultrafast", {}))

    def replicates(self, state: State) -> list[Shape]:
        """The finished bootstrap replicates."""
        trees, tasks = state.plan_memory.get("replicates", []), state.dishes[0].tasks
        running = tasks.finished() if tasks and self.due(state.plan_memory) == "bootstrap" else []
        return [tree[:2] for tree in trees + running]

    def _rows(self, fits: list[Any]) -> list[list[Any]]:
        """The fits of some groups of partitions, with names in place of their parameters."""
        parts = self.likelihood.parts
        return [
            [
                parts[members[0]].model(fit.row).name,
                *fit[1:],
                group_name(self.likelihood, members) * (len(parts) > 1),
            ]
            for members, own in fits
            for fit in map(ModelFit._make, own)
        ]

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
    def _near_identical(self) -> bool:
        likelihood = self.likelihood
        share = sum(part.variable for part in likelihood.parts) / likelihood.patterns.sites
        few = share < min(OUTBREAK_SHARE, OUTBREAK_SHARE_A_TIP * likelihood.tips)
        return few or bool(likelihood.differences)

    @property
    def dishes(self) -> int:
        """Those of the search."""
        return self._members // SIZES[self.options.method]

    @property
    def _members(self) -> int:
        """How many trees all the dishes hold."""
        size, default = SIZES[self.options.method], self.options.method == "default"
        least = -(-len(self.given[0]) // size) if self.given else 1
        usual = OUTBREAK_DISHES if self._near_identical else DISHES
        return size * max(
            self.options.dishes or (usual if default and not self.options.fast else 1), least
        )

    def _parsimony(self, count: int, keep: Callable[[Dish, list[Any]], None]) -> Step:
        one = partial(_parsimony_task, self.likelihood)
        return partial(_tasks, "parsimony trees", one, count, keep)

    def _try(self, dish: Dish, shapes: list[Any]) -> None:
        set_trial(dish, tree_at(self.space.genes(shapes), 0))

    def _main(self, memory: Memory) -> Search:
        space, options, size = self.space, self.options, SIZES[self.options.method]
        if "tree" in memory:
            space = dataclasses.replace(space, parameters=Tree(*memory["tree"]).parameters)
        dishes, opening = self.dishes, []
        if options.method == "default":
            opening, steps = (
                evolve.opening(),
                evolve.generation(options.transfer, options.ufboot > 0),
            )
            stall = OUTBREAK_STALL if self._near_identical else STALL
            until = Stops(patience=options.stall or stall)
            if options.fast:
                opening, until = evolve.quick(options.transfer), Stops(max_generations=0)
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


def _tasks(
    name: str, function: Callable[[Stream, Memory], Any], count: int,
    keep: Callable[[Dish, list[Any]], None], dish: Dish,
) -> Tasks:  # fmt: skip
    """The step of some tasks that differ only in their random streams."""
    return Tasks(name, function, list(map(dish.task_stream, range(count))), partial(keep, dish))


def _keep(key: str) -> Callable[[Dish, list[Any]], None]:
    return lambda dish, answers: dish.memory.update({key: answers})


def _parsimony_task(likelihood: Likelihood, stream: Stream, memory: Memory) -> list[Array] | None:
    patterns = likelihood.patterns
    if shape := parsimony_stretch(stream.copy(), patterns, patterns.weights, memory):
        constrain(likelihood, *shape)
    return shape


def _choices(dish: Dish) -> list[tuple[list[int], Memory]]:
    """The groups whose models are being chosen, each with its task's answer or memory."""
    begun = (
        {**dish.tasks.memories, **dish.tasks.answers}
        if dish.tasks and "trial" in dish.memory
        else {}
    )
    return [
        (x["members"], x)
        for _, x in sorted(begun.items())
        if isinstance(x, dict) and "members" in x
    ]
