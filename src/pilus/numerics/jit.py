"""The one decorator that compiles kernels: lazy, cached on disk, with the GIL released."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys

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
        compiled: Any = numba.njit(**options)(function)
        if compiled is not function:  # NUMBA_DISABLE_JIT hands the function back
            # Numba would compile a callee again for each number or flag written out in a call.
            template = compiled.get_call_template
            compiled.get_call_template = lambda arguments, keywords: template(
                tuple(map(numba.types.unliteral, arguments)), keywords
            )
            if function.__module__.startswith("pilus.") and "." not in function.__qualname__:
                # Pickled by name, a kernel is found in a worker's cache, not compiled again.
                compiled.__reduce_ex__ = lambda protocol: function.__name__
            with contextlib.suppress(RuntimeError):  # no folder is writable: run uncached
                compiled._cache = _Cache(function)
        return compiled

    return compile_lazily if function is None else compile_lazily(function)


class _Files(IndexDataCacheFile):
    """Names compiled code by its key. Numba numbers it, so two processes can swap entries."""

    def save(self, key: Any, data: Any) -> None:
        files = cast(Any, self)
        name = files._index_name.removesuffix(".nbi")
        name += f".{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc"
        files._save_data(name, data)
        files._save_index({**files._load_index(), key: name})


class _Cache(FunctionCache):
    """Numba's cache, which also notices an edit to a callee in another file."""

    def __init__(self, function: Any) -> None:
        cast(Any, super()).__init__(function)
        cast(Any, self)._cache_file.__class__ = _Files

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Start only the runtime: Numba's own loads the whole compiler, which takes 0.25 s."""
        cast(Any, rtsys).initialize(target_context)
        with cast(Any, self)._guard_against_spurious_io_errors():
            return cast(Any, self)._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        module = cast(Any, self)._py_func.__module__
        checked = bool(cast(Any, numba.config).BOUNDSCHECK)
        return (*cast(Any, super())._index_key(sig, codegen), _source_hash(module), checked)


@cache
def _source_hash(name: str) -> str:
    """Hash a module with all the Pilus modules that it takes kernels from."""
    names, queue = {name}, [name]
    while queue:
        for value in list(vars(sys.modules[queue.pop()]).values()):
            if isinstance(value, ModuleType):
                other = value.__name__
            elif numba.extending.is_jitted(value) or isinstance(value, _INTRINSIC):
                other = value.__module__
            else:
                continue
            if other.startswith("pilus.") and other not in names:
                names.add(other)
                queue.append(other)
    digest = hashlib.sha256()
    for other in sorted(names):
        digest.update(Path(str(sys.modules[other].__file__)).read_bytes())
    return digest.hexdigest()


_INTRINSIC: type = cast(Any, numba.core.extending)._Intrinsic


class _Compilations(event.Listener):
    """Times compilation, which no time limit counts, and says when a first run starts it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._announced = False
        self._depth = 0
        self._started = 0.0

    def on_start(self, event: Any) -> None:
        if self._depth == 0:
            self._started = time.perf_counter()
        self._depth += 1
        ours = isinstance(getattr(event.data["dispatcher"], "_cache", None), _Cache)
        if ours and not self._announced and not os.environ.get("PILUS_QUIET"):
            self._announced = True
            print("pilus: compiling for this machine (first use only)...", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter() - self._started


compilations = _Compilations()
event.register("numba:compile", compilations)
