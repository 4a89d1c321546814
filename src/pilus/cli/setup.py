"""`pilus examples` and `pilus warmup`."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from pilus.cli.main import TOOLS
from pilus.errors import InputError, check_option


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
    """Compile everything ahead, for container images and clusters.

    Parameters
    ----------
    tools
        Only these: optimize, motif, gp, phylo, align or tsp.
    """
    homes = {"optimize": "pilus.api.warmup"} | {tool: f"pilus.{tool}.examples" for tool in TOOLS}
    for tool in tools:
        check_option("the tool", tool, homes)
    os.environ["PILUS_QUIET"] = "1"
    for tool in tools or homes:
        began = time.perf_counter()
        print(f"pilus: compiling {tool}...", end=" ", file=sys.stderr, flush=True)
        import_module(homes[tool]).warm_up()
        print(f"{time.perf_counter() - began:.1f} s", file=sys.stderr)
    return 0
