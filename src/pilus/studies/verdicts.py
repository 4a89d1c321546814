"""Judging a paper's claim: True or False where a test is significant, and None where it is not."""

from __future__ import annotations

from collections.abc import Iterable

from pilus.numerics.arrays import Floats
from pilus.studies import statistics


def lower(first: Floats, second: Floats, paired: bool = False) -> tuple[bool | None, str]:
    """Whether the first sample is the lower, and the test in words."""
    outcome = statistics.two_samples(first, second, paired)
    verdict = judged(statistics.leads(first, second, paired), outcome.p)
    return verdict, f"{outcome.test} {p_text(outcome.p)}"


def judged(holds: bool, p: float) -> bool | None:
    """The verdict on a claim whose direction `holds` or not, given a two-sided p-value."""
    return bool(holds) if p < statistics.ALPHA else None


def jointly(verdicts: Iterable[bool | None]) -> bool | None:
    """The verdict on a claim of several parts."""
    found = set(verdicts)
    return False if False in found else None if None in found else True


def p_text(p: float) -> str:
    """A p-value in words."""
    return "p undefined" if p != p else "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"
