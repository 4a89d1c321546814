"""Intervals of a genome: BED and narrowPeak files, and `chr:start-end` names."""

from __future__ import annotations

import re
from typing import NamedTuple

from pilus.errors import InputError

_POSITION = r"\d{1,15}"
_ROW = re.compile(rf"^[ \t]*\S+[ \t]+{_POSITION}[ \t]+{_POSITION}(?!\S)", re.MULTILINE)
_NAME = re.compile(r"(?:.*::)?(.+):(\d[\d,]{0,18})-(\d[\d,]{0,18})(?:\(([-+.]?)\)|:([-+.])|(/rc))?")
_JOINED_NAME = re.compile(r"[^_:]+_([^:]+)_(\d{1,18})_(\d{1,18})_([-+.])")
"""As Galaxy and RSAT name a sequence: assembly, chromosome, start, end and strand."""


class Interval(NamedTuple):
    """From `start`, counted from 0, to before `end`. `summit` is a position, too.

    `score` is BED's fifth column, and `signal` the seventh of narrowPeak and broadPeak.
    """

    chromosome: str
    start: int
    end: int
    reverse: bool = False
    summit: int | None = None
    score: float | None = None
    signal: float | None = None

    @property
    def name(self) -> str:
        return f"{self.chromosome}:{self.start}-{self.end}" + "(-)" * self.reverse


def is_bed(text: str) -> bool:
    """Whether text that is either FASTA or BED is BED."""
    head = text[:100_000]
    return not re.search(r"^[ \t]*>", head, re.MULTILINE) and bool(_ROW.search(_tabbed(head)))


def parse_bed(text: str, source: object) -> list[Interval]:
    """The rows of BED text. Titles and column names above them, and comments, are skipped."""
    intervals: list[Interval] = []
    for number, line in enumerate(_tabbed(text).split("\n"), 1):
        fields = line.split()
        if not fields or fields[0] in ("track", "browser") or fields[0].startswith("#"):
            continue
        if not _ROW.match(line):
            if intervals or any(re.fullmatch(r"[-+\d.,eE]*\d", field) for field in fields[1:3]):
                raise InputError(
                    f"{source}, line {number}: {line.strip()[:60]!r} is not a chromosome, a start "
                    "and an end, with the last two whole numbers of 0 or more"
                )
            continue
        if line.count("\t") >= 2:  # then a name may hold spaces, and a field may be empty
            fields = fields[:3] + [field.strip() for field in line.strip().split("\t")[3:]]
        start, end = int(fields[1]), int(fields[2])
        if end < start:
            raise InputError(f"{source}, line {number}: the end lies before the start; swap them")
        narrow = len(fields) == 10 and re.fullmatch(_POSITION, fields[9])
        summit = start + int(fields[9]) if narrow and int(fields[9]) <= end - start else None
        # BED's own columns 7 and 8 are positions, and they lie within the interval.
        signal = _number(fields[6]) if len(fields) in (9, 10) else None
        if len(fields) == 9 and all(start <= (_number(x) or 0) <= end for x in fields[6:8]):
            signal = None
        score = _number("".join(fields[4:5]))
        intervals.append(
            Interval(fields[0], start, end, fields[5:6] == ["-"], summit, score, signal)
        )
    return intervals


def _number(field: str) -> float | None:
    try:
        return float(field.replace(",", "."))
    except ValueError:
        return None


def _tabbed(text: str) -> str:
    """Undo what a spreadsheet does to a BED file: quotes, and commas or semicolons."""
    text = text.replace('"', "")
    found = re.search(r"^[^\s,;]+([,;])\d+\1\d", text[:100_000], re.MULTILINE)
    return text.replace(found[1], "\t") if found else text


def interval_in(name: str, length: int) -> Interval | None:
    """The interval that a sequence's name states, if its span is the sequence's length.

    The span may be counted as bedtools does, from 0, or as samtools does, from 1 and inclusive.
    """
    if joined := _JOINED_NAME.fullmatch(name):
        name = "{}:{}-{}({})".format(*joined.groups())
    if not (found := _NAME.fullmatch(name)):
        return None
    start, end = (int(number.replace(",", "")) for number in found.group(2, 3))
    if end - length not in (start, start - 1) or end < length:
        return None
    return Interval(found[1], end - length, end, "-" in found.group(4, 5) or bool(found[6]))
