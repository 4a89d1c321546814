"""From a user's files or strings to bases."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pilus.errors import InputError, check_count, check_memory, check_option
from pilus.formats import fasta
from pilus.formats.bed import Interval, interval_in, is_bed, parse_bed
from pilus.formats.text import read_text
from pilus.motif.data.bases import UNKNOWN, Bases, starts_of
from pilus.motif.data.genome import File as File
from pilus.motif.data.genome import chromosomes, cut, plain_name
from pilus.motif.data.matched import Pool
from pilus.numerics.alphabets import BASES, GAPS, IUPAC, guess_alphabet
from pilus.numerics.alphabets import UNKNOWN as ANY_RESIDUE
from pilus.numerics.arrays import Floats

Source: TypeAlias = File | Iterable[str] | Mapping[str, str]
"""The path of a FASTA or BED file, or sequences, or a dict of them by name."""

MAX_LENGTH = 200_000
BYTES_A_BASE = 14
_FOREIGN = 255


@dataclass(frozen=True, eq=False)
class Records:
    """A set of sequences, and what to call it in a message.

    Attributes
    ----------
    scores
        The peaks' scores, if the file has them and they differ.
    notes
        What the user should know of the reading, such as peaks that were left out.
    """

    source: str
    names: list[str]
    bases: Bases
    rna: bool
    scores: Floats | None = None
    notes: list[str] = field(default_factory=list)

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
        return self._read(source, role, draws=False)[0]

    def sets(self, test: Source, control: Source | None, draws: bool = True) -> list[Records]:
        """The test set, and then its control if one is given or can be drawn from the genome."""
        draws = draws and control is None and self.genome is not None
        records, windows = self._read(test, "the test set", draws)
        if control is not None:
            return [records, self(control, "the control")]
        if len(windows) >= max(len(records.names) / 4, 12):
            drawn = self._records(os.fspath(self.genome or ""), [""] * len(windows), windows)
            drawn.notes.append(
                f"the control is {len(windows):,} windows of the genome, matched in length, GC "
                "and repeats"
            )
            return [records, drawn]
        if draws:
            records.notes.append(
                f"the genome has only {len(windows):,} windows like the test set and away from "
                "it, so the control is shuffles"
            )
        return [records]

    def _read(self, source: Source, role: str, draws: bool) -> tuple[Records, list[str]]:
        """The records; and if it `draws`, windows of the genome that are like them."""
        if isinstance(source, str | os.PathLike):
            role, text = os.fspath(source), read_text(source)
            if is_bed(text):
                return self._cut_from_genome(parse_bed(text, role), role, draws)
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
        records = self._records(role, names, sequences)
        if not (draws and self.genome and sequences):
            return records, []
        sequences = [sequence.strip("N") for sequence in sequences]
        pool = Pool(list(map(len, sequences)))
        places = defaultdict(list)
        for peak in filter(None, records.intervals):
            places[plain_name(peak.chromosome)].append(peak)
        for name, chromosome in chromosomes(self.genome):
            if not places or plain_name(name) in places:
                pool.add(chromosome, places.get(plain_name(name), []))
        return records, pool.matched(sequences)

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

    def _cut_from_genome(
        self, peaks: list[Interval], source: str, draws: bool
    ) -> tuple[Records, list[str]]:
        if self.genome is None:
            raise InputError(f"{source} holds intervals; name their genome's FASTA with --genome")
        pool = Pool([self.peak_width or x.end - x.start for x in peaks]) if draws else None
        visit = pool.add if pool else None
        peaks, sequences, notes = cut(peaks, source, self.genome, self.peak_width, visit)
        records = self._records(source, [peak.name for peak in peaks], sequences)
        columns = np.array([(peak.signal, peak.score) for peak in peaks], np.float64).T
        scores = next((x for x in columns if np.isfinite(x).all() and np.ptp(x) > 0), None)
        windows = pool.matched(sequences) if pool else []
        return replace(records, scores=scores, notes=notes), windows


def check_sizes(sets: list[Records], masked: bool) -> None:
    """Refuse sets that cannot be searched or compared."""
    for records in sets:
        if (longest := records.bases.lengths.max(initial=0)) > MAX_LENGTH:
            raise InputError(
                f"{records.source} has a sequence of {longest:,} bases, and the limit is "
                f"{MAX_LENGTH:,}; give peaks, or cut it into pieces"
            )
        if not records.bases.known.any():
            cure = "; lower case is masked, so leave out --mask-lowercase" if masked else ""
            raise InputError(f"{records.source} has no sequence with a known base{cure}")
    total = sum(len(records.bases.codes) for records in sets) + len(sets[0].bases.codes)
    check_memory(f"a search of {total:,} bases", total * BYTES_A_BASE)


def both_strands(strands: str | None, usual: bool) -> bool:
    if strands is None:
        return usual
    check_option("strands", strands, ("both", "one"))
    return strands == "both"


def _middle(sequence: str, width: int) -> str:
    """Mask all but the middle of a sequence, so that positions keep their meaning."""
    first = max(len(sequence) - width, 0) // 2
    return ("N" * first + sequence[first : first + width]).ljust(len(sequence), "N")
