"""What every command does around its work: the output folder, the cluster and the printing."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pilus.cli.main import invocation
from pilus.cli.options import LIMITS, Common, Limits
from pilus.errors import FitnessError, InputError
from pilus.formats.atomic import write_text

if TYPE_CHECKING:
    from pilus.api.result import Result
    from pilus.api.run import RunOptions

COMMAND_FILE = "command.json"
COMMAND_FORMAT = 1
# What a later run in the same folder must not mistake for its own.
RUN_FILES = (
    "checkpoint.npz", "result.json", "history.csv", "transfers.csv", "figures.json",
    "report.html", "runs.csv", "finished.jsonl", "summary.csv", "tests.csv", "pairs.csv",
)  # fmt: skip


@dataclass(frozen=True)
class Resumption:
    """What `pilus resume` hands to the command that it calls again."""

    common: Common
    limits: Limits
    inputs: dict[str, str]


resumption: ContextVar[Resumption | None] = ContextVar("resumption", default=None)


@dataclass(frozen=True)
class Session:
    """A command under way, with its options as `pilus resume` may have changed them."""

    common: Common
    limits: Limits
    folder: Path
    inputs: dict[str, str]
    executor: Executor | None

    def show(self, lines: Sequence[str], record: Any) -> None:
        """Print the result, and where its files are."""
        print(json.dumps(record) if self.common.json else "\n".join(lines))
        if not self.common.quiet:
            print(f"pilus: wrote {self.folder}", file=sys.stderr)


def search(
    common: Common, limits: Limits, inputs: Sequence[Path], work: Callable[[RunOptions], Result]
) -> int:
    """Run `work` with the shared options, write its folder, print, and give the exit status."""
    from pilus.engine import signals

    with session(common, limits, inputs) as run:
        options = dataclasses.asdict(run.limits) | {
            "seed": run.common.seed,
            "workers": run.common.workers,
            "executor": run.executor,
            "checkpoint": run.folder,
            "progress": False if run.common.quiet else None,
        }
        try:
            result = work(cast("RunOptions", options))
        except FitnessError as error:
            if error.result is not None:
                error.result.save(run.folder, report=False)
            raise
        interrupted = result.stop_reason == "interrupted"
        result.inputs = run.inputs
        result.save(run.folder, report=not run.common.no_report and not interrupted)
        run.show(result.lines(), result.record() if run.common.json else None)
        if interrupted:
            print(f"pilus: interrupted; go on with: pilus resume {run.folder}", file=sys.stderr)
        return 128 + signals.received[-1] if interrupted else 0


@contextlib.contextmanager
def session(common: Common, limits: Limits, inputs: Sequence[Path]) -> Iterator[Session]:
    """Claim the folder, and note the command in it. Bad input leaves things as they were."""
    hashes = {str(path): _digest(path) for path in inputs if path.is_file()}
    with contextlib.ExitStack() as stack:
        if resumed := resumption.get():
            seed = common.seed if resumed.common.seed is None else resumed.common.seed
            common = dataclasses.replace(resumed.common, seed=seed)
            limits = limits if resumed.limits == LIMITS else resumed.limits
            for name in resumed.inputs:
                if resumed.inputs[name] != hashes.get(name) and not name.endswith(".py"):
                    raise InputError(f"{name} has changed or gone since the run began; restore it")
            folder = Path(common.out or ".")
        else:
            folder = stack.enter_context(_claimed(common))
            command = {"arguments": invocation, "directory": os.getcwd(), "inputs": hashes}
            write_text(folder / COMMAND_FILE, json.dumps({"format": COMMAND_FORMAT, **command}))
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: print(f"pilus: {message}", file=sys.stderr)
        warnings.filterwarnings("ignore", "interrupted")
        if common.quiet:
            os.environ["PILUS_QUIET"] = "1"
        executor = stack.enter_context(_cluster(common.scheduler)) if common.scheduler else None
        yield Session(common, limits, folder, hashes, executor)


@contextlib.contextmanager
def _claimed(common: Common) -> Iterator[Path]:
    folder = common.out or _fresh_folder()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file; name a folder")
    held = list(folder.iterdir()) if folder.exists() else []
    if held and not common.overwrite:
        cure = f"go on with `pilus resume {folder}`, " if folder / COMMAND_FILE in held else ""
        raise InputError(f"{folder} is not empty; {cure}name another --out, or add --overwrite")
    made = not common.out or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    # The earlier run is only set aside, until this one has proved to be more than a typing error.
    aside = {
        path: path.replace(path.with_name(f".{path.name}.earlier"))
        for path in held
        if path.name in (*RUN_FILES, COMMAND_FILE)
    }
    try:
        yield folder
    except InputError:
        if any((folder / name).exists() for name in RUN_FILES):
            raise
        (folder / COMMAND_FILE).unlink(missing_ok=True)
        for path, earlier in aside.items():
            earlier.replace(path)
        if made and not any(folder.iterdir()):
            folder.rmdir()
        raise
    finally:
        for earlier in aside.values():
            earlier.unlink(missing_ok=True)


def _fresh_folder() -> Path:
    stem = f"pilus-{invocation[0]}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in count(1):
        folder = Path(stem if number == 1 else f"{stem}-{number}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; install Pilus with its extra, dask") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
