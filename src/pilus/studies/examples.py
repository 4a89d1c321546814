"""A small study file."""

from __future__ import annotations

from pathlib import Path

from pilus.formats.atomic import write_text

STUDY = """\
title = "Does transduction help?"
replicates = 10
max_evaluations = 5_000
seed = 1

[algorithms.ga]
size = 50

[algorithms.petri]
size = 25
selection = "Tournament"
mutation = { type = "Polynomial", eta = 20 }
transduction_rate = [0, 1]  # a list is an axis of the grid

[problems.michalewicz]

[problems.rastrigin]
size = 10
"""


def write_examples(folder: Path) -> None:
    """Write study.toml."""
    write_text(folder / "study.toml", STUDY)
