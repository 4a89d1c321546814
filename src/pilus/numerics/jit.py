"""The one decorator that compiles kernels: lazy, cached on disk, with the GIL released."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeVar, overload

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from pilus.numerics.kernel_cache import KernelCache
from pilus.numerics.linking import Pipeline

F = TypeVar("F", bound=Callable[..., Any])


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(
    *, inline: bool = False, allocates: bool = True, fastmath: set[str] | None = None
) -> Callable[[F], F]: ...
def kernel(
    function: Any = None,
    /,
    *,
    inline: bool = False,
    allocates: bool = True,
    fastmath: set[str] | None = None,
) -> Any:
    """Compile a function of arrays and numbers.

    Parameters
    ----------
    inline
        Have LLVM inline it into every calling kernel, so that the caller's loop can vectorise.
    allocates
        False for a kernel that makes and returns no array. It then counts no references, which
        is an atomic operation for each array that it hands on.
    fastmath
        Single LLVM flags, such as ``{"reassoc"}``, where a measurement earns them.
    """

    def compile_lazily(function: Any) -> Any:
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        options |= {"forceinline": inline, "_nrt": allocates, "fastmath": fastmath or False}
        compiled: Any = numba.njit(**options, pipeline_class=Pipeline)(function)
        if compiled is not function:  # NUMBA_DISABLE_JIT hands the function back
            callee = cache(lambda: _callee(function, options))
            # Numba would compile a callee again for each number or flag written out in a call.
            compiled.get_call_template = lambda arguments, keywords: callee().get_call_template(
                tuple(map(numba.types.unliteral, arguments)), keywords
            )
            compiled.get_overload = lambda signature: callee().get_overload(signature)
            if function.__module__.startswith("pilus.") and "." not in function.__qualname__:
                # Pickled by name, a kernel is found in a worker's cache, not compiled again.
                compiled.__reduce_ex__ = lambda protocol: function.__name__
            compiled.compile = partial(_load, compiled, _holding_ctrl_c(compiled.compile))
            compiled._cache = KernelCache(compiled)
        return compiled

    return compile_lazily if function is None else compile_lazily(function)


def _callee(function: Any, options: dict[str, Any]) -> Any:
    """The form of a kernel that other kernels call."""
    options = options | {"no_cpython_wrapper": True}
    callee: Any = numba.njit(**options, pipeline_class=Pipeline)(function)
    callee._cache = KernelCache(callee)
    return callee


def _load(compiled: Any, load: Callable[[Any], Any], signature: Any) -> Any:
    """Load a kernel that Python calls. Of the processes that lack it, only one compiles it."""
    if compiled._cache.holds(signature):
        return load(signature)
    from pilus.numerics import ahead

    with global_compiler_lock, compilations.timed(), contextlib.ExitStack() as stack:
        if gc.isenabled():  # the compiler makes millions of objects, and frees few
            gc.disable()
            stack.callback(gc.enable)
        if lock_file := compiled._cache.lock_file(signature):
            ahead.start_helpers(compiled, signature)
            stack.enter_context(ahead.turn_at(lock_file))
        return load(signature)


def _holding_ctrl_c(load: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Make Ctrl-C wait until a kernel is loaded or compiled. A second one does not wait.

    LLVM calls back into Python, and an exception that is raised there is lost.
    """

    def held(signature: Any) -> Any:
        usual, pressed = signal.getsignal(signal.SIGINT), []
        if not callable(usual) or threading.current_thread() is not threading.main_thread():
            return load(signature)

        def note(number: int, frame: Any) -> None:
            signal.signal(signal.SIGINT, usual)
            pressed.append(frame)

        signal.signal(signal.SIGINT, note)
        try:
            return load(signature)
        finally:
            if pressed:
                usual(signal.SIGINT, pressed[0])
            else:
                signal.signal(signal.SIGINT, usual)

    return held


class _Compilations(event.Listener):
    """Times compilation, which no time limit counts, and says when a first run starts it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._announced = False
        self._depth = 0
        self._started = 0.0

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        """Count a block as compilation."""
        self._enter()
        try:
            yield
        finally:
            self.on_end(None)

    def _enter(self) -> None:
        if self._depth == 0:
            self._started = time.perf_counter()
        self._depth += 1

    def on_start(self, event: Any) -> None:
        self._enter()
        ours = event.data["dispatcher"].py_func.__module__.startswith("pilus.")
        cached = event.data["dispatcher"].stats.cache_path is not None
        if ours and cached and not self._announced and not os.environ.get("PILUS_QUIET"):
            self._announced = True
            print("pilus: compiling for this machine (first use only)...", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        if self._depth == 1:
            self.seconds += time.perf_counter() - self._started
        self._depth -= 1

    def clock(self) -> float:
        """The time in seconds, on a clock that stands still while a kernel compiles."""
        return (self._started if self._depth else time.perf_counter()) - self.seconds


compilations = _Compilations()
event.register("numba:compile", compilations)
clock = compilations.clock
