"""What the benchmarks share: the data folder, one thread, CPU clocks, processes and tables."""

import os

for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ[name] = "1"

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# Every script takes `--data FOLDER`, and sees only its other arguments.
_parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
_parser.add_argument("--data", type=Path, default=Path("data"))
_known, sys.argv[1:] = _parser.parse_known_args()
DATA = _known.data.resolve()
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


# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_METER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024
print("\\n", *figures, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def process(command, **keywords):
    """Run a command to its end, and measure it."""
    metered = [sys.executable, "-S", "-c", _METER, *map(str, command)]
    done = subprocess.run(metered, capture_output=True, text=True, **keywords)
    if done.returncode:
        raise RuntimeError(f"{command} exited with {done.returncode}: {done.stderr[-2000:]}")
    return Process(*map(float, done.stderr.split()[-3:]), done.stdout)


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
