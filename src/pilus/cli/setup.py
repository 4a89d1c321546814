"""`pilus examples` and `pilus warmup`."""

from __future__ import annotations

import os
import pkgutil
import shutil
import sys
import tempfile
import time
from collections import Counter
from importlib import import_module
from pathlib import Path

from pilus.cli.main import TOOLS
from pilus.cores import default_cores
from pilus.errors import InputError, check_option

# The long parts of a warm-up go first and the short ones last, so that all processes end together.
_LONGEST = "gp", "phylo"
_OPTIMIZE_PARTS = "reals", "integers", "bits", "problems", "orders"
_BYTES_A_PROCESS = 2**29


def examples(folder: Path = Path("pilus-examples"), /) -> int:
    """Write small generated inputs for every command.

    Parameters
    ----------
    folder
        Where to write them. No file in it is replaced.
    """
    with tempfile.TemporaryDirectory() as scratch:
        for package in (*TOOLS, "studies", "problems"):
            import_module(f"pilus.{package}.examples").write_examples(Path(scratch))
        files = sorted(Path(scratch).iterdir())
        for file in files:
            if (taken := folder / file.name).exists() and taken.read_bytes() != file.read_bytes():
                raise InputError(f"{taken} is there already; name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            print(shutil.copy(file, folder))
    return 0


def warmup(*tools: str) -> int:
    """Compile everything ahead, on all allowed cores, for container images and clusters.

    Parameters
    ----------
    tools
        Only these: optimize, motif, gp, phylo, align or tsp.
    """
    from pilus.engine.workers.pool import spread
    from pilus.memory import free_memory

    for tool in tools:
        check_option("the tool", tool, ("optimize", *TOOLS))
    parts = [(tool, f"pilus.{tool}.examples:warm_up") for tool in TOOLS]
    parts.sort(key=lambda part: part[0] not in _LONGEST)
    parts += [("optimize", f"pilus.api.warmup:{name}") for name in _OPTIMIZE_PARTS]
    parts = [part for part in parts if not tools or part[0] in tools]
    workers = max(min(default_cores(), len(parts), free_memory()[0] // _BYTES_A_PROCESS), 1)
    os.environ["PILUS_QUIET"] = "1"
    began, left = time.perf_counter(), Counter(tool for tool, _ in parts)
    print(f"pilus: compiling {', '.join(left)}, on {workers} core(s)...", file=sys.stderr)
    for index, _ in spread(_call, [name for _, name in parts], workers, None):
        left[tool := parts[index][0]] -= 1
        if not left[tool]:
            seconds = time.perf_counter() - began
            print(f"pilus: {tool} is ready, after {seconds:.0f} s", file=sys.stderr)
    return 0


def _call(name: str) -> None:
    pkgutil.resolve_name(name)()
