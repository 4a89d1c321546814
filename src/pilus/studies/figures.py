"""The plots that studies and reproductions share. Draw within `report.page.style`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter
from numpy.typing import ArrayLike

from pilus.numerics.arrays import Floats
from pilus.report.page import new_axes

LABEL_LENGTH = 60
BOX_STYLE: dict[str, Any] = {
    "patch_artist": True,
    "boxprops": {"facecolor": "#dbe7f5"},
    "medianprops": {"color": "#b3261e", "linewidth": 1.5},
    "flierprops": {"markersize": 3},
}


def boxes(samples: Mapping[str, ArrayLike], measure: str) -> Figure:
    """A box for each sample's finite values, from the top down."""
    values = [np.asarray(sample, np.float64).ravel() for sample in samples.values()]
    values = [sample[np.isfinite(sample)] for sample in values]
    figure, axes = new_axes(height=0.9 + 0.26 * len(samples))
    axes.boxplot(
        values, orientation="horizontal", tick_labels=[_short(name) for name in samples],
        widths=0.6, **BOX_STYLE,
    )  # fmt: skip
    axes.invert_yaxis()
    axes.set_xlabel(measure)
    _scale(axes, "x", np.concatenate(values))
    return figure


def lines(
    x: ArrayLike, series: Mapping[str, ArrayLike], labels: tuple[str, str], log: bool = True
) -> Figure:
    """A line for each series. One of three rows is a lower edge, the line and an upper edge."""
    figure, axes = new_axes(height=3.2 + 0.11 * len(series))
    drawn = {}
    arrays = [np.atleast_2d(np.asarray(values, np.float64)) for values in series.values()]
    for index, (name, rows) in enumerate(zip(series, arrays, strict=True)):
        if not np.isfinite(rows).any():
            continue
        (line,) = axes.plot(x, rows[len(rows) // 2], color=f"C{index}", lw=1.4)
        drawn[line] = _short(name)
        if len(rows) == 3:
            axes.fill_between(x, rows[0], rows[2], color=line.get_color(), alpha=0.15, lw=0)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    if log:
        _scale(axes, "y", np.concatenate(arrays, axis=None))
    if drawn:
        across = max(1, min(4, 90 // (max(map(len, drawn.values())) + 8)))
        figure.legend(list(drawn), list(drawn.values()), loc="outside lower center", ncols=across)
    return figure


def spans_magnitudes(values: Floats) -> bool:
    """Whether some values call for a logarithmic axis."""
    positive = values[np.isfinite(values) & (values > 0)]
    return bool(len(positive) and not (values < 0).any() and positive.max() / 100 > positive.min())


def _short(name: str) -> str:
    half = LABEL_LENGTH // 2
    return name if len(name) <= LABEL_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def _scale(axes: Axes, which: str, values: Floats) -> None:
    if not spans_magnitudes(values):
        return
    least = values[values > 0].min()
    scale = axes.set_xscale if which == "x" else axes.set_yscale
    axis = axes.xaxis if which == "x" else axes.yaxis
    if not (values == 0).any():
        scale("log")
    else:
        scale("symlog", linthresh=10 ** np.floor(np.log10(max(least, 1e-100))))
        axes.set(**{f"{which}lim": (0, None)})
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
