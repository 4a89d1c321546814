"""command.json: a run's arguments, its inputs' hashes, and the files that it wrote."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

from pilus.errors import InputError

COMMAND_FILE = "command.json"
COMMAND_FORMAT = 2

Record: TypeAlias = dict[str, Any]

# Format 1 did not list a run's files. These are the names that its commands wrote.
_SEARCH = "checkpoint.npz history.csv transfers.csv figures.json "
_FORMAT_1_FILES = {
    "optimize": _SEARCH + "front.csv",
    "motif": _SEARCH + "motifs.meme motifs.jaspar motifs.tsv sites.bed",
    "motif classify": "runs.csv",
    "gp fit": _SEARCH + "model.json front.csv programs.json",
    "gp repeats": "nodes.csv instructions.csv generations.csv",
    "phylo": _SEARCH + "best.nwk bootstrap.nwk",
    "align": _SEARCH + "alignment.fa alignment.aln alignment.phy alignment.sto confidence.tsv",
    "tsp": _SEARCH + "best.tour stops.csv",
    "compare": "finished.jsonl runs.csv summary.csv tests.csv pairs.csv figures.json",
    "reproduce": "finished.jsonl runs.csv",
}


def read_command(folder: Path) -> Record:
    """A folder's record, checked and in the present format."""
    path = folder / COMMAND_FILE
    try:
        record: Record = json.loads(path.read_bytes())
        if record["format"] > COMMAND_FORMAT:
            raise InputError(f"{path} is from a later Pilus; upgrade to open it")
        if record["format"] == 1:
            record = _from_format_1(record, folder)
        texts = [*record["arguments"], record["directory"], record["folder"]]
        texts += [text for name in ("inputs", "files") for x in record[name].items() for text in x]
        if not record["arguments"] or not all(isinstance(text, str) for text in texts):
            raise ValueError("an entry is missing, or is not text")
        if any(Path(name).name != name or name in ("", "..") for name in record["files"]):
            raise ValueError("it lists a file outside its folder")
    except FileNotFoundError:
        raise InputError(
            f"{folder} has no {COMMAND_FILE}, so no command began a run there"
        ) from None
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return record


def _from_format_1(record: Record, folder: Path) -> Record:
    words = [part for word in record["arguments"] for part in _split(word)]
    own = _FORMAT_1_FILES.get(" ".join(words[:2]), _FORMAT_1_FILES.get(words[0], ""))
    names = ["result.json", "report.html", *own.split()]
    out = words[words.index("--out") + 1] if "--out" in words[:-1] else folder.resolve().name
    return record | {
        "folder": os.path.join(record["directory"], out),
        "files": {name: "" for name in names if (folder / name).exists()},
    }


def _split(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]
