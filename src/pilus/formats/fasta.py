"""Reading FASTA."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from pilus.errors import InputError
from pilus.formats.text import read_text, text_parts


class Sequences(NamedTuple):
    """The records of a sequence file. Names may repeat, and a sequence may be empty.

    Attributes
    ----------
    names, descriptions
        The first word of each header, and the rest of it.
    sequences
        As written, less white space.
    """

    names: list[str]
    sequences: list[str]
    descriptions: list[str]


def parse_fasta(text: str, source: object) -> Sequences:
    """The records of FASTA text; `source` names it in messages.

    A title above the first header is skipped, as are comment lines that start with ";".
    """
    text = "\n" + text
    if " >" in text or "\t>" in text:
        text = re.sub(r"\n[ \t]+>", "\n>", text)
    if "\n;" in text:
        text = re.sub(r"\n;.*", "\n", text)
    preamble, *records = text.split("\n>")
    if not records:
        found = "is empty" if not preamble.strip() else "has no line that starts with '>'"
        raise InputError(f"{source} {found}; give a FASTA file")
    if lost := re.search(r"^ *[A-Za-z*-]{20,} *$", preamble, re.MULTILINE):
        line = preamble.count("\n", 0, lost.start())
        raise InputError(f"{source}, line {line}: a sequence has no header; add a '>name' line")
    read = Sequences([], [], [])
    for record in records:
        header, _, body = record.partition("\n")
        name, description = [*header.split(None, 1), "", ""][:2]
        if ">" in body:
            raise InputError(
                f"{source}: a '>' stands within the sequence of {name!r}; "
                "start each header on a new line"
            )
        read.names.append(name)
        read.sequences.append("".join(body.replace("\n", "").split()))
        read.descriptions.append(description.rstrip())
    return read


def read_fasta(path: str | os.PathLike[str]) -> Sequences:
    """The records of a FASTA file, which may be compressed."""
    return parse_fasta(read_text(path), path)


def stream_fasta(path: str | os.PathLike[str]) -> Iterator[tuple[str, str]]:
    """Each name and sequence in turn, so that a genome need not fit in memory."""
    held: list[str] = []
    begun = False
    for part in text_parts(path):
        whole, header, rest = part.rpartition("\n>")
        if header and (begun or ">" in whole):
            text, held = "".join([*held, whole]), [">" + rest]
            yield from zip(*parse_fasta(text, path)[:2], strict=True)
        else:
            held.append(part)
        begun = begun or ">" in part
    yield from zip(*parse_fasta("".join(held), path)[:2], strict=True)
