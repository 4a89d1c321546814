"""The hash by which a result names an input file."""

from __future__ import annotations

import hashlib
from pathlib import Path

WHOLE_BYTES = 100_000_000
SAMPLES, SAMPLE_BYTES = 64, 2**16


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def input_digest(path: Path, like: str = "") -> str:
    """A file's hash, of the same kind as `like` if that is given.

    A large genome is read through its index, and hashing it all would take longer than the run. So
    its size, its index and SAMPLES blocks stand for it. The checkpoint hashes what was cut from it.
    """
    index, size = Path(f"{path}.fai"), path.stat().st_size
    if size < WHOLE_BYTES or not index.is_file() or like.startswith("sha256:"):
        return file_digest(path)
    digest = hashlib.sha256(b"%d %b" % (size, index.read_bytes()))
    with path.open("rb") as file:
        for sample in range(SAMPLES):
            file.seek(size * sample // SAMPLES)
            digest.update(file.read(SAMPLE_BYTES))
    return "sampled-sha256:" + digest.hexdigest()
