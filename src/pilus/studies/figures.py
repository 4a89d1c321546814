"""The plots that studies and reproductions share. Draw within `report.page.style`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter
from numpy.typing import ArrayLike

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
    handles = []
    arrays = [np.atleast_2d(np.asarray(values, np.float64)) for values in series.values()]
    for rows in arrays:
        (line,) = axes.plot(x, rows[len(rows) // 2], lw=1.4)
        handles.append(line)
        if len(rows) == 3:
            axes.fill_between(x, rows[0], rows[2], color=line.get_color(), alpha=0.15, lw=0)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    if log:
        _scale(axes, "y", np.concatenate(arrays, axis=None))
    names: Sequence[str] = [_short(name) for name in series]
    across = max(1, min(4, 90 // (max(map(len, names)) + 8)))
    figure.legend(handles, names, loc="outside lower center", ncols=across)
    return figure


def _short(name: str) -> str:
    half = LABEL_LENGTH // 2
    return name if len(name) <= LABEL_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def _scale(axes: Axes, which: str, values: Any) -> None:
    """Make an axis logarithmic if its values span orders of magnitude, and none is negative."""
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if not len(positive) or values.min() < 0 or positive.max() < 100 * positive.min():
        return
    scale = axes.set_xscale if which == "x" else axes.set_yscale
    axis = axes.xaxis if which == "x" else axes.yaxis
    if values.min() > 0:
        scale("log")
    else:
        scale("symlog", linthresh=10 ** np.floor(np.log10(max(positive.min(), 1e-300))))
        axes.set(**{f"{which}lim": (0, None)})
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
