"""Generated data for the manual and for the paper's experiments."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pilus.formats.atomic import write_text
from pilus.formats.csv_out import write_table
from pilus.gp.data.columns import AMINO_ACIDS
from pilus.numerics.arrays import Floats


def mackey_glass(count: int = 1201) -> Floats:
    """The series of delay 17 from x(0) = 1.2, at whole times, by Runge-Kutta steps of 0.1.

    Parameters
    ----------
    count
        The number of values.
    """
    x = [0.0] * 170 + [1.2]
    for _ in range(10 * (count - 1)):
        drive, slopes = 0.2 * x[-171] / (1 + x[-171] ** 10), [0.0]
        for reach in 0, 0.05, 0.05, 0.1:
            slopes.append(drive - 0.1 * (x[-1] + reach * slopes[-1]))
        x.append(x[-1] + 0.1 * (slopes[1] + 2 * slopes[2] + 2 * slopes[3] + slopes[4]) / 6)
    return np.array(x[170::10])


def proteins(count: int, nuclear: bool, rng: np.random.Generator) -> list[str]:
    """Random proteins in which the "nuclear" lean to K, R, S, P, Q and E. They are no biology."""
    lean = [1.2 if nuclear and letter in "KRSPQE" else 1.0 for letter in AMINO_ACIDS]
    return [
        "".join(rng.choice(list(AMINO_ACIDS), int(rng.lognormal(5.7, 0.5)) + 30, p=shares))
        for shares in rng.dirichlet(15 * np.array(lean), count)
    ]


def write_examples(folder: Path) -> None:
    rng = np.random.default_rng(1)
    length, mass, angle = rng.uniform((0.2, 0.1, 0.05), (3, 2, 1), (300, 3)).round(3).T
    period = 2 * np.pi * np.sqrt(length / 9.81) * (1 + angle**2 / 16) + rng.normal(0, 0.005, 300)
    rows = np.column_stack([length, mass, angle, period.round(4)]).tolist()
    write_table(folder / "pendulum.csv", ("length", "mass", "angle", "period"), rows)
    levels = np.rint(128 * mackey_glass(600)).astype(int).tolist()
    write_table(folder / "series.csv", ("step", "level"), enumerate(levels))
    for name in "nuclear", "other":
        records = enumerate(proteins(100, name == "nuclear", rng), 1)
        write_text(folder / f"{name}.faa", "".join(f">{name}{i}\n{text}\n" for i, text in records))


def warm_up() -> None:
    from pilus.gp.fitting import fit
    from pilus.gp.methods import make_method
    from pilus.gp.repeats.analysis import repeats

    x = np.random.default_rng(1).random((20, 2))
    fit(x, x[:, 0] + x[:, 1], seed=1, max_generations=1, progress=False)
    for name in "sums", "tree", "linear":
        method = make_method(name, size=8, dishes=2, transfer_every=1)
        repeats(
            fit(x, x[:, 0], method=method, seed=1, max_generations=2, progress=False), controls=1
        )
