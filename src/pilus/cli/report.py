"""`pilus report`."""

from __future__ import annotations

import json
import pkgutil
from pathlib import Path
from typing import Any

from pilus.engine.storage.folder import opened
from pilus.errors import InputError
from pilus.formats.atomic import write_text

PAGES = {
    "optimize": "api.result:Result.page",
    "many": "api.many.result:ManyResult.page",
    "compare": "studies.page:study_page",
    "motif": "motif.result:MotifResult.page",
    "enrich": "motif.figures:enrichment_page",
    "gp": "gp.result:GPResult.page",
    "repeats": "gp.repeats.result:stored_page",
    "phylo": "phylo.result:PhyloResult.page",
    "align": "align.result:AlignResult.page",
    "tsp": "tsp.result:TourResult.page",
}
"""What draws the report for each `tool` that a result.json may name.

It is called with result.json and figures.json, and for a search with the history's rows too.
"""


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
    except (ValueError, LookupError, TypeError, AttributeError) as error:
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
    from pilus.engine.history import COLUMNS
    from pilus.report.run import plain_page

    figures, page = folder / "figures.json", folder / "report.html"
    data = json.loads(figures.read_bytes()) if figures.exists() else {}
    if record["tool"] in PAGES:
        draw = pkgutil.resolve_name(f"pilus.{PAGES[record['tool']]}")
        if "stop_reason" in record:
            import pandas as pd

            history = pd.read_csv(folder / "history.csv")[list(COLUMNS)].to_numpy(float)
            return str(draw(record, data, history))
        if data:
            return str(draw(record, data))
    # Nothing was stored to draw from, so a page that has the figures stays.
    return page.read_text("utf-8") if page.exists() else plain_page(record)
