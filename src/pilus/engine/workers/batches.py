"""Scoring a batch on workers: threads for compiled work, processes or an executor otherwise."""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias, cast

import numpy as np

from pilus.cores import BLAS_LIMITS, count_in
from pilus.engine.population import Genes, rows_of
from pilus.engine.protocols import Fitness, Search
from pilus.engine.trials import ERROR, Answers
from pilus.engine.workers.pool import LOST, Job, Pool
from pilus.errors import FitnessError
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import clock

# The least work that is worth sending, and the most that goes into one task.
THREAD_SECONDS = 0.0005
CLUSTER_SECONDS = 0.5
CHUNK_SECONDS = 0.25
# After a batch this short, the next few are not timed: that would take a good part of their time.
UNTIMED_SECONDS, UNTIMED_BATCHES = 2e-5, 15

EvaluationId: TypeAlias = tuple[int, ...]
Parts: TypeAlias = Generator[tuple[Ints, Floats] | None]


class Slicer:
    """Scores a slow batch a slice at a time, which lets the clock and checkpoints through."""

    def __init__(self) -> None:
        self._most, self._untimed = 1, 0
        self.row_seconds = 0.0

    def score(
        self, fitness: Fitness, genes: Genes, rows: Ints, evaluation_id: EvaluationId
    ) -> tuple[Ints, Floats]:
        """The first of the rows, and their values."""
        if len(rows) > self._most and not fitness.batched:
            rows = rows[: self._most]
        if self._untimed:
            self._untimed -= 1
            return rows, fitness.score(genes, rows, evaluation_id)
        began = clock()
        values = fitness.score(genes, rows, evaluation_id)
        self.row_seconds = (clock() - began) / len(rows)
        # It takes a slice of the full size to show that a larger one is safe.
        if len(rows) >= self._most or self.row_seconds * self._most > CHUNK_SECONDS:
            self._most = min(int(CHUNK_SECONDS / (self.row_seconds + 1e-12)) + 1, 16 * self._most)
        elif fitness.compiled and self.row_seconds * len(rows) < UNTIMED_SECONDS:
            self._untimed = UNTIMED_BATCHES
        return rows, values


