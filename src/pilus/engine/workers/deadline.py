"""Giving up on a call that hangs. This runs inside a worker."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")
GRACE_SECONDS = 1.0


class _Overdue(BaseException):
    """No Exception, so that the user's own `except` does not swallow it."""


def within(seconds: float, call: Callable[[], T], may_die: bool) -> T | None:
    """The call's value, or None if it took too long.

    The programs that the call has started are ended, with all that they started in turn. In a
    process's main thread the call is interrupted; if it is stuck in compiled code and `may_die`,
    the process ends. In another thread it can only be left behind.
    """
    if threading.current_thread() is not threading.main_thread() or os.name != "posix":
        return _on_a_thread(seconds, call)
    thread, overdue = threading.current_thread(), []
    older = _children(thread)

    def expire() -> None:
        overdue.append(True)
        _end(_children(thread) - older)
        signal.pthread_kill(thread.ident or 0, signal.SIGALRM)

    def interrupt(number: int, frame: Any) -> None:
        if calling:
            raise _Overdue

    # A thread keeps the time, since no signal's handler runs within a call such as os.system.
    watch, calling = threading.Timer(seconds, expire), True
    before = signal.signal(signal.SIGALRM, interrupt)
    with open(os.devnull, "w") as nowhere:
        try:
            if may_die:
                faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, file=nowhere, exit=True)
            try:
                watch.start()
                value = call()
            finally:
                calling = False
            return None if overdue else value
        except BaseException:
            if overdue:  # also if the call raised because its program was ended
                return None
            raise
        finally:
            watch.cancel()
            watch.join()
            faulthandler.cancel_dump_traceback_later()
            signal.signal(signal.SIGALRM, before)


def _on_a_thread(seconds: float, call: Callable[[], T]) -> T | None:
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    (thread := threading.Thread(target=work, daemon=True)).start()
    if wait([future], seconds).done:
        return future.result()
    _end(_children(thread))
    return None


def _children(thread: threading.Thread) -> set[int]:
    """The processes that a thread has started. Only Linux tells one thread's from another's."""
    try:
        return set(
            map(int, Path(f"/proc/self/task/{thread.native_id}/children").read_text().split())
        )
    except OSError:
        main = thread is threading.main_thread()
        return {child.pid for child in psutil.Process().children()} if main else set()


def _end(roots: set[int]) -> None:
    """Kill some processes and their descendants. Each is stopped first, so that it starts none."""
    for pid in roots:
        with contextlib.suppress(psutil.Error):
            (process := psutil.Process(pid)).suspend()
            _end({child.pid for child in process.children()})
            process.kill()
