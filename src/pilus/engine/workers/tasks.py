"""Running a step's tasks on the threads, or on the user's executor."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from time import perf_counter, thread_time
from typing import Any

from pilus.engine.protocols import Memory
from pilus.engine.tasks import Tasks, TaskState, run_stretch
from pilus.engine.workers import batches
from pilus.engine.workers.batches import Batches
from pilus.engine.workers.pool import LOST, Job, Pool
from pilus.engine.workers.threads import Threads
from pilus.errors import FitnessError
from pilus.numerics.jit import clock

# How long a worker keeps an unfinished task before the loop gets to save it.
THREAD_SECONDS = 0.1
CLUSTER_SECONDS = 4.0
PROCESS_SECONDS = 3.0
"""The work in Python that is worth starting processes for."""


def share_tasks(
    shared: Batches, stopped: Callable[[], bool], tasks: Tasks, state: TaskState
) -> None:
    """Run the tasks until all are done, or until `stopped`, which also attends to the clock."""
    if shared.threads and tasks.in_python and not _outlast(stopped, tasks, state):
        return
    left = len(tasks.items) - len(state.answers)
    if left < 2 or not (shared.threads or (shared.remote and not tasks.brief)):
        run_stretch(tasks, state)
    elif shared.threads and not tasks.in_python:
        _on_threads(shared, shared.threads, stopped, tasks, state)
    else:
        _on_pool(shared.pool, CLUSTER_SECONDS, stopped, tasks, state)


def _on_threads(
    shared: Batches, threads: ThreadPoolExecutor, stopped: Callable[[], bool], tasks: Tasks,
    state: TaskState,
) -> None:  # fmt: skip
    """Share the tasks, unless the last ones of their name were too short to be worth it."""
    sizes: list[float] = []

    def timed(item: Any, memory: Memory) -> Any:
        began = thread_time()
        answer = tasks.function(item, memory)
        sizes.append(thread_time() - began)
        return answer

    own, slots = tasks._replace(function=timed), shared.pool.slots
    if shared.task_seconds.get(tasks.name, math.inf) < batches.THREAD_SECONDS / 5:
        run_stretch(own, state)
    elif tasks.brief:
        answers = Threads(threads, slots).map(lambda item: timed(item, {}), tasks.items)
        state.answers = dict(enumerate(answers))
    else:
        _on_pool(Pool(slots, threads), THREAD_SECONDS, stopped, own, state)
    if sizes:
        shared.task_seconds[tasks.name] = sum(sizes) / len(sizes)


def _on_pool(
    pool: Pool, seconds: float, stopped: Callable[[], bool], tasks: Tasks, state: TaskState
) -> None:
    places = [index for index in range(len(tasks.items)) if index not in state.answers]
    job = Job(partial(_work, tasks.function, seconds))
    items = [(tasks.items[index], state.memories.get(index, {})) for index in places]
    with closing(pool.run(job, items)) as finishing:
        for finished in finishing:
            if finished is not None:
                turn, index = finished[0], places[finished[0]]
                if finished[1] is LOST:
                    raise FitnessError(f"{tasks.name}: task {index + 1} failed: {LOST}")
                answer, memory = finished[1]
                state.note(index, answer, memory)
                items[turn] = None, {}
                if answer is None:
                    places.append(index)
                    items.append((tasks.items[index], memory))
            if stopped():
                return


def _outlast(stopped: Callable[[], bool], tasks: Tasks, state: TaskState) -> bool:
    """Work in this thread, until it shows that the tasks that are left will take long."""
    began, first = clock(), len(state.answers)
    while left := len(tasks.items) - len(state.answers):
        seconds, done = clock() - began, len(state.answers) - first
        if seconds > PROCESS_SECONDS / 10 and seconds * left > PROCESS_SECONDS * max(done, 1):
            return True
        run_stretch(tasks, state)
        if stopped():
            break
    return False


def _work(
    function: Callable[[Any, Memory], Any], seconds: float, task: tuple[Any, Memory]
) -> tuple[Any, Memory]:
    """In a worker: some stretches of a task, on a copy of its memory."""
    item, memory, end = task[0], copy.deepcopy(task[1]), perf_counter() + seconds
    while (answer := function(item, memory)) is None and perf_counter() < end:
        pass
    return answer, memory if answer is None else {}
