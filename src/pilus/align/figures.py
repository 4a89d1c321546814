"""The report's pictures of an alignment."""

from __future__ import annotations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, TransformedBbox

from pilus.api.result import Record
from pilus.numerics.arrays import Array, Flags, Floats
from pilus.report.page import Section

_COLOURS = {
    "protein": {
        "AILMFWV": "#9dbcf0", "KR": "#f5978c", "DE": "#dba0dd", "NQST": "#98dc98",
        "C": "#f7c3c3", "G": "#f6bd8a", "P": "#e8e577", "HY": "#86d3d3",
    },
    "bases": {"A": "#98dc98", "C": "#9dbcf0", "G": "#f6cf7a", "TU": "#f5978c"},
}  # fmt: skip
_STAYED, _MOVED, _OTHER, _BLUE = (
    255 * to_rgba_array(["#cfd6df", "#d9480f", "#dddddd", "#3567a8"])[:, :3]
).astype(np.uint8)
_CELL = 21, 14  # pixels, at the page's 144 to the inch
_DPI = 144
_NAME, _LINE, _MOST_ROWS, _MOST_CELLS = 16, 69, 50, 16_000
_GAP = ord("-")


def sections(record: Record, data: Record) -> list[Section]:
    """An overview, what changed, and the alignment letter by letter."""
    names, confidence = data["names"], np.array(data["confidence"])
    grid = np.array([np.frombuffer(row.encode(), np.uint8) for row in data["rows"]])
    palette = palette_of(record["alphabet"])
    moved = np.zeros(grid.shape, np.bool_)
    moved.flat[np.flatnonzero(grid != _GAP)[data.get("moved", [])]] = True
    found = [
        Section(
            "Overview",
            "Residues are coloured by kind, and gaps are white. A column's confidence is the mean "
            "probability that two of its residues belong together."
            + f" These are {len(grid):,} of the rows."
            * (len(grid) < record["sequences"]),
            figure=_overview(grid, palette, confidence, "confidence"),
        )
    ]
    if "moved" in data:
        found.append(_changes(names, grid, moved))
    rows = min(len(grid), _MOST_ROWS)
    width = min(grid.shape[1], max(1, _MOST_CELLS // (rows + 3) // _LINE) * _LINE)
    note = "The bars show confidence." + " A moved residue is underlined." * ("moved" in data)
    if (rows, width) != grid.shape:
        note += f" These are the first {rows} rows and {width} columns; alignment.fa has all."
    shown = np.s_[:rows, :width]
    figure = _letters(names[:rows], grid[shown], palette, moved[shown], confidence[:width])
    return [*found, Section("Alignment", note, figure=figure, wide=True)]


def _changes(names: list[str], grid: Array, moved: Flags) -> Section:
    counts, lengths = moved.sum(axis=1), (grid != _GAP).sum(axis=1)
    most = [row for row in np.argsort(-counts, kind="stable")[:10] if counts[row]]
    palette = np.array([(255, 255, 255), _STAYED, _MOVED], np.uint8)
    kinds = (grid != _GAP).astype(np.uint8) + moved
    return Section(
        "What changed",
        f"{counts.sum():,} of {lengths.sum():,} residues (orange) have left the main group of "
        "their column in the first input alignment, or have joined another.",
        figure=_overview(kinds, palette, moved.mean(axis=0), "moved"),
        columns=("Most changed rows", "Residues moved", "Residues"),
        rows=[(names[row], int(counts[row]), int(lengths[row])) for row in most],
    )


def palette_of(alphabet: str) -> Array:
    """The colour of each byte."""
    palette = np.tile(_OTHER, (256, 1))
    for letters, colour in _COLOURS["protein" if alphabet == "protein" else "bases"].items():
        palette[list((letters + letters.lower()).encode())] = 255 * to_rgba_array(colour)[0, :3]
    palette[_GAP] = 255
    return palette


def _overview(grid: Array, palette: Array, track: Floats, label: str) -> Figure:
    rows, width = grid.shape
    height = float(np.clip(rows / 12, 0.8, 3.5))
    figure = Figure(figsize=(8.4, height + 1.4), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(height, 0.7))
    thinned = grid[:: 1 + rows // 1000, :: 1 + width // 2400]
    extent = 0.5, width + 0.5, rows + 0.5, 0.5
    top.imshow(palette[thinned], aspect="auto", extent=extent, interpolation="nearest")
    top.set_ylabel("row")
    top.yaxis.get_major_locator().set_params(integer=True)
    bottom.fill_between(np.arange(1, width + 1), track, step="mid", color=_BLUE / 255, linewidth=0)
    bottom.set(xlabel="column", ylabel=label, ylim=(0, 1))
    return figure


def _letters(names: list[str], grid: Array, palette: Array, moved: Flags, bars: Floats) -> Figure:
    """Blocks of lettered cells, tiled from glyphs: drawing each letter would take seconds."""
    (tall, wide), (rows, width) = _CELL, grid.shape
    starts = range(0, width, _LINE)
    shape = len(starts), rows + 3, _NAME + _LINE
    text, colours = np.full(shape, " "), np.full((*shape, tall, 3), 255, np.uint8)
    labels = [name if len(name) < _NAME else name[: _NAME - 4] + "..." for name in names]
    tiled = [label if label.isascii() and label.isprintable() else "" for label in labels]
    for block, start in enumerate(starts):
        part = np.s_[:, start : start + _LINE]
        end = _NAME + grid[part].shape[1]
        text[block, 0, _NAME : _NAME + 10] = list(str(start + 1).ljust(10))
        text[block, 1 : rows + 1, :_NAME] = [list(label.ljust(_NAME)) for label in tiled]
        text[block, 1 : rows + 1, _NAME:end] = grid[part].astype(np.uint32).view("U1")
        cells = colours[block, 1 : rows + 1, _NAME:end]
        cells[:] = palette[grid[part]][:, :, None]
        cells[moved[part], -3:] = _MOVED
        filled = bars[part[1], None] > np.linspace(1, 0, tall) * 1.1
        colours[block, rows + 1, _NAME:end][filled] = _BLUE
    glyphs, which = np.unique(text, return_inverse=True)
    ink = _glyphs(glyphs.tolist())[which.reshape(shape)]
    pixels = (ink[..., None] * colours[..., None, :].astype(np.uint16) // 255).astype(np.uint8)
    pixels = pixels.transpose(0, 1, 3, 2, 4, 5).reshape(-1, shape[2] * wide, 3)
    figure = Figure(figsize=(pixels.shape[1] / _DPI, len(pixels) / _DPI), dpi=_DPI)
    # Matplotlib converts an image to floats, unless it is RGBA, and resamples each one whole.
    strips = np.split(np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=255), len(starts))
    room = TransformedBbox(Bbox.from_extents(0, 0, (_NAME - 0.5) / shape[2], 1), figure.transFigure)
    for k, strip in enumerate(reversed(strips)):
        figure.figimage(strip, yo=k * len(strip))
        for row in (row for row in range(rows) if not tiled[row]):
            level = ((k + 1) * shape[1] - row - 1.5) / (len(starts) * shape[1])
            figure.text(0, level, labels[row], size=8.5, va="center", clip_box=room, clip_on=True)
    return figure


def _glyphs(letters: list[str]) -> Array:
    """Each letter as a cell of grey levels."""
    tall, wide = _CELL
    figure = Figure(figsize=(2 * wide * len(letters) / _DPI + 0.1, tall / _DPI + 1e-6), dpi=_DPI)
    canvas = FigureCanvasAgg(figure)
    for k, letter in enumerate(letters):
        figure.text(
            2 * wide * k + 2, 6, letter, family="DejaVu Sans Mono", size=8.5, transform=None
        )
    canvas.draw()  # type: ignore[no-untyped-call]
    image = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    cells = image[:tall, : 2 * wide * len(letters), 0].reshape(tall, len(letters), 2 * wide)
    return cells[:, :, :wide].transpose(1, 0, 2)
