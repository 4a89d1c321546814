"""Opening a user's text file."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator

from xopen import xopen

from pilus.errors import InputError

MAX_CHARACTERS = 2**31


def text_parts(path: str | os.PathLike[str]) -> Iterator[str]:
    """A UTF-8 file in parts, compressed or not, with any line end turned into a newline."""
    try:
        with xopen(os.fspath(path), "rt", encoding="utf-8-sig", threads=0) as file:
            while part := file.read(2**24):
                yield part
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def read_text(path: str | os.PathLike[str], limit: int = MAX_CHARACTERS) -> str:
    """The whole of such a file."""
    parts, size = [], 0
    for part in text_parts(path):
        parts.append(part)
        if (size := size + len(part)) > limit:
            raise InputError(f"{path} is longer than the limit of {limit:,} characters")
    return "".join(parts)
