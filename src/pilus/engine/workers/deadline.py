"""Giving up on a call that hangs. This runs inside a worker."""

from __future__ import annotations

import faulthandler
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")
GRACE_SECONDS = 1.0


class _Overdue(BaseException):
    """No Exception, so that the user's own `except` does not swallow it."""


def within(seconds: float, call: Callable[[], T], may_die: bool) -> T | None:
    """The call's value, or None if it took too long.

    In a process's main thread the call is interrupted; if it is stuck in compiled code and
    `may_die`, the process ends. In another thread it can only be left behind.
    """
    if threading.current_thread() is not threading.main_thread() or os.name != "posix":
        return _on_a_thread(seconds, call)

    def interrupt(number: int, frame: Any) -> None:
        raise _Overdue

    before = signal.signal(signal.SIGALRM, interrupt)
    with open(os.devnull, "w") as nowhere:
        try:
            if may_die:
                faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, file=nowhere, exit=True)
            try:
                signal.setitimer(signal.ITIMER_REAL, seconds)
                return call()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except _Overdue:
            return None
        finally:
            faulthandler.cancel_dump_traceback_later()
            signal.signal(signal.SIGALRM, before)


def _on_a_thread(seconds: float, call: Callable[[], T]) -> T | None:
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future.result() if wait([future], seconds).done else None
