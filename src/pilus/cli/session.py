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
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pilus.cli.main import TOOLS, invocation
from pilus.cli.options import LIMITS, Common, Limits
from pilus.cores import default_cores
from pilus.engine import signals
from pilus.engine.storage.command import Record
from pilus.engine.storage.folder import RunFolder, claimed, continued
from pilus.errors import FitnessError, InputError
from pilus.formats.digest import input_digest

if TYPE_CHECKING:
    from pilus.api.result import Result


SEARCH_FILES = "checkpoint.npz", "history.csv", "transfers.csv", "figures.json"


@dataclass(frozen=True)
class Resumption:
    """What `pilus resume` hands to the command that it calls again."""

    command: str
    common: Common
    limits: Limits


resumption: ContextVar[Resumption | None] = ContextVar("resumption", default=None)


@dataclass(frozen=True)
class Session:
    """A command under way, with its options as `pilus resume` may have changed them."""

    common: Common
    limits: Limits
    held: RunFolder
    inputs: dict[str, str]
    workers: int
    executor: Executor | None

    @property
    def folder(self) -> Path:
        """Where the checkpoint or the journal goes. Other files are written through `finish`."""
        return self.held.path

    def finish(
        self, lines: Sequence[str], record: Callable[[], Record], save: Callable[[Path, bool], None]
    ) -> None:
        """Print the result, and then have it written by ``save(folder, report)``."""
        from pilus.api.result import stamped

        try:
            print(
                json.dumps(stamped(record())) if self.common.json else "\n".join(lines), flush=True
            )
        finally:
            self.held.publish(lambda folder: save(folder, not self.common.no_report))
        if not self.common.quiet:
            print(f"pilus: wrote {self.folder}", file=sys.stderr)

    def finish_plainly(
        self, lines: Sequence[str], record: Record, write: Callable[[Path], None]
    ) -> None:
        """As `finish`, for a result whose report is its printed lines. `write` adds its files."""
        from pilus.api.result import stamped, write_summary
        from pilus.report.run import plain_page

        def save(folder: Path, report: bool) -> None:
            write(folder)
            write_summary(folder, whole, (lambda: plain_page(whole)) if report else None)

        whole = stamped(record | {"summary": list(lines), "inputs": self.inputs})
        self.finish(lines, lambda: whole, save)


def _say_how_to_resume(folder: Path, common: Common) -> None:
    """Print the command that goes on with a run, on the same workers."""
    words = ["pilus", "resume", str(folder)]
    if common.workers is not None:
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
    with session(common, limits, inputs, [*SEARCH_FILES, *_files_of(work)]) as run:
        options = dataclasses.asdict(run.limits) | {
            "seed": run.common.seed,
            "workers": run.workers,
            "executor": run.executor,
            "checkpoint": run.folder,
            "progress": False if run.common.quiet else None,
        }
        try:
            result = work(**given, **options)
        except FitnessError as error:
            if error.result is not None:
                run.held.publish(partial(error.result.save, report=False))
            raise
        interrupted = result.stop_reason == "interrupted"
        result.inputs = run.inputs
        run.finish(
            result.lines(), result.record, partial(_save, result) if interrupted else result.save
        )
        if interrupted:
            _say_how_to_resume(run.folder, run.common)
        return 128 + signals.received[-1] if interrupted else 0


def _save(result: Result, folder: Path, report: bool) -> None:
    """Whoever interrupts a run does not want to wait for its report."""
    result.save(folder, report=False)


def _files_of(work: Callable[..., Result]) -> Sequence[str]:
    """The files of the results of a front door's tool."""
    from pilus.api.result import Result

    tool = getattr(work, "func", work).__module__.split(".")[1]
    kinds = [kind for kind in Result.__subclasses__() if kind.__module__.split(".")[1:2] == [tool]]
    return [name for kind in kinds or [Result] for name in kind.files]


def paths_in(given: dict[str, Any]) -> list[Path]:
    """The files that some options name."""
    lists = (value if isinstance(value, list) else [value] for value in given.values())
    return [value for values in lists for value in values if isinstance(value, Path)]


@contextlib.contextmanager
def session(
    common: Common, limits: Limits, inputs: Sequence[Path], files: Sequence[str] = ()
) -> Iterator[Session]:
    """Claim the folder, and note the command in it. Bad input leaves things as they were.

    `files` are the names that the command may write, beside result.json and the report.
    """
    hashes = {str(path): input_digest(path) for path in inputs if os.path.isfile(path)}
    with contextlib.ExitStack() as stack:
        if resumed := resumption.get():
            seed = common.seed if resumed.common.seed is None else resumed.common.seed
            common = dataclasses.replace(resumed.common, seed=seed)
            limits = limits if resumed.limits == LIMITS else resumed.limits
        files = [*files, "result.json", *["report.html"] * (not common.no_report)]
        if resumed:
            stops = {} if resumed.limits == LIMITS else {"stops": dataclasses.asdict(limits)}
            folder = stack.enter_context(continued(Path(common.out or "."), files, inputs, stops))
        else:
            command = {"arguments": invocation, "directory": os.getcwd(), "inputs": hashes}
            folder = stack.enter_context(
                claimed(common.out, common.overwrite, files, inputs, command)
            )
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: print(f"pilus: {message}", file=sys.stderr)
        warnings.filterwarnings("ignore", "interrupted")
        if common.quiet:
            os.environ["PILUS_QUIET"] = "1"
        executor = stack.enter_context(_cluster(common.scheduler)) if common.scheduler else None
        tool = (resumed.command if resumed else "".join(invocation[:1])) in TOOLS
        workers = common.workers
        if workers is None:  # a user's own code may not be fit to run side by side
            workers = default_cores() if tool and executor is None else 1
        try:
            yield Session(common, limits, folder, hashes, workers, executor)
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
