"""What the benchmarks share: one thread, CPU clocks, whole processes and tables."""

import os

for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ[name] = "1"

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PILUS = [sys.executable, "-m", "pilus"]


class Process(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str


def timed(function, *arguments, **keywords):
    """A call's value and its CPU seconds."""
    began = time.process_time()
    value = function(*arguments, **keywords)
    return value, time.process_time() - began


def process(command, **keywords):
    """Run a command to its end, and measure it."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors, **keywords)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} exited with {child.returncode}: {errors.read()[-2000:]}")
        return Process(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, out.read())


def peer(name):
    """A peer program's path; or None, with a word that it is missing."""
    if (path := shutil.which(name)) is None:
        print(f"{name} is not on PATH, so its figures are left out", file=sys.stderr)
    return path


def row(*cells):
    """Print a row of a Markdown table."""
    text = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(text), "|", flush=True)


def header(*names):
    """Start a Markdown table."""
    print()
    row(*names)
    print("|" + "---|" * len(names))
