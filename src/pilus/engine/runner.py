"""Driving the loop: fitness calls, the clock, checkpoints, signals and the progress bar."""

from __future__ import annotations

import itertools
import logging
import math
import os
import secrets
import warnings
from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from pilus.engine import signals
from pilus.engine.dish import Dish
from pilus.engine.execution import Execution, wants_bar, worker_count
from pilus.engine.loop import Loop
from pilus.engine.population import Genes, widened
from pilus.engine.protocols import Plan
from pilus.engine.queue import Queue
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.engine.storage import checkpoint
from pilus.engine.storage.describe import Settings
from pilus.engine.storage.rescore import check_scores
from pilus.engine.storage.revisions import carry_over, outline, rearranged
from pilus.engine.tasks import Tasks, TaskState
from pilus.engine.workers.batches import Batches, Slicer
from pilus.engine.workers.islands import Islands
from pilus.engine.workers.tasks import share_tasks
from pilus.errors import (
    AnswerError,
    CheckpointError,
    FitnessError,
    InputError,
)
from pilus.formats.atomic import sole_use
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import clock

if TYPE_CHECKING:
    from pilus.engine.bar import Bar

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_COST_RATIO = 50
TICK_SECONDS = 0.2
RESCORED = 3
HOPELESS_FAILURES = 100
IDLE_SECONDS = 2.0
FINISHING_SECONDS = 0.6
CLOSING_SHARE, CLOSING_SECONDS = 0.07, 0.1
"""By how much the tasks that follow a stop may pass the time limit."""

_log = logging.getLogger("pilus")

Closing: TypeAlias = Callable[[Loop], Tasks | None]
"""Lists the tasks that follow any stop but an interruption, such as support values for a tree."""


class _Abandoned(BaseException):
    """Raised inside a fitness call by a signal. No score of the call has been stored yet."""


class Timing(NamedTuple):
    """What a time limit must cover outside the loop.

    Attributes
    ----------
    began
        When the input had been read, by `pilus.numerics.jit.clock`.
    finishing
        About how many seconds the answer will take to finish and write, after a stop. The loop
        stops earlier by what is more than FINISHING_SECONDS.
    """

    began: float
    finishing: float = 0.0


def all_failed(state: State) -> FitnessError:
    """The error of a run in which no call has succeeded."""
    first = f"; the first failure was {cause}" if (cause := state.first_error()) else ""
    return FitnessError(f"all {state.evaluations:,} evaluations gave NaN or failed{first}")


