"""`pilus compare`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pilus.cli.flags import with_flags
from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import Session, resumable, resumption, session
from pilus.engine.stops import Budget
from pilus.errors import InputError
from pilus.formats.digest import file_digest
from pilus.options import values_of
from pilus.problems import userfile
from pilus.studies.options import StudyOptions


@with_flags(StudyOptions, "replicates")
def compare(
    study: Path, /, *, limits: Limits = LIMITS, common: Common = COMMON, **given: Any
) -> int:
    """Compare algorithms over replicates, with statistics.

    A budget given here replaces the file's. A FILE.py that the file names is run.

    Parameters
    ----------
    study
        A TOML file of algorithms, problems and a budget; `pilus examples` writes one.
    """
    from pilus.studies.run import compare

    files = "finished.jsonl", "runs.csv", "summary.csv", "tests.csv", "pairs.csv", "figures.json"
    with (
        session(common, limits, [study], files) as run,
        resumable(run.folder, run.common),
        _noting_python(run, study),
    ):
        common, limits = run.common, run.limits
        if limits.target is not None or limits.patience is not None:
            raise InputError("runs are compared at one budget; leave out --target and --patience")
        found = compare(
            study,
            seed=common.seed,
            workers=run.workers,
            executor=run.executor,
            checkpoint=run.folder,
            progress=False if common.quiet else None,
            **values_of(limits, Budget),
            **given,
        )
        run.finish(found.lines(), found.record, found.save)
    return 0


@contextmanager
def _noting_python(run: Session, study: Path) -> Iterator[None]:
    """Record the hash of each Python file that a new study runs.

    The study file's own is left out: the journal checks what it says, so a comment or more
    replicates may be added to it.
    """

    def note(path: Path) -> None:
        run.held.note(inputs=run.held.record["inputs"] | {str(path): file_digest(path)})

    if resumption.get() is None:
        run.held.note(inputs={str(study): ""})
    token = userfile.guard.set(userfile.guard.get() or note)
    try:
        yield
    finally:
        userfile.guard.reset(token)
