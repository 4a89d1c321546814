"""Driving the loop: fitness calls, the clock, checkpoints, signals and the progress bar."""

from __future__ import annotations

import math
import os
import secrets
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from pilus.engine import checkpoint, signals
from pilus.engine.batches import Batches, Slicer
from pilus.engine.islands import Islands
from pilus.engine.loop import Loop
from pilus.engine.pool import worker_count
from pilus.engine.population import Genes
from pilus.engine.protocols import Plan
from pilus.engine.rescore import check_scores
from pilus.engine.state import State
from pilus.engine.stops import Stops
from pilus.errors import (
    AnswerError,
    CheckpointError,
    FitnessError,
    InputError,
    check_count,
    check_positive,
)
from pilus.formats.atomic import sole_use
from pilus.numerics.arrays import Floats, Ints
from pilus.numerics.jit import compilations

if TYPE_CHECKING:
    from pilus.engine.progress import Bar

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_COST_RATIO = 50
TICK_SECONDS = 0.2
RESCORED = 3


class _Abandoned(BaseException):
    """Raised inside a fitness call by a signal. No score of the call has been stored yet."""


@dataclass(frozen=True)
class Setup:
    """How a run is carried out. Only the seed can change its answer."""

    seed: int | None = None
    workers: int = 1
    executor: Executor | None = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: bool | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.seed is not None:
            check_count("seed", self.seed, 0)
        worker_count(self.workers)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError("executor must be a concurrent.futures.Executor")
        if self.timeout is not None:
            check_positive("timeout", self.timeout)


class Runner:
    """One sitting of a run: it starts afresh, or from the checkpoint if there is one.

    `settings` is JSON data that describes all but the seed and stops; a checkpoint made with
    other settings is refused.
    """

    def __init__(self, plan: Plan, stops: Stops, setup: Setup, settings: Any) -> None:
        self.setup, self.settings = setup, settings
        self.path = _checkpoint_file(setup.checkpoint)
        state = self._stored_state()
        seed = secrets.randbits(32) if setup.seed is None else int(setup.seed)
        self.loop = Loop(plan, stops, seed, state)
        self._slicer, self._shared = Slicer(), None
        if worker_count(setup.workers) > 1 or setup.executor or setup.timeout:
            self._shared = Batches(setup.workers, setup.executor, setup.timeout, self._slicer)
            if stops.max_evaluations is None and setup.timeout is None:
                self.loop.share_dishes = Islands(self.loop, self._shared, self._glance)
        if state is not None:
            self._rescore()
        self.loop.attend, self.loop.alarm = self.attend, 0.0
        self._bar: Bar | None = None
        self._scoring = False
        self._started = self._clock() - self.loop.state.seconds
        self._save_due = perf_counter() + CHECKPOINT_SECONDS

    def run(self, callback: Callable[[], Any] | None = None) -> None:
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
            with sole_use(self.path), signals.caught(self._interrupt, self.path is not None):
                try:
                    self._score_batches()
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

    def score(self, genes: Genes, rows: Ints, ticket: tuple[int, ...]) -> Floats:
        """Score genomes outside the loop and its count, on the workers if they are processes."""
        search = self.loop.search
        if not self._shared or (search.fitness.compiled and self.setup.timeout is None):
            return search.fitness.score(genes, rows, ticket)
        parts = [part[1] for part in self._shared.parts(search, genes, rows, ticket) if part]
        width = max(part.shape[1] for part in parts)  # a failure is a lone NaN
        return np.concatenate([np.broadcast_to(part, (len(part), width)) for part in parts])

    def attend(self) -> None:
        """Look at the clock, and do what is due."""
        if self._glance():
            self.save()

    def _glance(self) -> bool:
        """Do all of `attend` that is safe while dishes run, and say whether a save is due."""
        loop, now = self.loop, perf_counter()
        state, limit = loop.state, loop.stops.max_time
        state.seconds = self._clock() - self._started
        left = math.inf if limit is None else limit - state.seconds
        if left <= 0 and state.evaluations:
            loop.reason = loop.reason or "max_time"
        if self._bar is None and state.seconds > TICK_SECONDS and wants_bar(self.setup.progress):
            from pilus.engine.progress import Bar

            self._bar = Bar()
        if self._bar:
            self._bar.show_run(state, loop.stops, loop.search.fitness.signs[0])
        loop.alarm = perf_counter() + min(TICK_SECONDS, max(left, 1e-3))
        return self.path is not None and now >= self._save_due

    def finish(self) -> None:
        """Stop the clock, and save."""
        self.loop.state.seconds = self._clock() - self._started
        self.save()

    def save(self) -> None:
        """Write the checkpoint, if there is to be one. A full disk does not end the run."""
        if self.path is None or not self.loop.state.evaluations:
            return
        began = perf_counter()
        try:
            checkpoint.save(self.path, self.loop.state, self.settings)
        except OSError as error:
            message = f"could not write {self.path} ({error}); the last good checkpoint stands"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        now = perf_counter()
        self._save_due = now + max(CHECKPOINT_SECONDS, CHECKPOINT_COST_RATIO * (now - began))

    def _score_batches(self) -> None:
        loop, slicer = self.loop, self._slicer
        while asked := loop.ask():
            dish, rows = asked
            fitness, genes, ticket = dish.fitness, dish.batch.genes, loop.ticket(dish)
            if self._shared and self._shared.wants(fitness, len(rows)):
                with closing(self._shared.parts(loop.search, genes, rows, ticket)) as parts:
                    for part in parts:
                        # The signal may also have ended a program that the fitness ran.
                        if part is not None and loop.reason != "interrupted":
                            loop.tell(dish, *part)
                        if perf_counter() >= loop.alarm:
                            self.attend()
                        if loop.reason:
                            break
                continue
            self._scoring = not fitness.compiled
            try:
                rows, values = slicer.score(fitness, genes, rows, ticket)
                if not self._scoring and not fitness.compiled:
                    raise _Abandoned  # the fitness caught it, so its answer is no true score
            except (SystemExit, KeyboardInterrupt):  # from the fitness, or the user's own handler
                self._scoring = False
                self.finish()
                raise
            finally:
                self._scoring = False
            loop.tell(dish, rows, values)

    def _interrupt(self) -> None:
        self.loop.reason = "interrupted"
        if self._scoring:
            self._scoring = False
            raise _Abandoned

    def _clock(self) -> float:
        return perf_counter() - compilations.seconds

    def _stored_state(self) -> State | None:
        if self.path is None or not self.path.exists():
            return None
        state = checkpoint.load(self.path, self.settings)
        if self.setup.seed not in (None, state.seed):
            raise CheckpointError(
                f"{self.path} is from a run with seed {state.seed}, not {self.setup.seed}; "
                "use that seed, or another checkpoint"
            )
        return state

    def _rescore(self) -> None:
        """Score a few stored genomes again, to catch a fitness function that was edited."""
        if difference := check_scores(self.loop, self.score, RESCORED):
            raise CheckpointError(
                f"{self.path} is from another fitness function or other data: {difference}. "
                "Restore them or use another checkpoint; a stochastic fitness needs noisy=True"
            )


def wants_bar(progress: bool | None) -> bool:
    """Whether to show a progress bar: as the user said, or else on a terminal."""
    return sys.stderr is not None and sys.stderr.isatty() if progress is None else progress


def _checkpoint_file(given: str | os.PathLike[str] | None) -> Path | None:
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
