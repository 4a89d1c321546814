"""DNA and RNA motifs: discovery, scanning, and features for a classifier."""

from __future__ import annotations

from typing import Any

from pilus.lazy import imported
from pilus.motif.discovery import discover
from pilus.motif.result import Motif, MotifResult
from pilus.motif.scanning import scan
from pilus.motif.strings import Strings

__all__ = ["Motif", "MotifResult", "Strings", "discover", "scan"]
_LATE = {"MotifFeatures": "features", "cross_validate": "validation"}


def __getattr__(name: str) -> Any:
    """scikit-learn is imported only for those who want it."""
    return imported(__name__, _LATE, name)
