"""Cutting work into stretches that threads can share."""

from __future__ import annotations

from itertools import pairwise

MOST = 32


def spans(count: int, wanted: float, most: int = MOST) -> list[tuple[int, int]]:
    """The starts and ends of about `wanted` equal stretches of `count` things; at least one."""
    parts = max(min(int(wanted), most, count), 1)
    return list(pairwise(count * k // parts for k in range(parts + 1)))
