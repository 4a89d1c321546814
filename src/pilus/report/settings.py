"""The settings and input files at the end of a report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pilus.report.page import Section

Record = dict[str, Any]


def closing_sections(record: Record) -> list[Section]:
    """What a run was given, from its result.json."""
    text = "Any setting that is not listed had its default."
    if "given" in record:
        rows = list(record["given"].items())
    else:  # a result of an earlier release, which holds its data and long bounds as hashes
        rows = [row for row in flattened(record["settings"]) if "sha256:" not in row[1]]
        text = ""
    return [Section("Settings", text, rows=[*rows, ("seed", str(record["seed"]))]), *inputs(record)]


def inputs(record: Record) -> list[Section]:
    """The version that made a result, and the checksum of each input file."""
    files = record.get("inputs", {})
    rows = [(name, digest.removeprefix("sha256:")) for name, digest in files.items()]
    text = f"The result was made by Pilus {record['version']}."
    return [Section("Provenance", text, columns=("input file", "SHA-256"), rows=rows)]


def flattened(settings: Record, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as (dotted name, value) rows."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}".removesuffix(".type"), str(value)
