"""How many cores this process may use.

loky's `cpu_count` is not used. It reads only the topmost control group and none of SLURM's
variables, and importing it would add a tenth to the time of a small command.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
BLAS_LIMITS = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"


def allowed_cores() -> int:
    """The fewest cores that the affinity, the control groups and a SLURM job allow."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    job = count_in("SLURM_CPUS_PER_TASK") or count_in("SLURM_CPUS_ON_NODE")
    return min(filter(None, (own or 1, job, count_in("LOKY_MAX_CPU_COUNT"), *_quotas())))


def default_cores() -> int:
    """The cores to use when nobody has named a number: those allowed, within OMP_NUM_THREADS."""
    return min(filter(None, (allowed_cores(), count_in("OMP_NUM_THREADS"))))


def control_groups(controller: str) -> Iterator[tuple[int, Path]]:
    """The version and the folder of this process's control group, and of each above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in own, *own.parents:
                yield (1, CGROUPS / controller / group) if controllers else (2, CGROUPS / group)


def _quotas() -> Iterator[int]:
    for version, group in control_groups("cpu"):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
            if quota > 0:
                yield math.ceil(quota / period)


def count_in(variable: str) -> int:
    """A variable's number, or the first of a list as OpenMP allows; 0 if it holds none."""
    first = os.environ.get(variable, "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else 0
