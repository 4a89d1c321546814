"""Compiled kernels on disk. A missing, damaged or unwritable file only costs a compilation.

Numba's own cache is not used. It misses an edit to a callee or to a constant in another file, fails
on a damaged file or a full disk, ignores a folder that it cannot write to, and loads the whole
compiler before the first kernel.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys

from pilus.numerics import linking

_CONFIG: Any = numba.config
_CHECKSUM_BYTES = 32


class KernelCache:
    """What a Numba dispatcher asks of its cache. A file is named by all that its code rests on."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    @property
    def cache_path(self) -> str:
        return str(next(_folders()))

    def load_overload(self, signature: Any, context: Any) -> Any:
        cast(Any, rtsys).initialize(context)
        name = self._file_name(signature)
        for folder in _folders():
            with contextlib.suppress(OSError):
                stored = (folder / name).read_bytes()
                checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(payload).digest():
                    return cast(Any, CompileResult)._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        name, payload = self._file_name(signature), serialize.dumps(compiled._reduce())
        for folder in _folders():
            partial = folder / f"{uuid.uuid4().hex}.partial"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(folder / name)
                return
            except OSError:
                with contextlib.suppress(OSError):
                    partial.unlink()

    def holds(self, signature: Any) -> bool:
        """Whether there is a file for a kernel."""
        name = self._file_name(signature)
        return any(os.path.exists(folder / name) for folder in _folders())

    def lock_file(self, signature: Any) -> Path | None:
        """What a process locks while it compiles a kernel; None if the kernel cannot be saved."""
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                if os.access(folder, os.W_OK):
                    return folder / f"{self._file_name(signature)}.lock"
        return None

    def _file_name(self, signature: Any) -> str:
        dispatcher = self._dispatcher
        machine = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
        target = dispatcher.targetctx.codegen().magic_tuple(), bool(_CONFIG.BOUNDSCHECK)
        key = machine, target, _fingerprint(dispatcher), list(map(_type_text, signature))
        return f"{dispatcher.__name__}.{_digest(key)}.nbc"


def _folders() -> Iterator[Path]:
    """Where kernels are looked for, in the order in which saving them is tried."""
    if _CONFIG.CACHE_DIR:
        yield Path(_CONFIG.CACHE_DIR, "pilus")
        return
    yield Path(__file__).parents[1] / "__pycache__" / "kernels"
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if home.is_absolute():
        yield home / "pilus"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _type_text(kind: Any) -> object:
    """An argument's type, with the field names that Numba leaves out of a named tuple's."""
    parts: Any = kind
    if not isinstance(kind, numba.types.BaseTuple):
        return str(kind)
    named = isinstance(kind, numba.types.BaseNamedTuple) and _text(parts.instance_class, ())
    return named, list(map(_type_text, parts))


@cache
def _fingerprint(dispatcher: Any) -> str:
    """A hash of a kernel's options and code, and of every kernel and constant that it names."""
    options = _text(tuple(sorted(dispatcher.targetoptions.items())), ())
    ours = _source(__name__), _source(linking.__name__)
    return _digest((options, _function_text(dispatcher.py_func), ours))


def _function_text(function: FunctionType) -> object:
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = tuple(sorted({name for code in codes for name in code.co_names}))
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    used = [value for value in named if getattr(value, "py_func", None) is not function]
    body = [(code.co_code, code.co_names, _text(code.co_consts, ())) for code in codes]
    return (
        (function.__module__, function.__qualname__, body),
        _text((*used, function.__defaults__), names),
    )


def _text(value: Any, names: tuple[str, ...]) -> object:
    """All of a value that compiled code can hold. `names` may be looked up in a module."""
    if numba.extending.is_jitted(value):
        return _fingerprint(value)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, tuple):
        return _text(type(value), ()), [_text(item, names) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, ModuleType):
        own = vars(value) if value.__name__.startswith("pilus.") else {}
        return value.__name__, [_text(own[name], ()) for name in names if name in own]
    if isinstance(value, type):
        return value.__module__, value.__qualname__, getattr(value, "_fields", ())
    if isinstance(value, CodeType):
        return value.co_name
    if not callable(value):
        return repr(value)
    inner = getattr(value, "__wrapped__", value)
    if isinstance(inner, FunctionType) and inner.__module__.startswith("pilus."):
        # An intrinsic, whose file writes LLVM's code.
        cells = tuple(cell.cell_contents for cell in inner.__closure__ or ())
        return inner.__qualname__, _source(inner.__module__), _text(cells, ())
    return getattr(value, "__module__", None), getattr(value, "__name__", type(value).__name__)


@cache
def _source(module: str) -> bytes:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).digest()
