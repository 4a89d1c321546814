"""How much more memory this process may take."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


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
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            yield from _cgroup_rooms(CGROUPS, path, "memory.max", "anon")
        elif "memory" in controllers.split(","):
            yield from _cgroup_rooms(CGROUPS / "memory", path, "memory.limit_in_bytes", "total_rss")


def _cgroup_rooms(root: Path, path: str, limit: str, used: str) -> Iterator[tuple[int, str]]:
    """Of a control group and of each above it. Cached files give way, so they do not count."""
    own = Path(path.lstrip("/"))
    for group in own, *own.parents:
        with contextlib.suppress(OSError, ValueError, KeyError):  # absent, or "max"
            counts = dict(map(str.split, (root / group / "memory.stat").read_text().splitlines()))
            room = int((root / group / limit).read_text()) - int(counts[used])
            yield room, "in this container or job"
