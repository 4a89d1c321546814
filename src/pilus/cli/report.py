"""`pilus report`."""

from __future__ import annotations

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import pilus
from pilus.cli.main import TOOLS
from pilus.engine.storage.folder import opened
from pilus.errors import InputError
from pilus.formats.atomic import write_text


def report(folder: Path, /) -> int:
    """Write the report of a stored run, from its result files alone.

    Parameters
    ----------
    folder
        The folder of a run.
    """
    from pilus.api.result import is_report

    try:
        page = _page(folder, json.loads((folder / "result.json").read_bytes()))
    except FileNotFoundError as error:
        raise InputError(
            f"{error.filename} is missing; name the folder of a finished run"
        ) from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"the result files in {folder} are damaged: {error!r}") from None
    with opened(folder) as held:
        if held.record or not is_report(folder / "report.html"):
            held.check(["report.html"])
        if held.record:
            held.publish(lambda staging: write_text(staging / "report.html", page), keep=True)
        else:  # a folder that Python's `save` wrote
            write_text(folder / "report.html", page)
    print(folder / "report.html")
    return 0


def _page(folder: Path, record: dict[str, Any]) -> str:
    import pandas as pd

    from pilus.api.result import Result
    from pilus.engine.history import COLUMNS
    from pilus.report.run import plain_page, run_page

    if record["tool"] == "compare":
        from pilus.studies import stored_page

        return stored_page(folder)
    figures = folder / "figures.json"
    data = json.loads(figures.read_bytes()) if figures.exists() else {}
    if record["tool"] == "enrich":
        from pilus.motif.figures import enrichment_page

        return enrichment_page(record, data)
    if record["tool"] == "repeats" and data:
        return pilus.gp.Repeats.of(record, data).html()
    if (
        "stop_reason" not in record
    ):  # no search, and no stored figures: any page that has them stays
        page = folder / "report.html"
        return page.read_text("utf-8") if page.exists() else plain_page(record)
    history = pd.read_csv(folder / "history.csv")[list(COLUMNS)].to_numpy(float)
    if record["tool"] in TOOLS:
        import_module(f"pilus.{record['tool']}.result")
    if record["tool"] == "many":
        import_module("pilus.api.many.result")
    subclasses: list[Any] = Result.__subclasses__()
    kinds = {kind.tool: kind for kind in (*subclasses, Result)}
    return run_page(record, history, data, kinds[record["tool"]].sections)
