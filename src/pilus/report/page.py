"""One self-contained HTML page from sections. All text is escaped, and figures are images."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pilus.version import __version__


@dataclass(frozen=True)
class Section:
    """A heading with any of: paragraphs, preformatted text, a figure and a table.

    A cell of the table may be a figure, too. `wide` lets a large figure scroll at its own size.
    """

    title: str
    text: str = ""
    code: str = ""
    figure: Figure | None = None
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    wide: bool = False


def style() -> AbstractContextManager[None]:
    """Draw within this, so that a `$` in a user's text is no formula."""
    return matplotlib.rc_context(
        {
            "text.parse_math": False,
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


def _image(figure: Figure) -> dict[str, Any]:
    out = io.BytesIO()
    with style():
        figure.savefig(out, format="png", dpi=144, metadata={"Software": None})
    data = base64.b64encode(out.getvalue()).decode()
    return {"src": f"data:image/png;base64,{data}", "width": round(figure.get_figwidth() * 100)}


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
