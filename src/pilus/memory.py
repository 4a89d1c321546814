"""How much more memory this process may take."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

import psutil

from pilus.cores import control_groups

_CGROUP_NAMES = {1: ("memory.limit_in_bytes", "total_rss"), 2: ("memory.max", "anon")}
"""The file of the limit, and the count of what is used. Cached files give way, so are left out."""


def free_memory() -> tuple[int, str]:
    """The least room under any limit, in bytes; and what sets that limit."""
    return min(_rooms())


def _rooms() -> Iterator[tuple[int, str]]:
    yield psutil.virtual_memory().available, "on this machine"
    process = psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        yield limit - process.memory_info().vms, "under ulimit -v"
    with contextlib.suppress(KeyError, ValueError):
        slurm = {name: os.environ.get(f"SLURM_MEM_PER_{name}") for name in ("NODE", "CPU")}
        cpus = int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
        if megabytes := int(slurm["NODE"] or 0) or cpus * int(slurm["CPU"] or 0):
            yield (megabytes << 20) - process.memory_info().rss, "in this SLURM job"
    for version, group in control_groups("memory"):
        limit, used = _CGROUP_NAMES[version]
        with contextlib.suppress(OSError, ValueError, KeyError):  # absent, or "max"
            counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
            room = int((group / limit).read_text()) - int(counts[used])
            yield room, "in this container or job"
