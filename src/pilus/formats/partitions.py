"""Partitions of an alignment's columns: RAxML's files, and the sets of a NEXUS file."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pilus.errors import InputError
from pilus.formats.nexus import commands, nexus_start, unquoted, words
from pilus.numerics.arrays import Ints

_RANGE = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}|\.)(?:[\\/]([0-9]{1,12}))?)?")
_OUTER_COMMA = re.compile(r",(?![^{}]*\})")
_OUTER_SEPARATOR = re.compile(r"[,;\t](?![^{}]*\})(?=\s*\S)")
_ALPHABETS = {
    "dna": "dna", "dnax": "dna", "dnaf": "dna", "rna": "dna", "nucleotide": "dna", "nt": "dna",
    "protein": "protein", "prot": "protein", "aa": "protein", "auto": "protein",
}  # fmt: skip


class Charset(NamedTuple):
    """Some columns, counted from 0.

    Attributes
    ----------
    label
        What the file says of them: a model or, if it may be `named`, perhaps just a name.
    alphabet
        "dna" or "protein", where the file says which.
    length
        That of their tree among the taxa that they have, as IQ-TREE writes it; 0 if none is given.
    """

    name: str
    columns: Ints
    label: str = ""
    alphabet: str = ""
    length: float = 0.0
    named: bool = False


class Sets(NamedTuple):
    """A file's partitions, the columns that it excludes, and the stretches of each data type."""

    partitions: Sequence[Charset] = ()
    excluded: Ints = np.zeros(0, np.int64)
    types: Sequence[Charset] = ()


def parse_partitions(text: str, source: str, width: int) -> Sets:
    """The sets of a NEXUS or a RAxML file, for an alignment of some columns."""
    if (start := nexus_start(text)) is not None:
        return _nexus_sets(text[start:], source, width)
    if re.match(r"\s*(begin|charset)\s", text, re.IGNORECASE):
        return _nexus_sets("#NEXUS\n" + text, source, width)
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        head, _, ranges = line.partition("#")[0].strip().removesuffix(";").partition("=")
        *label, name = (word.strip() for word in _OUTER_SEPARATOR.split(head, 1))
        if name and ranges.strip(", "):
            columns = _columns(ranges, {}, width, f"{source}: the partition {name}")
            alphabet = _ALPHABETS.get("".join(label).lower(), "")
            found.append(Charset(name, columns, "" if alphabet else "".join(label), alphabet))
        elif head and (found or re.search(r"\d-\d", head)):  # any other is a title
            raise InputError(f"{source}, line {number}: write it as 'DNA, name = 1-300'")
    return Sets(found)


def overlap(partitions: Sequence[Charset], width: int) -> str | None:
    """Name the first two partitions that share a column, if any do."""
    owners = np.full(width, -1)
    for number, part in enumerate(partitions):
        if len(shared := part.columns[owners[part.columns] >= 0]):
            other = partitions[owners[shared[0]]].name
            return f"{other} and {part.name} overlap, first in column {shared[0] + 1}"
        owners[part.columns] = number
    return None


def partitions_text(partitions: Sequence[Charset]) -> str:
    """A NEXUS file of sets with their models and lengths, as IQ-TREE's `-p` takes it."""
    lines = [f"  charset {part.name} = {ranges_text(part.columns)};" for part in partitions]
    models = ",\n".join(f"    {x.label}: {x.name}{{{x.length:.10g}}}" for x in partitions)
    return "\n".join(
        ["#nexus", "begin sets;", *lines, f"  charpartition pilus =\n{models};", "end;\n"]
    )


def ranges_text(columns: Ints) -> str:
    """Sorted columns as ranges, counted from 1, with a stride of 3 where that is shorter."""

    def runs(values: Ints, stride: int) -> list[str]:
        pieces = np.split(values + 1, np.flatnonzero(np.diff(values) != stride) + 1)
        ending = f"\\{stride}" * (stride > 1)
        return [f"{x[0]}-{x[-1]}{ending}" if len(x) > 1 else f"{x[0]}" for x in pieces if len(x)]

    by_frame = [run for frame in range(3) for run in runs(columns[columns % 3 == frame], 3)]
    plain = runs(columns, 1)
    return " ".join(by_frame if len(by_frame) < len(plain) else plain)


