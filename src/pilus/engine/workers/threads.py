"""Sharing a moment's work among threads, from anywhere within a run.

`side_by_side` suits work that is too short to be `Tasks`, such as one pass of a kernel over a large
array. No stop or checkpoint falls within it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Lock
from typing import Any, TypeVar

from pilus.engine.execution import worker_count

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Threads:
    """Lets `count` threads work at once: the caller, and the idle ones of a pool of that size."""

    def __init__(self, pool: ThreadPoolExecutor, count: int) -> None:
        self._pool, self._idle, self._lock = pool, count - 1, Lock()

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """The answers in order. The caller starts at once, so it never waits for a thread to wake.

        The function may itself call this, and is then helped by whichever threads are idle.
        """
        answers: list[Any] = [None] * len(items)
        waiting = deque(enumerate(items))
        helpers: list[Future[None]] = []

        def assist() -> None:
            try:
                for place, item in _drained(waiting):
                    answers[place] = function(item)
            finally:
                waiting.clear()  # after an error, the others need not go on
                self._release(1)

        try:
            for place, item in _drained(waiting):
                # A thread that has fallen idle since the last item joins in.
                for _ in range(self._hire(len(waiting)) if self._idle > 0 else 0):
                    helpers.append(self._pool.submit(copy_context().run, assist))
                answers[place] = function(item)
        finally:
            waiting.clear()
            started = [helper for helper in helpers if not helper.cancel()]
            self._release(len(helpers) - len(started))
            self._await(started)
        return answers

    def member(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        """Call a function in a thread of the pool. The idle ones help its `side_by_side`."""
        token = lent.set(self)
        self._release(-1)
        try:
            return function(*arguments)
        finally:
            self._release(1)
            lent.reset(token)

    def _hire(self, wanted: int) -> int:
        with self._lock:
            count = max(min(wanted, self._idle), 0)
            self._idle -= count
        return count

    def _release(self, count: int) -> None:
        with self._lock:
            self._idle += count

    def _await(self, helpers: list[Future[None]]) -> None:
        """Wait for all, and let another thread work in the caller's place meanwhile."""
        self._release(1)
        try:
            errors = [error for helper in helpers if (error := helper.exception())]
        finally:
            self._release(-1)
        if errors:
            raise errors[0]


def _drained(queue: deque[Item]) -> Iterator[Item]:
    while True:
        try:
            yield queue.popleft()
        except IndexError:
            return


lent: ContextVar[Threads | None] = ContextVar("lent", default=None)
"""The threads that `side_by_side` may use."""


@contextmanager
def on_threads(workers: int) -> Iterator[None]:
    """Let `side_by_side` use some workers within a block. No thread starts until it is needed."""
    if (count := worker_count(workers)) == 1:
        yield
        return
    with ThreadPoolExecutor(count, "pilus") as pool:
        token = lent.set(Threads(pool, count))
        try:
            yield
        finally:
            lent.reset(token)


def side_by_side(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Call a function on each item, and give the answers in order.

    So that a seed gives one answer, the items must not depend on the number of workers.
    """
    if len(items) < 2 or (threads := lent.get()) is None:
        return [function(item) for item in items]
    return threads.map(function, items)
