"""PHYLIP alignments: strict or relaxed names, sequential or interleaved rows."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeAlias

from pilus.errors import InputError

Rows: TypeAlias = list[tuple[str, str]]
_Splitter: TypeAlias = Callable[[str], tuple[str, str]]
_LETTERS = re.compile(r"[A-Za-z*?.~!-]*")


def parse_phylip(text: str, source: str) -> tuple[list[str], list[str]]:
    """Names and rows. A file does not say its layout, so it is the one that fits the header."""
    header, *lines = [line for line in text.split("\n") if line.strip()]
    count, width = map(int, header.split()[:2])
    if not 0 < count <= len(lines):
        raise InputError(f"{source}: the header promises {count} rows; {len(lines)} lines follow")
    readings = [
        layout(lines, split, count, width)
        for split in (_relaxed, _strict)
        for layout in (_interleaved, _sequential)
    ]

    def sound(row: str) -> bool:
        return len(row) == width and _LETTERS.fullmatch(row) is not None

    fitting = [rows for rows in readings if len(rows) == count and all(sound(r) for _, r in rows)]
    if not fitting:
        rows = max(readings, key=lambda rows: sum(sound(row) for _, row in rows))
        raise InputError(f"{source}: {_misfit(rows, count, width)}")
    letters = [[row for _, row in rows] for rows in fitting]
    blocks = re.split(r"\n[ \t]*\n", text.strip().partition("\n")[2].strip(), maxsplit=1)
    if letters.count(letters[0]) < len(letters) and blocks[0].count("\n") + 1 != count:
        raise InputError(
            f"{source} reads both as sequential and as interleaved PHYLIP; put each row on one "
            "line, or a blank line between interleaved blocks"
        )
    return [name for name, _ in fitting[0]], letters[0]


def _misfit(rows: Rows, count: int, width: int) -> str:
    for name, row in rows[:count]:
        if len(row) != width:
            return (
                f"ragged row {name[:80]} has {len(row)} columns where the header promises "
                f"{count} rows of {width}; mend the row or the header"
            )
        if junk := _LETTERS.sub("", row):
            return f"row {name[:80]} holds {junk[0]!r}, which is no residue or gap; remove it"
    return f"the header promises {count} rows, and there are {len(rows)}; mend the header"


def _relaxed(line: str) -> tuple[str, str]:
    name, *words = line.split()
    return name, "".join(words)


def _strict(line: str) -> tuple[str, str]:
    return line[:10].strip(), "".join(line[10:].split())


def _interleaved(lines: list[str], split: _Splitter, count: int, width: int) -> Rows:
    rows = []
    for first in range(count):
        name, letters = split(lines[first])
        rest = lines[first + count :: count]
        row = letters + "".join("".join(rest).split())
        if len(row) != width and all(split(line)[0] == name for line in rest):
            row = letters + "".join(split(line)[1] for line in rest)
        rows.append((name, row))
    return rows


def _sequential(lines: list[str], split: _Splitter, count: int, width: int) -> Rows:
    rows, at = [], 0
    while at < len(lines):
        name, letters = split(lines[at])
        parts, size, at = [letters], len(letters), at + 1
        while size < width and at < len(lines):
            parts.append("".join(lines[at].split()))
            size, at = size + len(parts[-1]), at + 1
        rows.append((name, "".join(parts)))
    return rows