class Batches:
    """Shares out batches. A row's score does not depend on its chunk, so sizes follow the clock."""

    def __init__(self, workers: int, executor: Any, timeout: float | None, own: Slicer) -> None:
        self._cost = own
        self.pool, self.timeout, self.remote = (
            Pool(workers, executor),
            timeout,
            executor is not None,
        )
        local = not self.remote and self.pool.slots > 1
        self.threads = ThreadPoolExecutor(self.pool.slots, "pilus") if local else None
        self.task_seconds: dict[str, float] = {}
        """How long a task of each name has lately taken."""
        self._job: tuple[Fitness, Job] | None = None

    def close(self) -> None:
        if self.threads:
            self.threads.shutdown(cancel_futures=True)

    def blas_held(self, fitness: Fitness) -> AbstractContextManager[Any]:
        """Hold BLAS to one thread while our own threads do the work, or the two would multiply."""
        if self.threads is None or (fitness.external and not fitness.compiled):
            return nullcontext()
        if all(count_in(name) == 1 for name in BLAS_LIMITS):  # as a command sets them
            return nullcontext()
        from threadpoolctl import threadpool_limits

        return cast(AbstractContextManager[Any], threadpool_limits(1, "blas"))

    def wants(self, fitness: Fitness, count: int) -> bool:
        """Whether to share a batch of `count` rows."""
        if self.timeout is not None or not fitness.compiled:
            return True
        least = CLUSTER_SECONDS if self.remote else 2 * THREAD_SECONDS
        return count > 1 and count * self._cost.row_seconds >= least

    def parts(self, search: Search, genes: Genes, rows: Ints, evaluation_id: EvaluationId) -> Parts:
        """Yield (rows, values) in the rows' order, and None now and then while waiting."""
        fitness = search.fitness
        chunks = np.array_split(rows, self._chunk_count(fitness, len(rows)))
        if fitness.compiled and self.threads and self.timeout is None:
            return self._on_threads(self.threads, fitness, genes, chunks, evaluation_id)
        return self._on_pool(search, genes, chunks, evaluation_id)

    def one_by_one(
        self, search: Search, take: Callable[[int], list[tuple[Genes, EvaluationId]]]
    ) -> Generator[tuple[Genes, Floats] | None]:
        """Keep each worker on one genome from `take(idle workers)`, and yield each as it ends."""
        tasks: list[Any] = take(self.pool.slots)
        row, running = np.arange(1), len(tasks)
        job = Job(partial(_score, search.fitness, self.timeout, not self.remote))
        with closing(self.pool.run(job, tasks)) as finishing:
            for finished in finishing:
                if finished is None:
                    yield None
                else:
                    index, answer = finished
                    genes, tasks[index], running = tasks[index][0], None, running - 1
                    if answer is LOST:
                        yield genes, self._failed(search, genes, row, "killed its worker, or hung")
                    else:
                        for part in self._answered(search, genes, row, *answer):
                            yield part and (genes, part[1])
                more = take(self.pool.slots - running)
                tasks += more
                running += len(more)

    def _chunk_count(self, fitness: Fitness, count: int) -> int:
        slots = self.pool.slots
        if fitness.batched:
            return 1 if fitness.noisy else min(count, slots)
        if not self._cost.row_seconds:
            return min(count, 16 * slots)
        seconds = count * self._cost.row_seconds
        if fitness.compiled and seconds < slots * THREAD_SECONDS:
            return min(count, 1 + int(seconds / THREAD_SECONDS))
        return min(count, slots * (1 + int(seconds / slots / CHUNK_SECONDS)))

    def _on_threads(
        self, threads: ThreadPoolExecutor, fitness: Fitness, genes: Genes, chunks: list[Ints],
        evaluation_id: EvaluationId,
    ) -> Parts:  # fmt: skip
        futures = [
            threads.submit(_timed, fitness, genes, chunk, own)
            for chunk, own in zip(chunks, _evaluation_ids(evaluation_id, chunks), strict=True)
        ]
        try:
            for chunk, future in zip(chunks, futures, strict=True):
                values, seconds = future.result()
                self._cost.row_seconds = seconds / len(chunk)
                yield chunk, values
        finally:
            for future in futures:
                future.cancel()

    def _on_pool(
        self, search: Search, genes: Genes, chunks: list[Ints], evaluation_id: EvaluationId
    ) -> Parts:
        fitness = search.fitness
        if self._job is None or self._job[0] is not fitness:
            self._job = fitness, Job(partial(_score, fitness, self.timeout, not self.remote))
        evaluation_ids = _evaluation_ids(evaluation_id, chunks)
        tasks = [
            (rows_of(genes, chunk), own) for chunk, own in zip(chunks, evaluation_ids, strict=True)
        ]
        answers: dict[int, Any] = {}
        lost: list[int] = []
        told = 0
        with closing(self.pool.run(self._job[1], tasks)) as finishing:
            for finished in finishing:
                if finished is None:
                    yield None
                elif finished[1] is LOST:
                    lost.append(finished[0])
                else:
                    answers[finished[0]] = finished[1]
                while told in answers:
                    yield from self._answered(search, genes, chunks[told], *answers.pop(told))
                    told += 1
        for index in range(told, len(chunks)):
            chunk = chunks[index]
            if index not in lost:
                yield from self._answered(search, genes, chunk, *answers[index])
            elif len(chunk) == 1:
                yield chunk, self._failed(search, genes, chunk, "killed its worker, or hung")
            else:  # find the genome that does it
                yield from self._on_pool(
                    search, genes, np.array_split(chunk, 2), evaluation_ids[index]
                )

    def _answered(
        self, search: Search, genes: Genes, chunk: Ints, runs: list[Floats | None], seconds: float
    ) -> Parts:
        self._cost.row_seconds = seconds / len(chunk)
        for rows, values in zip(np.split(chunk, len(runs)), runs, strict=True):
            late = f"took longer than the timeout of {self.timeout} s"
            yield rows, self._failed(search, genes, rows, late) if values is None else values

    def _failed(self, search: Search, genes: Genes, rows: Ints, cause: str) -> Floats:
        if not search.fitness.rank_failures:
            genome = search.space.decode(genes, int(rows[0]))
            where = "the genome" if len(rows) == 1 else "a batch that starts with"
            raise FitnessError(f"the fitness {cause}\non {where} {genome!r:.2000}", genome)
        notes = {row: {ERROR: f"the fitness {cause}"} for row in range(len(rows))}
        return Answers.of(np.full((len(rows), 1), np.nan), None, notes)


def _evaluation_ids(evaluation_id: EvaluationId, chunks: list[Ints]) -> list[EvaluationId]:
    first, evaluation_ids = evaluation_id[-1], []
    for chunk in chunks:
        evaluation_ids.append((*evaluation_id[:-1], first))
        first += len(chunk)
    return evaluation_ids


def _timed(
    fitness: Fitness, genes: Genes, rows: Ints, evaluation_id: EvaluationId
) -> tuple[Floats, float]:
    began = clock()
    values = fitness.score(genes, rows, evaluation_id)
    return values, clock() - began


def _score(
    fitness: Fitness, timeout: float | None, may_die: bool, task: tuple[Genes, EvaluationId]
) -> tuple[list[Floats | None], float]:
    """In a worker: the values of each call, None where it was overdue; and the seconds taken."""
    genes, evaluation_id = task
    rows = np.arange(len(genes[0]))
    if timeout is None:
        values, seconds = _timed(fitness, genes, rows, evaluation_id)
        return [values], seconds

    from pilus.engine.workers.deadline import within

    fitness.prepare()
    began = perf_counter()
    calls = np.split(rows, 1 if fitness.batched else len(rows))
    runs = [
        within(timeout, partial(fitness.score, genes, call, own), may_die)
        for call, own in zip(calls, _evaluation_ids(evaluation_id, calls), strict=True)
    ]
    return runs, perf_counter() - began
