"""The box plots and MAF curves of PETRI's experiments."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pilus.report.page import Section
from pilus.studies import figures
from pilus.studies.papers.petri.experiments import (
    FOLLOWED,
    Findings,
    Treatment,
    dishes,
    treatments,
)

_MEASURES = {"michalewicz": "final mean", "knapsack": "final maximum", "radio": "final mean"}
_ROLES = {"all": "all dishes", "donor": "donors", "recipient": "recipients", "idle": "idle dishes"}


def sections(found: Findings) -> list[Section]:
    """Each experiment by treatment, and the radio by generation."""
    by_treatment = [
        Section(
            f"{name.capitalize()} by treatment",
            "Each dish of each replicate is one value, as in the paper.",
            figure=figures.boxes(
                {_label(each): dishes(found, each) for each in treatments(name)},
                f"{measure} fitness of a dish",
            ),
        )
        for name, measure in _MEASURES.items()
    ]
    text = "The control, and each payload from max-max to roul-r."
    return [
        *by_treatment,
        Section("Radio by generation", text, figure=_by_generation(found)),
        Section(
            "Radio: mean of the average fitness (MAF)",
            f"{text} The lower row gives each role's lead over all dishes.",
            figure=_maf(found),
        ),
    ]


def _label(each: Treatment) -> str:
    if each.experiment != "radio":
        return f"{each.recombination}, {each.rate:.0%}"
    return f"{each.payload}, {' to '.join(each.policy)}" if each.rate else "control"


def _panels(rows: int, height: float) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure(figsize=(8, height), layout="constrained")
    grid = figure.subplots(rows, len(FOLLOWED), sharex=True, sharey="row", squeeze=False)
    for name, top, bottom in zip(FOLLOWED, grid[0], grid[-1], strict=True):
        top.set_title(name)
        bottom.set_xlabel("generation")
    return figure, grid.tolist()


def _by_generation(found: Findings) -> Figure:
    figure, (panels,) = _panels(1, 3.4)
    for axes, each in zip(panels, FOLLOWED.values(), strict=True):
        generations = found[each][0]["generations"]
        axes.boxplot(
            np.concatenate([np.transpose(row["means"]) for row in found[each]]),
            positions=generations, widths=0.7 * generations[1], manage_ticks=False,
            **figures.BOX_STYLE,
        )  # fmt: skip
    panels[0].set_ylabel("mean fitness of a dish")
    return figure


def _maf(found: Findings) -> Figure:
    figure, (tops, bottoms) = _panels(2, 5.2)
    for top, bottom, each in zip(tops, bottoms, FOLLOWED.values(), strict=True):
        rows = found[each]
        curves = {role: np.mean([x["maf"][role] for x in rows], axis=0) for role in rows[0]["maf"]}
        for role, curve in curves.items():
            generations = np.arange(1, len(curve) + 1)
            top.plot(generations, curve, lw=1.2, label=_ROLES[role])
            bottom.plot(generations, curve - curves["all"], lw=1)
    tops[0].set_ylabel("MAF")
    bottoms[0].set_ylabel("lead")
    figure.legend(*tops[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
