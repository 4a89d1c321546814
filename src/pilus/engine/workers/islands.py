"""Running whole dishes side by side: on threads for a generation, on a cluster between meetings."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from time import perf_counter

from pilus.engine.dish import UNLIMITED, Dish
from pilus.engine.loop import IDLE_LIMIT, Loop, Report, report, steps_of
from pilus.engine.protocols import Search, Step
from pilus.engine.workers import batches
from pilus.engine.workers.pool import LOST, POLL_SECONDS, Job
from pilus.engine.workers.threads import Threads

STRETCH_SECONDS = 4.0

Trail = list[tuple[int, bool, Report]]


class Islands:
    """Moves the dishes to the end of their own steps, which the loop then finds done.

    Dishes share nothing between meetings, so the order of their work cannot matter. Only a limit
    on evaluations ties them together; under one, the loop keeps them and shares out batches.

    `attend` looks at the clock without saving, and says whether a checkpoint is due.
    """

    def __init__(self, loop: Loop, shared: batches.Batches, attend: Callable[[], bool]) -> None:
        self._loop, self._shared, self._attend = loop, shared, attend
        self._job: tuple[Search, Job] | None = None
        self._dish_seconds = 0.0
        self._left_at: float | None = None

    def __call__(self) -> None:
        loop, shared = self._loop, self._shared
        state, fitness = loop.state, loop.search.fitness
        if self._left_at is not None:  # the loop did the last generation itself
            self._dish_seconds = (perf_counter() - self._left_at) / len(state.dishes)
        self._left_at = None
        if state.met or (len(state.dishes) < 2 and not fitness.by_dish):
            return
        if fitness.by_dish:
            return self._on_cluster(1)
        untimed = state.search_progress.generation < 1
        if shared.threads and fitness.compiled:
            if untimed or self._dish_seconds >= batches.THREAD_SECONDS:
                return self._on_threads(shared.threads)
        elif shared.remote and fitness.compiled:
            work = self._dish_seconds * len(state.dishes) * self._span()
            if untimed or work >= batches.CLUSTER_SECONDS:
                return self._on_cluster(1 if untimed else self._span())
        elif shared.remote and len(state.dishes) >= shared.pool.slots and not fitness.rank_failures:
            return self._on_cluster(1 if untimed else self._span())
        self._left_at = perf_counter()

    def _unfinished(self) -> list[Dish]:
        if self._loop.reason:
            return []
        return [d for d in self._loop.state.dishes if d.waiting or d.step < len(self._loop.steps)]

    def _on_threads(self, threads: ThreadPoolExecutor) -> None:
        loop, state = self._loop, self._loop.state
        evaluation_id, seconds = (state.seed, state.search), 0.0
        halt = [False]
        team = Threads(threads, self._shared.pool.slots + 1)  # this thread only waits

        def halted() -> bool:
            return halt[0] or loop.reason is not None

        while dishes := self._unfinished():
            others = state.evaluations - sum(dish.evaluations for dish in dishes)
            halt[0] = False
            futures = [
                threads.submit(team.member, _grow, dish, loop.steps, evaluation_id, halted)
                for dish in dishes
            ]
            try:
                while not halt[0]:
                    done, pending = wait(futures, POLL_SECONDS, FIRST_EXCEPTION)
                    state.evaluations = others + sum(dish.evaluations for dish in dishes)
                    halt[0] = not pending or any(f.exception() for f in done) or self._attend()
            finally:
                halt[0] = True
                wait(futures)
                state.evaluations = others + sum(dish.evaluations for dish in dishes)
            seconds += sum(future.result() for future in futures)
            if perf_counter() >= loop.alarm or self._unfinished():
                loop.attend()
        self._dish_seconds = seconds / len(state.dishes)

    def _span(self) -> int:
        """The generations up to the next meeting or possible stop, this one included."""
        loop, state = self._loop, self._loop.state
        if loop.on_generation or any(d.step or d.phase for d in state.dishes if not d.settled):
            return 1
        finished = state.search_progress.generation
        return int(
            min(
                loop.stops.room(state.progress),
                loop.search.until.room(state.search_progress),
                max(IDLE_LIMIT - state.idle, 1),
                1 + STRETCH_SECONDS / (self._dish_seconds + 1e-9),
                *(meeting.every - finished % meeting.every for meeting in loop.search.meetings),
            )
        )

    def _on_cluster(self, span: int) -> None:
        loop, state, search = self._loop, self._loop.state, self._loop.search
        if self._job is None or self._job[0] is not search:
            self._job = search, Job(partial(_stretch, search, (state.seed, state.search)))
        seconds = 0.0
        while self._unfinished():
            dishes = state.dishes if span > 1 else self._unfinished()
            others = state.evaluations - sum(dish.evaluations for dish in dishes)
            answers: dict[int, tuple[Dish, Trail, float]] = {}
            tasks = [(dataclasses.replace(dish), span) for dish in dishes]
            with closing(self._shared.pool.run(self._job[1], tasks)) as finishing:
                for finished in finishing:
                    if finished is not None and finished[1] is LOST:
                        search.fitness.lose(lost := dishes[finished[0]], LOST)
                        lost.step = len(loop.steps)
                        answers[finished[0]] = lost, [], 0.0
                    elif finished is not None:
                        answers[finished[0]] = finished[1]
                    if perf_counter() >= loop.alarm:
                        loop.attend()
                    if loop.reason:  # the state is still as it was before the stretch
                        return
            grown, trails, spent = zip(*(answers[i] for i in range(len(dishes))), strict=True)
            for evaluations, settled, reports in (
                zip(*ends, strict=True) for ends in zip(*trails, strict=True)
            ):
                if all(settled):
                    break
                state.evaluations = others + sum(evaluations)
                loop.close_generation(reports)
            for dish in grown:
                dish.bind(search)
                state.dishes[dish.index] = dish
            state.evaluations = others + sum(dish.evaluations for dish in grown)
            seconds += sum(spent)
        self._dish_seconds = seconds / len(state.dishes) / span


def _grow(
    dish: Dish, steps: Sequence[Step], evaluation_id: tuple[int, int], halted: Callable[[], bool]
) -> float:
    """Finish a dish's generation unless halted, and give the seconds that it took."""
    began = perf_counter()
    fitness, dish.allowance = dish.fitness, UNLIMITED
    slicer = dish.cache.setdefault("slicer", batches.Slicer())
    while (dish.waiting or dish.step < len(steps)) and not halted():
        if not dish.waiting:
            dish.advance(steps)
        elif len(rows := dish.unscored()):
            own = (*evaluation_id, dish.index, dish.evaluations)
            dish.commit(*slicer.score(fitness, dish.batch.genes, rows, own))
    return perf_counter() - began


def _stretch(
    search: Search, evaluation_id: tuple[int, int], task: tuple[Dish, int]
) -> tuple[Dish, Trail, float]:
    """In a worker: run `span` generations, and report on all but the last.

    A single long generation comes back unfinished, so that it can be saved on the way.
    """
    dish, span = task
    dish.bind(search)
    began, steps = perf_counter(), steps_of(search, dish.generation)
    deadline = began + STRETCH_SECONDS if span == 1 else math.inf
    trail: Trail = []
    for generation in range(span):
        if generation:
            trail.append((dish.evaluations, dish.settled, report(dish, summarised=True)))
            dish.begin_generation(steps)
        _grow(dish, steps, evaluation_id, lambda: perf_counter() > deadline)
    return dataclasses.replace(dish), trail, perf_counter() - began