class Runner:
    """One sitting of a run: it starts afresh, or from the checkpoint if there is one.

    A checkpoint made with other `settings` is refused. Once it is given a `queue`, its workers
    are asynchronous.
    """

    def __init__(
        self, plan: Plan, stops: Stops, execution: Execution, settings: Settings,
        timing: Timing | None = None,
    ) -> None:  # fmt: skip
        began, finishing = timing or Timing(clock())
        self.execution, self.settings = execution, settings
        self.path = checkpoint_file(execution.checkpoint)
        self._slicer, self._shared = Slicer(), None
        workers, executor, timeout = execution.workers, execution.executor, execution.timeout
        if worker_count(workers) > 1 or executor or timeout:
            self._shared = Batches(workers, executor, timeout, self._slicer)
        if self.path is not None and self.path.exists():
            self._resume(self.path, plan, stops)
        else:
            seed = secrets.randbits(32) if execution.seed is None else int(execution.seed)
            self.loop = Loop(plan, stops, seed)
        if self._shared:
            self.loop.run_tasks = partial(share_tasks, self._shared, self._stopped)
            unlimited = stops.max_evaluations is None and timeout is None
            if unlimited or self.loop.search.fitness.by_dish:
                self.loop.share_dishes = Islands(self.loop, self._shared, self._glance)
        self.loop.attend, self.loop.alarm = self.attend, 0.0
        self._bar: Bar | None = None
        self.queue: Queue | None = None
        self._failure_shown, self._idle = False, 0.0
        self._scoring = False
        self._closing: Tasks | None = None
        self._limit = (stops.max_time or math.inf) - max(finishing - FINISHING_SECONDS, 0.0)
        self._started = began - self.loop.state.seconds
        self._save_due = perf_counter() + CHECKPOINT_SECONDS

    def run(
        self, callback: Callable[[], Any] | None = None, closing: Closing | None = None
    ) -> None:
        """Run until a stop. `callback` follows each generation, and stops the run by True."""
        loop = self.loop
        raised: list[Exception] = []

        def on_generation() -> None:
            assert callback is not None
            try:
                if callback() in (True,):
                    loop.reason = "callback"
            except Exception as error:  # raised again once the loop has stopped and is saved
                raised.append(error)
                loop.reason = "callback"

        loop.on_generation = on_generation if callback else None
        try:
            with (
                sole_use(self.path),
                signals.caught(self._interrupt, self.path is not None),
                self._shared.blas_held(loop.search.fitness) if self._shared else nullcontext(),
            ):
                try:
                    self._score_batches()
                    if closing and loop.reason != "interrupted" and not raised:
                        self._close(closing)
                except _Abandoned:
                    pass
                except (FitnessError, AnswerError):
                    self.finish()
                    raise
                self.finish()
            if raised:
                raise raised[0]
        finally:
            if self._bar:
                self._bar.close()
            if self._shared:
                self._shared.close()

    def score(self, genes: Genes, rows: Ints, evaluation_id: tuple[int, ...]) -> Floats:
        """Score genomes outside the loop and its count, on the workers if they are processes."""
        search = self.loop.search
        if not self._shared or (search.fitness.compiled and self.execution.timeout is None):
            return search.fitness.score(genes, rows, evaluation_id)
        parts = self._shared.parts(search, genes, rows, evaluation_id)
        return widened([part[1] for part in parts if part])

    def attend(self) -> None:
        """Look at the clock, and do what is due."""
        if self._glance():
            self.save()

    def _glance(self) -> bool:
        """Do all of `attend` that is safe while dishes run, and say whether a save is due."""
        loop, now = self.loop, perf_counter()
        state = loop.state
        state.seconds = clock() - self._started
        left = self._limit - state.seconds
        if left <= 0 and loop.has_answer:
            loop.reason = loop.reason or "max_time"
        elif left <= 0 and self._shared and self._shared.pool.empty:
            raise FitnessError("max_time has passed, and the cluster still has no worker")
        if (
            self._bar is None
            and state.seconds > TICK_SECONDS
            and wants_bar(self.execution.progress)
        ):
            from pilus.engine.bar import Bar

            self._bar = Bar()
        tasks, done = state.dishes[0].due, state.dishes[0].tasks
        if self._closing:
            tasks, done = self._closing, state.closing
        if self._bar and tasks and done:
            self._bar.show_tasks(tasks, done)
        elif self._bar:
            self._bar.show_run(state, loop.stops, loop.search.fitness.signs[0])
        loop.alarm = perf_counter() + min(TICK_SECONDS, max(left, 1e-3))
        return self.path is not None and now >= self._save_due

    def finish(self) -> None:
        """Stop the clock, and save."""
        self.loop.state.seconds = clock() - self._started
        self.save()

    def save(self) -> None:
        """Write the checkpoint, if there is to be one. A full disk does not end the run."""
        if self.path is None or not (self.loop.has_answer or self.loop.state.dishes[0].pending):
            return
        began = perf_counter()
        try:
            checkpoint.save(self.path, self.loop.state, self.settings, outline(self.loop.search))
        except OSError as error:
            left = "the last good one stands" if self.path.exists() else "the run goes on without"
            message = f"could not write the checkpoint {self.path} ({error.strerror}); {left}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        now = perf_counter()
        self._save_due = now + max(CHECKPOINT_SECONDS, CHECKPOINT_COST_RATIO * (now - began))

    def _score_batches(self) -> None:
        loop, slicer = self.loop, self._slicer
        loop.state.dishes[0].pending = []
        if self.queue and self._shared:
            self._score_asynchronously(self.queue, self._shared)
        while asked := loop.ask():
            dish, rows = asked
            fitness, genes, evaluation_id = dish.fitness, dish.batch.genes, loop.evaluation_id(dish)
            if self._shared and self._shared.wants(fitness, len(rows)):
                self._note_idle(dish, self._shared.pool.slots)
                with closing(self._shared.parts(loop.search, genes, rows, evaluation_id)) as parts:
                    for part in parts:
                        # The signal may also have ended a program that the fitness ran.
                        if part is not None and loop.reason != "interrupted":
                            loop.tell(dish, *part)
                            self._note_failures(dish)
                        if self._stopped():
                            break
                continue
            self._scoring = not fitness.compiled
            try:
                rows, values = slicer.score(fitness, genes, rows, evaluation_id)
                if not self._scoring and not fitness.compiled:
                    raise _Abandoned  # the fitness caught it, so its answer is no true score
            except (SystemExit, KeyboardInterrupt):  # from the fitness, or the user's own handler
                self._scoring = False
                self.finish()
                raise
            finally:
                self._scoring = False
            loop.tell(dish, rows, values)
            if dish.failures:
                self._note_failures(dish)

    def _score_asynchronously(self, queue: Queue, shared: Batches) -> None:
        loop, state = self.loop, self.loop.state
        numbers = itertools.count(state.evaluations)

        def take(count: int) -> list[tuple[Genes, tuple[int, ...]]]:
            return [(genes, (state.seed, 0, 0, 0, next(numbers))) for genes in queue.take(count)]

        with closing(shared.one_by_one(loop.search, take)) as finishing:
            for finished in finishing:
                if finished is not None and loop.reason != "interrupted":
                    queue.give(*finished)
                    self._note_failures(state.dishes[0])
                if self._stopped() and loop.reason not in ("converged", "completed"):
                    break

    def _note_failures(self, dish: Dish) -> None:
        """Show the first error that was ranked last, and end a run that knows nothing else."""
        state = self.loop.state
        if not (dish.failures and dish.fitness.rank_failures):
            return
        if not self._failure_shown and (cause := dish.trials.first_error):
            self._failure_shown = True
            _log.warning("pilus: a call failed and is ranked last, as others will be: %s", cause)
        hopeless = HOPELESS_FAILURES <= state.evaluations == state.failures()
        if hopeless and self._failure_shown and state.best().members is None:
            raise all_failed(state)

    def _note_idle(self, dish: Dish, slots: int) -> None:
        """Say once that batches are too small for the workers, when that has cost some time."""
        if dish.fitness.recorded and not dish.fitness.batched and len(dish.batch) < slots:
            self._idle += self._slicer.row_seconds * (slots - len(dish.batch))
            if self._idle > IDLE_SECONDS:
                self._idle = -math.inf
                _log.warning(
                    "pilus: %d of the %d workers are idle, because the search asks for %d "
                    "genome(s) at a time. To use them all, give batch=%d (--batch %d), which "
                    "keeps one answer for one seed, or asynchronous=True (--asynchronous). "
                    "For a GA, raise its size.",
                    slots - len(dish.batch), slots, len(dish.batch), slots, slots,
                )  # fmt: skip

    def _interrupt(self) -> None:
        self.loop.reason = "interrupted"
        if self._scoring:
            self._scoring = False
            raise _Abandoned

    def _stopped(self) -> bool:
        """Attend to the clock if that is due, and say whether the run is to stop."""
        if perf_counter() >= self.loop.alarm:
            self.attend()
        return self.loop.reason is not None

    def _close(self, closing: Closing) -> None:
        """Run the tasks that follow a stop, within a little more than the time limit."""
        loop, state = self.loop, self.loop.state
        self._limit += CLOSING_SHARE * (loop.stops.max_time or 0.0) + CLOSING_SECONDS
        if clock() - self._started >= self._limit or not (tasks := closing(loop)):
            return
        if state.closing is None or state.closing.key != tasks.key:
            state.closing = TaskState(tasks.key)
        reason, self._closing = loop.reason, tasks
        loop.reason, loop.alarm = reason if reason == "interrupted" else None, 0.0
        while len(state.closing.answers) < len(tasks.items) and not self._stopped():
            loop.run_tasks(tasks, state.closing)
        if len(state.closing.answers) == len(tasks.items):
            tasks.then(state.closing.finished())
        loop.reason = loop.reason or reason

    def _resume(self, path: Path, plan: Plan, stops: Stops) -> None:
        stored = checkpoint.load(path, self.settings)
        seed, revised = stored.state.seed, self.settings.revised(stored.revisions)
        if self.execution.seed not in (None, seed):
            raise CheckpointError(
                f"{path} is from a run with seed {seed}, not {self.execution.seed}; "
                "use that seed, or another checkpoint"
            )
        if not revised:
            self.loop = Loop(plan, stops, seed, stored.state)
            revised = ["the method's steps"] * rearranged(stored.steps, self.loop.search)
        if revised:
            self.loop = carry_over(stored, plan, stops)
        if difference := check_scores(self.loop, self.score, RESCORED):
            raise CheckpointError(
                f"{path} is from another fitness function or other data: {difference}. "
                "Restore them or use another checkpoint; a stochastic fitness needs noisy=True"
            )
        if revised:
            warnings.warn(
                f"{path} is from another revision of {', '.join(revised)}. The run keeps its best, "
                "counters and history, and the method starts again from its genomes",
                RuntimeWarning, stacklevel=2,
            )  # fmt: skip


def checkpoint_file(given: str | os.PathLike[str] | None) -> Path | None:
    """The file that a `checkpoint` option names, in a folder that can be written to."""
    if given is None:
        return None
    path = Path(given).absolute()
    if path.is_dir() or os.fspath(given).endswith(("/", os.sep)):
        path /= checkpoint.FILE_NAME
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write the checkpoint {path}: {error.strerror}") from error
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write the checkpoint {path}: its folder is read-only")
    return path
