"""`pilus.phylo.infer_many`: a tree for each of many alignments, as the tasks of one run."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import warnings
from functools import partial
from time import perf_counter

from pilus.api.result import Record
from pilus.api.run import run_plan, settings_of
from pilus.engine.dish import Dish
from pilus.engine.loop import Loop
from pilus.engine.protocols import Memory, stage
from pilus.engine.runner import Timing
from pilus.engine.stops import Stops
from pilus.engine.storage.describe import describe, plain
from pilus.engine.tasks import Tasks, TaskState, run_stretch
from pilus.errors import InputError
from pilus.options import front_door
from pilus.phylo.analysis import Analysis
from pilus.phylo.data.matrix import short_names, sources_of
from pilus.phylo.data.taxa import Branch
from pilus.phylo.inference import doubts
from pilus.phylo.options import PhyloOptions
from pilus.phylo.plan import REVISIONS
from pilus.phylo.result import GeneTrees
from pilus.phylo.support.alrt import sh_alrt

STRETCH_SECONDS = 0.1
MOST_FAULTS = 10
MANY = 50
"""So many alignments of any size are worth processes, since each takes some Python."""
_KEPT = (
    "model fitted_model taxa sites bic tree_length support saturated outgroup_is_clade consensus"
)


@front_door(PhyloOptions)
def infer_many(options: PhyloOptions) -> GeneTrees:
    """Find a tree for each alignment of a list. The stops hold for all of them together."""
    if (
        options.max_evaluations
        or options.max_generations is not None
        or options.patience
        or options.target is not None
    ):
        raise InputError("of the stops, only max_time holds for many alignments; or lower stall")
    sources = sources_of(options.alignment)
    names, analyses, faults = short_names(sources), [], []
    for source in sources:
        try:
            analyses.append(Analysis([source], options, alone=False))
        except InputError as error:
            faults.append(str(error))
    if faults:
        count = f"{len(faults):,} of the {len(sources):,} alignments cannot be used:"
        raise InputError("\n".join([count, *faults[:MOST_FAULTS]]))
    options = dataclasses.replace(options, workers=min(each.workers for each in analyses))
    inputs = json.dumps(describe([names, [analysis.settings for analysis in analyses]]))
    digest = f"{len(names)}, sha256:{hashlib.sha256(inputs.encode()).hexdigest()[:16]}"
    settings = settings_of(options, REVISIONS[options.method], alignments=digest)

    def all_trees(dish: Dish) -> Tasks:
        seeded = [(analysis, int(dish.task_stream(k)[0])) for k, analysis in enumerate(analyses)]
        small = len(analyses) >= MANY or all(x.plan.likelihood.in_python for x in analyses)
        keep = partial(dish.memory.__setitem__, "trees")
        return Tasks("alignments", _one_tree, seeded, keep, in_python=small)

    plan = stage(analyses[0].plan.space, analyses[0].plan.likelihood, all_trees)
    result = run_plan(plan, settings, options, timing=Timing(analyses[-1].began))
    dish = result.state.dishes[0]
    answers = dish.tasks.answers if dish.tasks else dict(enumerate(dish.memory.get("trees", ())))
    trees = [{"alignment": names[k]} | answers[k] for k in sorted(answers)]
    for tree in trees:
        for message in doubts(tree):
            warnings.warn(f"{tree['alignment']}: {message}", stacklevel=3)
    return GeneTrees.of(
        result,
        best=[tree["newick"] for tree in trees],
        fitness=sum(tree["log_likelihood"] for tree in trees),
        evaluations=sum(tree["evaluations"] for tree in trees),
        stop_reason="completed" if len(trees) == len(names) else result.stop_reason,
        trees=trees,
        unfinished=[name for k, name in enumerate(names) if k not in answers],
    )


def _one_tree(item: tuple[Analysis, int], memory: Memory) -> Record | None:
    """The task of one alignment. It runs the plan for a while, which no result depends on."""
    analysis, seed = item
    plan, supports = analysis.plan, list[dict[Branch, float]]()
    loop = Loop(plan, Stops(), seed, memory.get("state"))
    loop.alarm, loop.attend = (
        perf_counter() + STRETCH_SECONDS,
        partial(setattr, loop, "reason", "paused"),
    )
    while asked := loop.ask():
        dish, rows = asked
        loop.tell(dish, rows, dish.fitness.score(dish.batch.genes, rows, loop.evaluation_id(dish)))
    state = memory["state"] = loop.state
    state.dishes = [dataclasses.replace(dish) for dish in state.dishes]  # without their inputs
    if loop.reason == "paused":
        return None
    if analysis.tests_branches:
        tasks = sh_alrt(seed, plan.likelihood, plan.tree_so_far(state), supports.append)
        done = memory.setdefault("tests", TaskState())
        run_stretch(tasks, done)
        if len(done.answers) < len(tasks.items):
            return None
        tasks.then(done.finished())
    answer = analysis.answer(state, supports[0] if supports else None)
    plan.likelihood.release()
    found = {
        "newick": answer["best"],
        "log_likelihood": answer["fitness"],
        "evaluations": state.evaluations,
    }
    return dict(plain(found | {key: answer[key] for key in _KEPT.split()}))
