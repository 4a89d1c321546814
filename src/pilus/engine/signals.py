"""Turning Ctrl-C and SIGTERM into an orderly stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

received: list[int] = []
"""The signals that have stopped a run in this process."""


@contextmanager
def caught(stop: Callable[[], None], terminate: bool) -> Iterator[None]:
    """Call `stop` on Ctrl-C, and on SIGTERM too if `terminate`. A second signal acts as usual.

    A signal that the program handles or ignores in its own way is left to it. After a caught
    SIGTERM the next run exits instead of starting, so that a script of many runs still ends.
    """
    if signal.SIGTERM in received:
        received.clear()
        raise SystemExit(128 + signal.SIGTERM)
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
    if terminate:
        usual[signal.SIGTERM] = signal.SIG_DFL
    main = threading.current_thread() is threading.main_thread()
    taken = [number for number in usual if main and signal.getsignal(number) == usual[number]]

    def handle(number: int, frame: Any) -> None:
        signal.signal(number, usual[number])
        received.append(number)
        stop()

    for number in taken:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, usual[number])
