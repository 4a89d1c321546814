"""What every command does around its work: the cluster, the warnings and the printing."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pilus.cli.main import invocation
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.engine import signals
from pilus.engine.storage.folder import claimed, continued
from pilus.errors import FitnessError, InputError
from pilus.formats.digest import file_digest

if TYPE_CHECKING:
    from pilus.api.result import Result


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


def _say_how_to_resume(folder: Path, common: Common) -> None:
    """Print the command that goes on with a run, on the same workers."""
    words = ["pilus", "resume", str(folder)]
    if common.workers != COMMON.workers:
        words.append(f"--workers={common.workers}")
    if common.scheduler:
        words.append(f"--scheduler={common.scheduler}")
    print(f"pilus: interrupted; go on with: {shlex.join(words)}", file=sys.stderr)


@contextlib.contextmanager
def resumable(folder: Path, common: Common) -> Iterator[None]:
    """After Ctrl-C or SIGTERM, say how to go on, and exit with the signal's status."""
    try:
        yield
    except KeyboardInterrupt:
        _say_how_to_resume(folder, common)
        raise SystemExit(128 + (signals.received or [signal.SIGINT])[-1]) from None


def search(
    common: Common, limits: Limits, work: Callable[..., Result], *more: Path, **given: Any
) -> int:
    """Call a front door with the shared options, write its folder, print, and give the status.

    The run's inputs are the paths among the `given` keywords, and `more`.
    """
    inputs = [*paths_in(given), *more]
    with session(common, limits, inputs) as run:
        options = dataclasses.asdict(run.limits) | {
            "seed": run.common.seed,
            "workers": run.common.workers,
            "executor": run.executor,
            "checkpoint": run.folder,
            "progress": False if run.common.quiet else None,
        }
        try:
            result = work(**given, **options)
        except FitnessError as error:
            if error.result is not None:
                error.result.save(run.folder, report=False)
            raise
        interrupted = result.stop_reason == "interrupted"
        result.inputs = run.inputs
        result.save(run.folder, report=not run.common.no_report and not interrupted)
        run.show(result.lines(), result.record() if run.common.json else None)
        if interrupted:
            _say_how_to_resume(run.folder, run.common)
        return 128 + signals.received[-1] if interrupted else 0


def paths_in(given: dict[str, Any]) -> list[Path]:
    """The files that some options name."""
    lists = (value if isinstance(value, list) else [value] for value in given.values())
    return [value for values in lists for value in values if isinstance(value, Path)]


@contextlib.contextmanager
def session(common: Common, limits: Limits, inputs: Sequence[Path]) -> Iterator[Session]:
    """Claim the folder, and note the command in it. Bad input leaves things as they were."""
    hashes = {str(path): file_digest(path) for path in inputs if path.is_file()}
    with contextlib.ExitStack() as stack:
        if resumed := resumption.get():
            seed = common.seed if resumed.common.seed is None else resumed.common.seed
            common = dataclasses.replace(resumed.common, seed=seed)
            limits = limits if resumed.limits == LIMITS else resumed.limits
            for name in resumed.inputs:
                if resumed.inputs[name] != hashes.get(name) and not name.endswith(".py"):
                    raise InputError(f"{name} has changed or gone since the run began; restore it")
            folder = Path(common.out or ".")
            stops = None if resumed.limits == LIMITS else dataclasses.asdict(resumed.limits)
            stack.enter_context(continued(folder, stops))
        else:
            command = {"arguments": invocation, "directory": os.getcwd(), "inputs": hashes}
            folder = stack.enter_context(claimed(common.out, common.overwrite, command))
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: print(f"pilus: {message}", file=sys.stderr)
        warnings.filterwarnings("ignore", "interrupted")
        if common.quiet:
            os.environ["PILUS_QUIET"] = "1"
        executor = stack.enter_context(_cluster(common.scheduler)) if common.scheduler else None
        try:
            yield Session(common, limits, folder, hashes, executor)
        except SystemExit as error:
            if error.code:
                raise
            raise FitnessError("the fitness called sys.exit; return a value, or raise") from None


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
