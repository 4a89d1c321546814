"""`pilus compare`."""

from __future__ import annotations

from pathlib import Path

from pilus.cli.options import COMMON, LIMITS, Common, Limits
from pilus.cli.session import resumable, session
from pilus.errors import InputError


def compare(
    study: Path,
    /,
    *,
    replicates: int | None = None,
    limits: Limits = LIMITS,
    common: Common = COMMON,
) -> int:
    """Compare algorithms over replicates, with statistics.

    A budget given here replaces the file's. A FILE.py that the file names is run.

    Parameters
    ----------
    study
        A TOML file of algorithms, problems and a budget; `pilus examples` writes one.
    replicates
        The runs of each algorithm on each problem, in place of the file's number.
    """
    from pilus.studies.run import compare

    # The journal checks what the file says, so a comment or more replicates may be added to it.
    with session(common, limits, ()) as run, resumable(run.folder, run.common):
        common, limits = run.common, run.limits
        if limits.target is not None or limits.patience is not None:
            raise InputError("runs are compared at one budget; leave out --target and --patience")
        found = compare(
            study,
            replicates=replicates,
            seed=common.seed,
            max_evaluations=limits.max_evaluations,
            max_generations=limits.max_generations,
            max_time=limits.max_time,
            workers=common.workers,
            executor=run.executor,
            checkpoint=run.folder,
            progress=False if common.quiet else None,
        )
        found.save(run.folder, report=not common.no_report)
        run.show(found.lines(), found.record())
    return 0
