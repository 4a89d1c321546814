"""A NEXUS file's commands, and the matrix of its DATA or CHARACTERS block."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pilus.errors import InputError

_MARK = re.compile(r"[\[\]']")
_QUOTED = r"'(?:[^'\n]|'')*+'"
_COMMAND = re.compile(rf"(?:[^;']++|{_QUOTED}|')*+(;|\Z)")
_ROW = re.compile(rf"\s*({_QUOTED}|\S+)(.*)")
_STATES = re.compile(r"[({]([^(){}]*+)[)}]")
_CODES = {"AG": "R", "CT": "Y", "CG": "S", "AT": "W", "GT": "K", "AC": "M"}
_CODES |= {"CGT": "B", "AGT": "D", "ACT": "H", "ACG": "V", "ACGT": "N"}


class Command(NamedTuple):
    """A command's block and first word, in lower case; the rest of it; and whether a ; ends it."""

    block: str
    word: str
    body: str
    closed: bool


def nexus_start(text: str) -> int | None:
    """Where the line #NEXUS starts, if the text has one near its top."""
    found = re.search(r"^[ \t]*#NEXUS", text[:10_000], re.IGNORECASE | re.MULTILINE)
    return found.start() if found else None


def commands(text: str, source: str) -> Iterator[Command]:
    """The commands of a text that starts with #NEXUS, without their comments."""
    block = ""
    for found in _COMMAND.finditer(_without_comments(text, source).lstrip()[len("#NEXUS") :]):
        word, body = [*found[0].removesuffix(";").split(None, 1), "", ""][:2]
        if word.lower() == "begin":
            block = body.strip().lower()
        else:
            yield Command(block, word.lower(), body, bool(found[1]))


def words(text: str) -> list[str]:
    """The words of a list, less their quotes and commas."""
    return [unquoted(word) for word in re.findall(rf"{_QUOTED}|[^\s,]+", text)]


def unquoted(word: str) -> str:
    """A word without its quotes, if it has any."""
    return word[1:-1].replace("''", "'") if re.fullmatch(_QUOTED, word) else word


def parse_nexus(text: str, source: str) -> tuple[list[str], list[str]]:
    """Names and rows, with `-` for a gap, `?` for missing data, and sets of bases as codes."""
    settings: dict[str, str] = {}
    matrices = []
    for block, word, body, closed in commands(text, source):
        if block in ("data", "characters", "taxa") and word in ("dimensions", "format"):
            pairs = re.findall(r"(\w+)(?:\s*+=\s*+(\"[^\"]*+\"|\S+))?", body)
            settings |= {key.lower(): value.strip("\"'") for key, value in pairs}
        elif block in ("data", "characters") and word == "matrix":
            if not closed:
                raise InputError(f"{source}: the MATRIX has no closing ';'; is the file cut short?")
            matrices.append(body)
    if len(matrices) != 1:
        raise InputError(f"{source} has {len(matrices)} DATA or CHARACTERS matrices; it needs one")
    if not all(re.fullmatch("[0-9]{1,12}", settings.get(key, "")) for key in ("ntax", "nchar")):
        raise InputError(f"{source} needs DIMENSIONS with NTAX and NCHAR")
    if "transpose" in settings or "nolabels" in settings:
        raise InputError(f"{source}: TRANSPOSE and NOLABELS are not read; save it as FASTA")
    count, width = int(settings["ntax"]), int(settings["nchar"])
    names, rows = _matrix(matrices[0], count, width, settings, source)
    for name, row in zip(names, rows, strict=True):
        if len(row) != width:
            raise InputError(
                f"{source}: ragged row {name[:80]} has {len(row)} columns where NCHAR is {width}; "
                "mend the row or DIMENSIONS"
            )
    if len(rows) != count or not rows:
        raise InputError(f"{source}: NTAX is {count}, and the matrix has {len(rows)} rows; mend it")
    if match := settings.get("matchchar"):
        rows = [
            "".join(b if a == match else a for a, b in zip(row, rows[0], strict=True))
            for row in rows
        ]
    symbols = {settings.get("missing", "?"): "?", settings.get("gap", "-"): "-"}
    # N and X already mean "unknown", and stay as written.
    table = {ord(old): new for old, new in symbols.items() if len(old) == 1 and old not in "NnXx"}
    return names, [row.translate(table) for row in rows]


def _matrix(
    body: str, count: int, width: int, settings: dict[str, str], source: str
) -> tuple[list[str], list[str]]:
    interleaved = settings.get("interleave", "no").lower() != "no"
    protein = settings.get("datatype", "").lower() == "protein"

    def code(found: re.Match[str]) -> str:
        states = "".join(sorted(set(found[1].upper().replace("U", "T")) - {","}))
        return states if len(states) == 1 else "?" if protein else _CODES.get(states, "?")

    names: list[str] = []
    parts: list[list[str]] = []
    places: dict[str, int] = {}
    spellings: dict[str, str] = {}
    size = width
    for line in body.split("\n"):
        if (found := _ROW.match(line)) is None:
            continue
        name = unquoted(found[1])
        if len(names) >= count and name not in places:  # an underscore stands for a space
            name = spellings.get(name.replace("_", " "), name)
        continued = not interleaved and size < width and name not in places
        letters = _STATES.sub(code, "".join((line if continued else found[2]).split()))
        if continued and size + len(letters) <= width:
            parts[-1].append(letters)
            size += len(letters)
            continue
        letters = _STATES.sub(code, "".join(found[2].split())) if continued else letters
        if name in places and len(names) >= count:
            parts[places[name]].append(letters)
        elif name in places:
            raise InputError(f"{source}: duplicate names: {name[:80]}; give each row its own")
        else:
            places[name], size = len(names), len(letters)
            spellings[name.replace("_", " ")] = name
            names.append(name)
            parts.append([letters])
    return names, ["".join(pieces) for pieces in parts]


def _without_comments(text: str, source: str) -> str:
    """Drop [comments], which may nest, but not from within a quoted word."""
    quoted = re.compile(_QUOTED)
    kept, start, depth, at = [], 0, 0, 0
    while found := _MARK.search(text, at):
        at = found.end()
        if found[0] == "[":
            if not depth:
                kept.append(text[start : found.start()])
            depth += 1
        elif found[0] == "]" and depth:
            depth, start = depth - 1, at
        elif not depth and not text[at - 2].isalnum() and (word := quoted.match(text, at - 1)):
            at = word.end()
    if depth:
        raise InputError(f"{source}: a comment opened by '[' is never closed; add the ']'")
    return "".join(kept) + text[start:]
