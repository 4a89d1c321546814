"""What happened in each generation and each transfer, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.protocols import Transfer
from pilus.numerics.arrays import Array, Floats
from pilus.numerics.jit import kernel

COLUMNS = (
    "generation", "search", "dish", "evaluations",
    "best", "violation", "current", "mean", "std", "diversity",
)  # fmt: skip
TRANSFER_COLUMNS = ("generation", "donor_dish", "donor", "recipient_dish", "recipient", "gain")
GENERATIONS_KEPT = 2000
ROWS_KEPT = 100_000
TRANSFERS_KEPT = 10_000


def summarise(dish: Dish) -> tuple[float, ...]:
    """A dish's columns of the history, from "best" on, in the user's direction."""
    members, sign = dish.members, dish.fitness.signs[0]
    current, mean, std = _moments(members.scores, members.violation, members.changed)
    diversity = np.nan if dish.measured is None else dish.measured.diversity(members.genes)
    best = dish.best
    return sign * best.score, best.violation, sign * current, sign * mean, std, diversity


@dataclass(slots=True, eq=False)
class Table:
    """Rows of numbers, gathered in a list and packed into an array when asked for."""

    packed: Floats
    fresh: list[tuple[float, ...]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.packed) + len(self.fresh)

    def rows(self) -> Floats:
        if self.fresh:
            self.packed = np.concatenate([self.packed, np.array(self.fresh, np.float64)])
            self.fresh = []
        return self.packed


@dataclass(slots=True, eq=False)
class History:
    """Every `stride`-th generation, and the latest transfers.

    The stride doubles whenever the table is full. `flow` counts all transfers, kept or not,
    as {"donor recipient": [transfers, summed gain]}.
    """

    generations: Table = field(default_factory=lambda: Table(np.empty((0, len(COLUMNS)))))
    transfers: Table = field(default_factory=lambda: Table(np.empty((0, len(TRANSFER_COLUMNS)))))
    flow: dict[str, list[float]] = field(default_factory=dict)
    stride: int = 1

    def add(self, generation: int, rows: list[tuple[float, ...]]) -> None:
        """Record a generation that is a multiple of the stride."""
        table = self.generations
        table.fresh += rows
        if generation >= GENERATIONS_KEPT * self.stride or len(table) > ROWS_KEPT + len(rows):
            self.stride *= 2
            table.packed = table.rows()[table.rows()[:, 0] % self.stride == 0]

    def add_transfer(self, generation: int, transfer: Transfer, after: float) -> None:
        """Record a transfer, given the recipient's score after it."""
        gain = 0.0 if after == transfer.before else transfer.before - after
        table = self.transfers
        table.fresh.append((generation, *transfer[:4], gain))
        if len(table) >= 2 * TRANSFERS_KEPT:
            table.packed = table.rows()[-TRANSFERS_KEPT:]
        totals = self.flow.setdefault(f"{transfer.donor_dish} {transfer.recipient_dish}", [0, 0.0])
        totals[0] += 1
        totals[1] += gain if abs(gain) < np.inf else 0.0


@kernel(allocates=False)
def _moments(scores: Floats, violation: Floats, changed: Array) -> tuple[float, float, float]:
    """The least, mean and standard deviation of the first objective's finite scores."""
    count, origin, least, total, squares = 0, np.nan, np.inf, 0.0, 0.0
    for i in range(len(scores)):
        score = scores[i, 0]
        if abs(score) < np.inf and not changed[i]:
            origin = origin if count else score
            count += 1
            least = score if score < least and violation[i] == 0.0 else least
            total += score - origin
            squares += (score - origin) ** 2
    shift = total / count
    spread = np.sqrt(max(squares / count - shift * shift, 0.0)) if count else np.nan
    return least if least < np.inf else np.nan, origin + shift, spread