def _nexus_sets(text: str, source: str, width: int) -> Sets:
    charsets: dict[str, Charset] = {}
    schemes: dict[str, list[Charset]] = {}
    types: list[Charset] = []
    excluded, chosen = np.zeros(width, np.bool_), ""
    for _, word, body, _ in commands(text, source):
        if word == "matrix":
            continue
        head, _, rest = body.partition("=")
        name = unquoted(re.sub(r"\(.*\)", "", head).strip("* \t\n"))
        what = f"{source}: the {word} {name}"
        if word == "charset":
            kind, _, after = rest.partition(",")
            alphabet = _ALPHABETS.get(kind.strip().lower(), "")
            columns = _columns(after if alphabet else rest, charsets, width, what)
            charsets[name.lower()] = Charset(name, columns, alphabet=alphabet)
        elif word == "charpartition":
            schemes[name.lower()] = [
                _subset(entry, charsets, width, what)
                for entry in _OUTER_COMMA.split(rest)
                if entry.strip()
            ]
            chosen = name.lower() if "*" in head else chosen
        elif word == "partition":  # MrBayes's, which starts with a count
            entries = rest.partition(":")[2].split(",")
            schemes[name.lower()] = [_subset(x, charsets, width, what) for x in entries]
        elif word == "set" and (found := re.search(r"partition\s*=\s*(\S+)", body.lower())):
            chosen = found[1]
        elif word == "exset" and "*" in head:  # without a star, it is only defined
            excluded[:] = False
            excluded[_columns(rest, charsets, width, what)] = True
        elif word in ("exclude", "include"):
            what = f"{source}: the {word} command"
            excluded[_columns(body.partition("/")[0], charsets, width, what)] = word == "exclude"
        elif word == "format":
            types = _types(body, source, width) or types
    for other in types:
        if not (other.alphabet or excluded[other.columns].all()):
            raise InputError(
                f"{source} has data of the type {other.name}, and only DNA and protein are read; "
                "to leave it out, end the file with: begin assumptions; exset * other = "
                f"{ranges_text(other.columns)[:80]}; end;"
            )
    partitions = schemes.get(chosen) or next(iter(schemes.values()), list(charsets.values()))
    return Sets(partitions, np.flatnonzero(excluded), types)


def _types(body: str, source: str, width: int) -> list[Charset]:
    found = re.search(r"datatype\s*=\s*(\w+)(?:\s*\(([^()]*)\))?", body.lower())
    if not found or not (found[2] or found[1] in _ALPHABETS):
        return []
    entries = re.findall(r"([a-z]+)\s*:([^a-z]*)", found[2] or f"{found[1]}:1-.")
    what = f"{source}: the datatype"
    return [
        Charset(kind, _columns(ranges, {}, width, what), alphabet=_ALPHABETS.get(kind, ""))
        for kind, ranges in entries
    ]


def _subset(entry: str, charsets: Mapping[str, Charset], width: int, what: str) -> Charset:
    """One entry of a partition, as in "HKY: gene1 gene2", "first: 1-300" or "HKY: gene1{0.8}"."""
    label, _, members = (piece.strip() for piece in entry.rpartition(":"))
    length = re.search(r"\{\s*([0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]{1,2})?)\s*\}$", members)
    members = members[: length.start()] if length else members
    columns = _columns(members, charsets, width, what)
    named = [charsets[word.lower()] for word in words(members) if word.lower() in charsets]
    name = "_".join(part.name for part in named) or unquoted(label) or members
    alphabet = named[0].alphabet if named else ""
    return Charset(
        name, columns, unquoted(label), alphabet, float(length[1]) if length else 0.0, True
    )


def _columns(text: str, charsets: Mapping[str, Charset], width: int, what: str) -> Ints:
    """The columns that some ranges and names of sets cover."""
    chosen = np.zeros(width, np.bool_)
    for word in words(re.sub(r"\s*([-\\/])\s*", r"\1", text)):
        if word.lower() in charsets:
            chosen[charsets[word.lower()].columns] = True
        elif word.lower() == "all":
            chosen[:] = True
        elif found := _RANGE.fullmatch(word):
            first, stride = int(found[1]), int(found[3] or 1)
            last = width if found[2] == "." else int(found[2] or first)
            if not (1 <= first <= last <= width and stride):
                raise InputError(
                    f"{what} has {word}, which is out of range: the alignment's columns run from 1 "
                    f"to {width}"
                )
            chosen[first - 1 : last : stride] = True
        else:
            raise InputError(
                f"{what} has {word[:40]!r}, which is no range of columns, such as 1-300 or "
                "2-300\\3, and no earlier charset"
            )
    return np.flatnonzero(chosen)
