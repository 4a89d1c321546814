"""What every command does around its work: the output folder, the cluster and the printing."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shlex
import shutil
import signal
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
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.errors import FitnessError, InputError
from pilus.formats.atomic import sole_use, write_text
from pilus.formats.digest import file_digest

if TYPE_CHECKING:
    from pilus.api.result import Result
    from pilus.api.run import RunOptions

COMMAND_FILE = "command.json"
COMMAND_FORMAT = 1
# What a later run in the same folder must not mistake for its own.
RUN_FILES = (
    "checkpoint.npz", "result.json", "history.csv", "transfers.csv", "figures.json",
    "report.html", "runs.csv", "finished.jsonl", "summary.csv", "tests.csv", "pairs.csv",
    "front.csv",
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
    from pilus.engine import signals

    try:
        yield
    except KeyboardInterrupt:
        _say_how_to_resume(folder, common)
        raise SystemExit(128 + (signals.received or [signal.SIGINT])[-1]) from None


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
            _say_how_to_resume(run.folder, run.common)
        return 128 + signals.received[-1] if interrupted else 0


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
            stack.enter_context(_continued(folder, resumed.limits))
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
        try:
            yield Session(common, limits, folder, hashes, executor)
        except SystemExit as error:
            if error.code:
                raise
            raise FitnessError("the fitness called sys.exit; return a value, or raise") from None


@contextlib.contextmanager
def _continued(folder: Path, limits: Limits) -> Iterator[None]:
    """Hold a run's folder, and note new stops in it, which then outlast a kill."""
    path = folder / COMMAND_FILE
    with sole_use(folder):
        before = path.read_text("utf-8")
        if limits != LIMITS:
            write_text(path, json.dumps(json.loads(before) | {"stops": dataclasses.asdict(limits)}))
        try:
            yield
        except InputError:
            write_text(path, before)
            raise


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
    try:
        with sole_use(folder), _set_aside(folder):
            yield folder
    except InputError:
        if made and not any(folder.iterdir()):
            folder.rmdir()
        raise


@contextlib.contextmanager
def _set_aside(folder: Path) -> Iterator[None]:
    """Keep an earlier run in a subfolder until this one has ended well.

    If this one fails with nothing saved, the earlier one is put back.
    """
    from pilus.engine import signals

    names = [name for name in (*RUN_FILES, COMMAND_FILE) if (folder / name).exists()]
    earlier = _numbered(folder / "earlier") if names else None
    for name in names:
        (folder / name).replace(f"{earlier}/{name}")
    signalled = len(signals.received)
    try:
        yield
    except BaseException as error:
        saved = any((folder / name).exists() for name in RUN_FILES)
        if not saved and (earlier or isinstance(error, InputError)):
            (folder / COMMAND_FILE).unlink(missing_ok=True)
            for name in names:
                Path(f"{earlier}/{name}").replace(folder / name)
            if earlier:
                earlier.rmdir()
        raise
    else:
        if earlier and len(signals.received) == signalled:
            shutil.rmtree(earlier)
    finally:
        if earlier and earlier.exists():
            print(f"pilus: the earlier run is kept in {earlier}", file=sys.stderr)


def _fresh_folder() -> Path:
    return _numbered(Path(f"pilus-{invocation[0]}-{time.strftime('%Y%m%d-%H%M%S')}"))


def _numbered(stem: Path) -> Path:
    """Make a folder of this name, with a number if the name is taken."""
    for number in count(1):
        folder = stem if number == 1 else Path(f"{stem}-{number}")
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
