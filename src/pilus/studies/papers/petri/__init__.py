"""The three experiments of Perales-Gravan, de Vicente, Castellanos and Lahoz-Beltra (2013)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pilus.studies.claims import Reproduction, Request
from pilus.studies.papers.petri.experiments import PAPER, QUICK, run_experiments, tidy_rows

if TYPE_CHECKING:
    from pilus.report.page import Section


def reproduce(request: Request) -> Reproduction:
    """Run all three. `request.data` may name a knapsack file."""
    sizes = QUICK if request.quick else PAPER
    found = run_experiments(request, sizes)

    from pilus.studies.papers.petri.findings import choices, claims

    def sections() -> list[Section]:
        from pilus.studies.papers.petri.pictures import sections

        return sections(found)

    title = "PETRI (Perales-Gravan et al. 2013)" + (", at small sizes" if request.quick else "")
    return Reproduction(title, claims(found), choices(request, sizes), tidy_rows(found), sections)
