"""Tasks that a step hands to the loop, and the progress bar."""

import io
import math
import os
import signal
import threading
from functools import partial
from itertools import count, cycle

import pytest

import pilus
from contract import assert_repeatable
from pilus.align.examples import simulate as family
from pilus.align.examples import unaligned
from pilus.api.options import RunOptions
from pilus.api.run import run_plan
from pilus.engine import loop, runner
from pilus.engine.protocols import Fitness, Search, Work, stage
from pilus.engine.storage.describe import Settings
from pilus.engine.tasks import Tasks, TaskState
from pilus.engine.workers import tasks as workers
from pilus.engine.workers.batches import Batches, Slicer
from pilus.motif.examples import planted
from pilus.numerics.streams import generator
from pilus.phylo.examples import simulate


def search(on_stretch=lambda: None, **options):
    """Each member is replaced by the best of 3 random draws, a stretch for each."""

    class Squares(Fitness):
        def score(self, genes, rows, evaluation_id):
            return (genes[0][rows] ** 2).sum(axis=1, keepdims=True)

    def draw(stream, memory):
        on_stretch()
        drawn = memory.setdefault("drawn", [])
        drawn.append(generator(memory.setdefault("stream", stream.copy())).uniform(-1, 1, 4))
        return min(drawn, key=lambda x: x @ x) if len(drawn) == 3 else None

    def step(dish):
        def keep(genomes):
            dish.members.genes[0][:], dish.members.changed[:] = genomes, True
            return Work(finished=False)

        if dish.phase:
            return dish.members if dish.phase == 1 else None
        return Tasks("draws", draw, [dish.task_stream(row) for row in range(5)], keep)

    plan = Search(pilus.Real(-1, 1, 4), Squares(), [step], 5)
    return run_plan(
        plan, Settings.of({}), RunOptions(**{"seed": 1, "max_generations": 4} | options)
    )


def test_tasks_give_one_answer_on_any_workers_and_across_a_resume(tmp_path):
    assert_repeatable(search, tmp_path)
    assert search().history["mean"].nunique() == 5


def test_brief_tasks_may_change_their_own_rows(tmp_path):
    class Sum(Fitness):
        def score(self, genes, rows, evaluation_id):
            return genes[0][rows].sum(axis=1, keepdims=True)

    def step(dish):
        def halve(row, memory):
            dish.members.genes[0][row] /= 2
            dish.members.scores[row] /= 2
            return row

        return Tasks("halves", halve, range(5), lambda rows: None, brief=True)

    def run(**options):
        plan = Search(pilus.Real(0, 1, 4), Sum(), [step], 5)
        return run_plan(plan, Settings.of({}), RunOptions(seed=1, max_generations=4, **options))

    assert_repeatable(run, tmp_path)
    means = run().history["mean"]
    assert means[4] == means[0] / 16


def test_an_interruption_comes_between_stretches_and_none_is_done_twice(tmp_path):
    stretches = []

    def note():
        stretches.append(None)
        if len(stretches) == 23:
            signal.raise_signal(signal.SIGINT)

    with pytest.warns(RuntimeWarning, match="interrupted"):
        assert search(note, checkpoint=tmp_path).stop_reason == "interrupted"
    assert len(stretches) == 23
    assert search(note, checkpoint=tmp_path).fitness == search().fitness
    assert len(stretches) == 4 * 5 * 3


def test_the_bar_shows_tasks_and_generations_and_then_vanishes(monkeypatch):
    terminal = io.StringIO()
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(runner, "TICK_SECONDS", 1e-3)
    search(progress=False)
    assert not terminal.getvalue()
    search(progress=True, max_generations=300)
    assert "draws: " in terminal.getvalue()
    assert " of 5" in terminal.getvalue()
    assert "evaluations " in terminal.getvalue()
    assert terminal.getvalue().rindex("\x1b[?25h") > terminal.getvalue().rindex("\x1b[?25l")


GENES, PROTEINS = simulate(12, 200, 1)[0], unaligned(family(8, 40))
POINTS = [(k * k % 97, k * 31 % 89) for k in range(60)]
TOOLS = {
    "phylo": partial(pilus.phylo.infer, GENES, bootstrap=2, stall=1),
    "align": partial(pilus.align.refine, PROTEINS),
    "tsp": partial(pilus.tsp.solve, POINTS, population=10),
    "motif": partial(pilus.motif.discover, planted(60, 40, {"ACGGTTCA": 0.8}), motifs=1, dishes=1),
    "gp": partial(pilus.gp.fit, POINTS, [x * y for x, y in POINTS], max_generations=3),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_run_cut_short_at_any_moment_writes_a_valid_answer(tool, tmp_path, monkeypatch):
    whole = TOOLS[tool](seed=1)
    for looks in 1, 2, 3, 5, 8, 13, 21, 34, 55, 89:
        path, clock = tmp_path / f"{looks}.npz", count(1)

        def attend(self, looks=looks, clock=clock):
            if next(clock) >= looks and self.loop.has_answer:
                self.loop.reason = "max_time"

        with monkeypatch.context() as patch:  # the loop attends between all stretches
            patch.setattr(runner.Runner, "attend", attend)
            patch.setattr(loop, "perf_counter", cycle([math.inf, -math.inf]).__next__)
            result = TOOLS[tool](seed=1, checkpoint=path)
        result.save(tmp_path / "out", report=looks == 1)
        if tool == "phylo":
            again = pilus.phylo.infer(
                GENES, tree=result.newick, model=result.fitted_model, score=True, fixed_lengths=True
            )
            assert again.log_likelihood == pytest.approx(result.log_likelihood, rel=1e-5)
        elif tool == "align":
            assert unaligned(result.best) == PROTEINS
            assert len(set(map(len, result.best.values()))) == 1
        elif tool == "tsp":
            assert pilus.tsp.length(POINTS, result.tour) == pytest.approx(result.length)
        assert TOOLS[tool](seed=1, checkpoint=path).fitness == whole.fitness


@pytest.mark.parametrize("long", [False, True])
def test_tasks_in_python_go_to_processes_only_if_they_take_long(long, monkeypatch):
    monkeypatch.setattr("pilus.engine.workers.tasks.PROCESS_SECONDS", 1e-9 if long else 1e9)
    found = []

    def step(dish):
        return Tasks("ids", lambda k, _: [k, os.getpid()], range(9), found.extend, in_python=True)

    plan = stage(pilus.Real(0, 1), Fitness(), step)
    run_plan(plan, Settings.of({}), RunOptions(workers=2))
    assert [k for k, _ in found] == list(range(9))
    assert (found[-1][1] != os.getpid()) == long


def test_tasks_that_proved_tiny_stay_in_one_thread_until_they_grow(monkeypatch):
    now, size, threads = threading.local(), [0.0], []
    monkeypatch.setattr(workers, "thread_time", lambda: getattr(now, "seconds", 0.0))

    def task(item, memory):
        now.seconds = getattr(now, "seconds", 0.0) + size[0]
        threads.append(threading.current_thread() is threading.main_thread())
        return item

    shared, in_turn = Batches(2, None, None, Slicer()), []
    for size[0] in 1e-6, 1e-6, 1.0:
        state, threads[:] = TaskState(), []
        while len(state.answers) < 6:
            workers.share_tasks(shared, bool, Tasks("toy", task, range(6), list), state)
        assert state.finished() == list(range(6))
        in_turn.append(sum(threads))
    shared.close()
    assert in_turn == [0, 6, 1]
