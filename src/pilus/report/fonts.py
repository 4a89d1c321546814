"""Users' names in figures, in any script.

Matplotlib's own font has Latin, Greek, Cyrillic, Arabic and Hebrew. For other scripts a figure
falls back on the common system fonts that are installed, and then on a placeholder for the script.
In a report such a figure keeps its text as text, so that the reader's browser draws it.
"""

from __future__ import annotations

import unicodedata
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

OWN = "DejaVu Sans"
SYSTEM = (
    "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Tamil",
    "Noto Sans Thai", "Noto Emoji", "WenQuanYi Zen Hei",  # Linux
    "Arial Unicode MS",  # macOS
    "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Segoe UI Emoji",  # Windows
)  # fmt: skip
PLACEHOLDERS = "Last Resort High-Efficiency"
"""Matplotlib ships this font, and warns on using it unless it was asked for by name."""


@cache
def families() -> tuple[str, ...]:
    """The fonts to try for each character, in order."""
    installed = set(font_manager.get_font_names())
    return "sans-serif", *(name for name in SYSTEM if name in installed), PLACEHOLDERS


def is_simple(text: str) -> bool:
    """Whether a text can be set letter by letter, from left to right, in Matplotlib's own font."""
    font = font_manager.get_font(font_manager.findfont(OWN))
    return all(
        font.get_char_index(ord(letter)) and unicodedata.bidirectional(letter) not in ("R", "AL")
        for letter in set(text) - {"\n"}
    )


def needs_browser(figure: Figure) -> bool:
    """Whether some text in a figure is not simple."""
    return not is_simple("".join(text.get_text() for text in figure.findobj(Text)))
