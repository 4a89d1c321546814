"""Example inputs of `pilus optimize`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pilus.formats.atomic import write_text

_SPRING = '''"""Tune a damped spring to settle fast, although it is shaken at random."""

import pilus


def unrest(genes, rng):
    stiffness, damping = genes
    position, speed, cost = 1.0, 0.0, 0.0
    for push in rng.normal(0, 0.5, 100):
        force = stiffness * position + damping * speed
        speed += 0.05 * (push - force)
        position += 0.05 * speed
        cost += position**2 + 0.01 * force**2
    return cost


problem = pilus.Problem(unrest, pilus.Real([0, 0], [20, 10]), "minimize", noisy=True)
'''


def write_examples(folder: Path) -> None:
    """Write a knapsack in Pisinger's layout, and a noisy simulation."""
    items = np.random.default_rng(1).integers(10, 101, (40, 2))
    lines = [(len(items), items[:, 1].sum() // 2), *items]
    write_text(folder / "items.txt", "".join(f"{first} {second}\n" for first, second in lines))
    write_text(folder / "spring.py", _SPRING)
