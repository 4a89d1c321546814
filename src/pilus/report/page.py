"""One self-contained HTML page from sections. All text is escaped, and figures are images."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pilus.report import fonts
from pilus.version import __version__

MOST_VECTORS = 2000
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Drawing(NamedTuple):
    """A picture that is SVG already, with its width in pixels."""

    svg: str
    width: int


@dataclass(frozen=True)
class Section:
    """A heading with any of: paragraphs, preformatted text, a figure and a table.

    A cell of the table may be a figure, too. `wide` lets a large figure scroll at its own size.
    """

    title: str
    text: str = ""
    code: str = ""
    figure: Figure | Drawing | None = None
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    wide: bool = False


def style() -> AbstractContextManager[None]:
    """Draw within this, so that a user's text may be in any script, and a `$` is no formula."""
    return matplotlib.rc_context(
        {
            "text.parse_math": False,
            "font.family": list(fonts.families()),
            "svg.fonttype": "none",
            "svg.hashsalt": "pilus",
            "font.size": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    )


def new_axes(width: float = 8, height: float = 3.6) -> tuple[Figure, Axes]:
    """A figure with one plot, of a size in inches, that needs no screen."""
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.add_subplot()


def render_page(title: str, sections: Sequence[Section]) -> str:
    """A whole page."""
    return _TEMPLATES.get_template("page.html").render(title=title, sections=sections)


def render_fragment(sections: Sequence[Section]) -> str:
    """The sections alone, for a notebook."""
    return _TEMPLATES.get_template("sections.html").render(sections=sections)


def _image(figure: Figure | Drawing) -> dict[str, Any]:
    """A figure as a PNG, or as an SVG if the browser must draw its text."""
    if isinstance(figure, Drawing):
        return _embedded("svg+xml", figure.svg.encode(), figure.width)
    out, as_text = io.BytesIO(), fonts.needs_browser(figure)
    with style():
        if as_text:
            _rasterize_large(figure)
            figure.savefig(out, format="svg", dpi=144, metadata=_NO_METADATA)
        else:
            figure.savefig(out, format="png", dpi=144, metadata={"Software": None})
    return _embedded("svg+xml" if as_text else "png", out.getvalue(), figure.get_figwidth() * 100)


def _embedded(kind: str, data: bytes, width: float) -> dict[str, Any]:
    if kind != "png":
        data = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", data.decode()).encode()
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return {"src": source, "width": round(width)}


def _rasterize_large(figure: Figure) -> None:
    """Keep an SVG small, by storing its long lines and large sets of points as pixels."""
    for line in figure.findobj(Line2D):
        line.set_rasterized(len(line.get_path()) > MOST_VECTORS)
    for many in figure.findobj(Collection):
        if max(len(many.get_paths()), np.size(many.get_offsets()) // 2) > MOST_VECTORS:
            many.set_rasterized(True)


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pilus.report"), autoescape=True, trim_blocks=True
)
_TEMPLATES.filters.update(image=_image, cell=_cell)
_TEMPLATES.tests["figure"] = lambda value: isinstance(value, Figure)
_TEMPLATES.globals["version"] = __version__
