"""Compiling the later kernels of a first run on idle cores, while the run compiles its first ones.

first_runs.json lists the kernels that each tool's default run calls, with their types. It is
written by `python benchmarks/compiling.py record`. An outdated entry costs only time.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock, Timeout

from pilus.cores import default_cores

LISTS = Path(__file__).with_name("first_runs.json")
MOST_HELPERS = 3
PATIENCE_SECONDS = 10
_SCRIPT = "import sys; from pilus.numerics.ahead import compile_list; compile_list(*sys.argv[1:])"
_types: Any = numba.types
_begun: set[str] = set()
helping = False
"""Whether this process is a helper, which leaves a kernel to whoever is compiling it already."""


@contextlib.contextmanager
def turn_at(lock_file: Path) -> Iterator[None]:
    """Wait a while for any process that is compiling the same kernel. A helper raises instead."""
    lock = FileLock(lock_file, fallback_to_soft=False)
    try:
        lock.acquire(0 if helping else PATIENCE_SECONDS, poll_interval=0.01)
    except OSError as error:  # that process is stuck, or the file system has no locks
        if helping and isinstance(error, Timeout):
            raise
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            lock_file.unlink()
        lock.release()


def entry(kernel: Any, signature: Any) -> list[Any]:
    """A kernel's name and the types of its arguments, as they are listed."""
    return [f"{kernel.__module__}:{kernel.__name__}", *map(_described, signature)]


def start_helpers(kernel: Any, signature: Any) -> None:
    """Have a list compiled, if it is the only one to hold this kernel that the cache lacks."""
    count = min(default_cores() - 1, MOST_HELPERS)
    if helping or not count or not Path(sys.executable or "").name.lower().startswith("python"):
        return
    wanted = entry(kernel, signature)
    names = [name for name, entries in _lists(LISTS).items() if wanted in entries]
    if len(names) != 1 or names[0] in _begun:
        return
    _begun.add(names[0])
    config: Any = numba.config
    own = {"NUMBA_CACHE_DIR": config.CACHE_DIR, "OMP_NUM_THREADS": "1", "PILUS_QUIET": "1"}
    for _ in range(count):
        with contextlib.suppress(OSError):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-c", _SCRIPT, LISTS, names[0]], env=os.environ | own,
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            )  # fmt: skip
            atexit.register(helper.kill)
            threading.Thread(target=helper.wait, daemon=True).start()


def compile_list(path: str, name: str) -> None:
    """In a helper: compile a list from its end, so as to meet the run on its way."""
    global helping
    helping = True
    for kernel, *types in reversed(_lists(Path(path))[name]):
        with contextlib.suppress(Exception):  # taken, or outdated
            pkgutil.resolve_name(kernel).compile(tuple(map(_type_of, types)))


@cache
def _lists(path: Path) -> dict[str, list[Any]]:
    return dict(json.loads(path.read_bytes()))


def _described(kind: Any) -> Any:
    if isinstance(kind, _types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + " readonly" * (not kind.mutable)
    if not isinstance(kind, _types.BaseTuple):
        return str(kind)
    parts = [_described(part) for part in kind]
    if not isinstance(kind, _types.BaseNamedTuple):
        return parts
    return {f"{kind.instance_class.__module__}:{kind.instance_class.__name__}": parts}


def _type_of(described: Any) -> Any:
    if isinstance(described, dict):
        ((name, parts),) = described.items()
        return _types.BaseTuple.from_types(list(map(_type_of, parts)), pkgutil.resolve_name(name))
    if isinstance(described, list):
        return _types.BaseTuple.from_types(list(map(_type_of, described)))
    name, *shape = described.split()
    number = _types.boolean if name == "bool" else getattr(_types, name)
    return _types.Array(number, int(shape[0]), shape[1], len(shape) > 2) if shape else number
