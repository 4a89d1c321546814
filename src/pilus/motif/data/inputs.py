"""From a user's files or strings to bases."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pilus.errors import InputError, check_count
from pilus.formats import fasta
from pilus.formats.bed import Interval, interval_in, is_bed, parse_bed
from pilus.formats.text import read_text
from pilus.motif.data.bases import UNKNOWN, Bases, starts_of
from pilus.numerics.alphabets import BASES, GAPS, IUPAC, guess_alphabet
from pilus.numerics.alphabets import UNKNOWN as ANY_RESIDUE

File: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = File | Iterable[str] | Mapping[str, str]
"""The path of a FASTA or BED file, or sequences, or a dict of them by name."""

_FOREIGN = 255
_COMPLEMENTS = str.maketrans("ACGTUacgtu", "TGCAAtgcaa")


@dataclass(frozen=True, eq=False)
class Records:
    """A set of sequences, and what to call it in a message."""

    source: str
    names: list[str]
    bases: Bases
    rna: bool

    @cached_property
    def labels(self) -> list[str]:
        """The names, told apart: a repeated one gets "#2", "#3" and so on."""
        seen: Counter[str] = Counter()
        labels = []
        for name in self.names:
            seen[name] += 1
            labels.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
        return labels

    @cached_property
    def intervals(self) -> list[Interval | None]:
        """Where each sequence lies in a genome, if its name tells."""
        return list(map(interval_in, self.names, self.bases.lengths.tolist()))


@dataclass(frozen=True)
class Reader:
    """How to read sequences; see `pilus.motif.discover`."""

    genome: File | None = None
    peak_width: int | None = None
    mask_lowercase: bool = False

    def __post_init__(self) -> None:
        if self.peak_width is not None:
            check_count("peak_width", self.peak_width)

    def __call__(self, source: Source, role: str = "the sequences") -> Records:
        if isinstance(source, str | os.PathLike):
            role, text = os.fspath(source), read_text(source)
            if is_bed(text):
                names, sequences = self._cut_from_genome(parse_bed(text, role), role)
                return self._records(role, names, sequences)
            names, sequences, _ = fasta.parse_fasta(text, role)
            del text
        else:
            named = isinstance(source, Mapping)
            sequences = list(source.values() if isinstance(source, Mapping) else source)
            names = list(map(str, source)) if named else [""] * len(sequences)
            if not all(isinstance(sequence, str) for sequence in sequences):
                raise InputError(f"{role} must be a path, a list of strings or a dict of strings")
            names = ["_".join(name.split()) for name in names]
            sequences = ["".join(sequence.split()) for sequence in sequences]
        if width := self.peak_width:
            sequences = [_middle(sequence, width) for sequence in sequences]
        return self._records(role, names, sequences)

    def _records(self, source: str, names: list[str], sequences: list[str]) -> Records:
        names = [name or f"sequence_{number}" for number, name in enumerate(names, 1)]
        text = "N".join([*sequences, ""])
        sample = text[:: len(text) // 50_000 | 1]
        alphabet = guess_alphabet([sample])
        if alphabet == "protein":
            raise InputError(f"{source} holds protein, and motifs are found in DNA or RNA")
        table = bytearray([_FOREIGN]) * 256
        for letter in [*IUPAC, *GAPS, *ANY_RESIDUE]:
            plain = len(IUPAC.get(letter, "")) == 1
            table[ord(letter)] = BASES.index(IUPAC[letter]) if plain else UNKNOWN
            table[ord(letter.lower())] = UNKNOWN if self.mask_lowercase else table[ord(letter)]
        table[ord("?")] = _FOREIGN  # it is what a letter outside ASCII turns into
        codes = text.replace("?", "N").encode("ascii", "replace").translate(table)
        starts = starts_of(np.fromiter(map(len, sequences), np.int64, len(sequences)))
        if (place := codes.find(_FOREIGN)) >= 0:
            row = int(starts.searchsorted(place, "right")) - 1
            raise InputError(
                f"{source}, sequence {names[row]!r}, position {place - starts[row] + 1}: "
                f"{text[place]!r} is no DNA or RNA letter; remove it, or write N"
            )
        bases = Bases(np.frombuffer(bytearray(codes), np.uint8), starts)
        return Records(source, names, bases, alphabet == "rna")

    def _cut_from_genome(self, peaks: list[Interval], source: str) -> tuple[list[str], list[str]]:
        if self.genome is None:
            raise InputError(f"{source} holds intervals; name their genome's FASTA with --genome")
        waiting = defaultdict(list)
        for row, peak in enumerate(peaks):
            waiting[peak.chromosome].append(row)
        names, sequences, seen = [""] * len(peaks), [""] * len(peaks), []
        for name, chromosome in fasta.stream_fasta(self.genome):
            seen.append(name)
            for row in waiting.pop(name, ()):
                peak = peaks[row]
                if peak.end > len(chromosome):
                    raise InputError(
                        f"{source}: {peak.name} runs past the {len(chromosome):,} bases of {name} "
                        f"in {self.genome}; give the assembly that the peaks were called on"
                    )
                if width := self.peak_width:
                    middle = (peak.start + peak.end) // 2 if peak.summit is None else peak.summit
                    start = middle - width // 2
                    peak = peak._replace(
                        start=max(start, 0), end=min(start + width, len(chromosome))
                    )
                text = chromosome[peak.start : peak.end]
                names[row] = peak.name
                sequences[row] = text.translate(_COMPLEMENTS)[::-1] if peak.reverse else text
            if not waiting:
                return names, sequences
        raise InputError(
            f"{source} names {next(iter(waiting))!r}, which is not in {self.genome} (it has "
            f"{', '.join(seen[:3])}{', ...' * (len(seen) > 3)}); use the same names in both"
        )


def _middle(sequence: str, width: int) -> str:
    """Mask all but the middle of a sequence, so that positions keep their meaning."""
    first = max(len(sequence) - width, 0) // 2
    return ("N" * first + sequence[first : first + width]).ljust(len(sequence), "N")
