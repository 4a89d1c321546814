"""Running tasks on processes or on any executor: lambdas travel, and lost tasks run again."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

import cloudpickle

from pilus.cores import BLAS_LIMITS, count_in
from pilus.engine.execution import worker_count
from pilus.errors import FitnessError, InputError

POLL_SECONDS = 0.1
LOST = "the worker died each time that it ran this task"
COUNT_SECONDS = 2.0
_SCHEDULER_LOST = "the Dask scheduler was lost, or it cancelled the run's tasks"
_CUT_OFF = CancelledError, OSError, RuntimeError
_RERUNS = 3
_ALWAYS_SENT_BYTES = 2**15
_JOBS_KEPT = 4
_jobs: dict[str, Callable[[Any], Any]] = {}


class Job:
    """A function with the inputs that it holds. A large one is sent to each worker once."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.token, self.sent = function, uuid.uuid4().hex, 0
        self._carried: set[str] = set()

    @cached_property
    def payload(self) -> bytes:
        return self.pack(self.function)

    def pack(self, value: Any) -> bytes:
        modules = [sys.modules[name] for name in self._carried]
        try:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            return bytes(cloudpickle.dumps(value))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InputError(
                f"the function holds something that cannot be sent to a worker ({error}); create "
                "that inside the function, or pass executor=ThreadPoolExecutor()"
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def carry(self, module: str) -> None:
        """From now on send the code of a user's module, which a worker could not import."""
        names = {name for name in list(sys.modules) if f"{name}.".startswith(f"{module}.")}
        files = (getattr(sys.modules[name], "__file__", None) or "" for name in names)
        if not names or any("-packages" in file for file in files):
            raise InputError(f"a worker cannot import {module}; install it there")
        self._carried |= {name for name in names if sys.modules[name].__name__ == name}
        vars(self).pop("payload", None)


class Pool:
    """The given executor, or else `workers` processes that later pools reuse."""

    def __init__(self, workers: int, executor: Any = None) -> None:
        self._workers = worker_count(workers)
        self._given: Executor | None = (
            executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        )
        self._counted = -float("inf")
        self._slots = self._workers
        self._client: Any = getattr(self._given, "_client", None)
        self.empty = False
        """Whether it is a Dask cluster that had no worker when it was last asked."""

    @property
    def slots(self) -> int:
        """How many tasks can run at once. A cluster is asked now and then, as it may grow."""
        if self._given is None or time.monotonic() < self._counted + COUNT_SECONDS:
            return self._slots
        if self._client:
            with _scheduler_watched():
                slots, waited = sum(self._client.nthreads().values()), self.empty
            self.empty = not slots
            if self.empty and waited:
                message = "the Dask cluster has no workers; waiting for one to join"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        else:
            slots = getattr(self._given, "_max_workers", None) or worker_count(-1)
        self._slots = max(slots, 1) if self._workers == 1 else self._workers
        self._counted = time.monotonic()
        return self._slots

    def run(self, job: Job, items: Sequence[Any]) -> Generator[tuple[int, Any] | None]:
        """Yield (index, answer) as tasks finish, and None every POLL_SECONDS while none does.

        A task that keeps killing its worker answers LOST. Closing the generator drops the rest.
        Items that are appended meanwhile go first.
        """
        queue = deque((index, False) for index in range(len(items)))
        running: dict[Future[Any], int] = {}
        deaths = [0] * len(items)
        lacking: set[tuple[int, str]] = set()
        executor = self._executor()
        try:
            while queue or running or len(deaths) < len(items):
                while len(deaths) < len(items):
                    queue.appendleft((len(deaths), False))
                    deaths.append(0)
                # One death fails all tasks under way, so a suspect gets its last chance alone.
                slots = self.slots
                while queue and len(running) < 4 * slots:
                    under_way = (queue[0][0], *running.values())
                    if running and any(deaths[index] == _RERUNS - 1 for index in under_way):
                        break
                    index, whole = queue.popleft()
                    running[self._submit(executor, job, items[index], whole)] = index
                done = wait(running, POLL_SECONDS, FIRST_COMPLETED).done
                if not done:
                    yield None
                broken = False
                for future in sorted(done, key=running.__getitem__):
                    with _scheduler_watched():
                        index, error = running.pop(future), future.exception()
                        if self._client and isinstance(error, CancelledError):
                            raise error
                    if isinstance(error, BrokenExecutor) and deaths[index] < _RERUNS - 1:
                        deaths[index] += 1
                        queue.appendleft((index, True))
                    elif (
                        isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
                    ):
                        yield index, LOST
                    elif (answer := future.result()) is None:
                        queue.appendleft((index, True))
                    elif isinstance(answer, str):
                        if (index, answer) in lacking:
                            raise InputError(f"a worker cannot import {answer}; install it there")
                        lacking.add((index, answer))
                        job.carry(answer)
                        queue.appendleft((index, True))
                    else:
                        yield (
                            index,
                            answer[0] if isinstance(answer, tuple) else pickle.loads(answer),
                        )
                    broken = broken or isinstance(error, BrokenExecutor)
                if broken:  # a broken executor stays so, and our own processes take over
                    self._workers, self._given = self.slots, None
                    executor = self._executor()
        finally:
            if self._given is not None:
                for future in running:
                    future.cancel()
            elif wait(running, POLL_SECONDS).not_done:
                executor.shutdown(wait=True, kill_workers=True)

    def _executor(self) -> Any:
        if self._given is not None:
            return self._given
        import loky

        share = max(1, worker_count(-1) // self._workers)
        threads = min(count_in("OMP_NUM_THREADS") or share, share)
        limits = {name: str(min(count_in(name) or threads, share)) for name in BLAS_LIMITS}
        return loky.get_reusable_executor(
            self._workers,
            timeout=300,
            initializer=_start_worker,
            initargs=(os.getpid(), os.getcwd()),
            env=limits | {"OMP_NUM_THREADS": str(threads)},
        )

    def _submit(self, executor: Executor, job: Job, item: Any, whole: bool) -> Future[Any]:
        if self._client and self._client.status != "running":
            raise FitnessError(_SCHEDULER_LOST)
        try:
            if isinstance(executor, ThreadPoolExecutor):
                return executor.submit(lambda: (job.function(item),))
            whole = whole or job.sent < self.slots or len(job.payload) < _ALWAYS_SENT_BYTES
            job.sent += 1
            return executor.submit(_work, job.token, job.payload if whole else None, job.pack(item))
        except BrokenExecutor as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed


@contextmanager
def _scheduler_watched() -> Iterator[None]:
    try:
        yield
    except _CUT_OFF as error:
        raise FitnessError(_SCHEDULER_LOST) from error


def spread(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    workers: int,
    executor: Executor | None,
    rescue: Callable[[Any], Any] | None = None,
) -> Generator[tuple[int, Any]]:
    """Yield (index, function(item)) as they finish; here and in order if there is one worker.

    An item that keeps killing its worker goes to `rescue`, here, once the others are done.
    """
    if executor is None and worker_count(workers) == 1:
        yield from enumerate(map(function, items))
        return
    lost = []
    with closing(Pool(workers, executor).run(Job(function), items)) as answers:
        for index, answer in filter(None, answers):
            if answer is not LOST:
                yield index, answer
            elif rescue:
                lost.append(index)
            else:
                raise FitnessError(f"task {index + 1} failed: {LOST}")
    for index in lost:
        assert rescue is not None
        yield index, rescue(items[index])


def _work(token: str, payload: bytes | None, item: bytes) -> bytes | str | None:
    """Do a task in a worker; or give None if it lacks the job, or a module that it lacks."""
    try:
        if (function := _jobs.get(token)) is None:
            if payload is None:
                return None
            function = _jobs[token] = pickle.loads(payload)
            for old in list(_jobs)[:-_JOBS_KEPT]:
                _jobs.pop(old, None)
        argument = pickle.loads(item)
    except ModuleNotFoundError as error:
        return str(error.name)
    return bytes(cloudpickle.dumps(function(argument)))


def _start_worker(parent: int, directory: str) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    os.chdir(directory)
    os.environ["PILUS_QUIET"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
