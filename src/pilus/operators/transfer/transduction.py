"""Transduction: a phage carries a chromosome or a piece from one dish to another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population
from pilus.engine.protocols import Transfer
from pilus.engine.storage.describe import stored_as
from pilus.errors import check_count, check_option, check_rate
from pilus.numerics.arrays import Floats, Stream
from pilus.numerics.jit import kernel
from pilus.numerics.streams import below, uniform
from pilus.operators.genetic.selection import roulette

DISH_RULES = "max", "ave", "roul", "r", "min"
MEMBER_RULES = "max", "roul", "r", "min"


@stored_as("Transduction")
@dataclass(frozen=True)
class Transduction:
    """Gene transfer between dishes (Perales-Gravan et al. 2013), with no test of fitness.

    A rule reads "dish-member". The dish is the one holding the fittest member (max), with the
    best or worst mean (ave, min), by roulette on the means (roul), or random (r). The member is
    the fittest (max), the least fit (min), by roulette (roul), or random (r).

    Attributes
    ----------
    rate
        The chance that a transfer takes place at a meeting.
    donor, recipient
        The rules. With the donor rule "each-...", every dish gives in turn.
    payload
        "chromosome" replaces the recipient; "segment" splices a piece into it.
    length
        Of a segment; by default a quarter of the genome.
    topology
        "all" lets any other dish receive; "ring" only the donor's next.
    every
        The generations between meetings.
    raw
        Roulette on raw fitness, as in the paper; see `Roulette`.
    """

    rate: float = 1.0
    donor: str = "max-max"
    recipient: str = "roul-r"
    payload: str = "chromosome"
    length: int | None = None
    topology: str = "all"
    every: int = 1
    raw: bool = False

    def __post_init__(self) -> None:
        check_rate("the transduction rate", self.rate)
        for role, rule, more in ("donor", self.donor, ("each",)), ("recipient", self.recipient, ()):
            dish_rule, _, member_rule = str(rule).partition("-")
            check_option(f"the dish in the {role} rule {rule!r}", dish_rule, DISH_RULES + more)
            check_option(f"the member in the {role} rule {rule!r}", member_rule, MEMBER_RULES)
        check_option("payload", self.payload, ("chromosome", "segment"))
        check_option("topology", self.topology, ("all", "ring"))
        check_count("every", self.every)
        if self.length is not None:
            check_count("the segment's length", self.length)

    def meet(self, dishes: Sequence[Dish], stream: Stream) -> list[Transfer]:
        each = self.donor.startswith("each")
        turns = [turn for turn in range(len(dishes) if each else 1) if uniform(stream) < self.rate]
        if len(dishes) < 2 or not turns:
            return []
        keys = _common_keys(dishes)
        donor_dish, donor = self.donor.split("-")
        recipient_dish, recipient = self.recipient.split("-")
        moves = []
        for turn in turns:
            source = turn if each else self._pick_dish(stream, donor_dish, keys)
            target = (source + 1) % len(dishes)
            if self.topology == "all":
                target = self._pick_dish(stream, recipient_dish, keys[:source] + keys[source + 1 :])
                target += target >= source
            giver, taker = (
                self._pick(stream, donor, keys[source]),
                self._pick(stream, recipient, keys[target]),
            )
            before = dishes[target].members.scores.item(taker, 0)
            moves.append(Transfer(source, giver, target, taker, before))
        cargo = [(dishes[move.donor_dish].members, move.donor) for move in moves]
        if len(moves) > 1:  # a donor may be overwritten before its turn
            cargo = [(members.take([row]), 0) for members, row in cargo]
        for number, move in enumerate(moves):
            self._deliver(stream, *cargo[number], dishes[move.recipient_dish], move.recipient)
        return moves

    def _deliver(self, stream: Stream, cargo: Population, giver: int, dish: Dish, row: int) -> None:
        members, space = dish.members, dish.space
        dish.count("transductions", 1)
        if self.payload == "chromosome":
            members.put(row, cargo, giver)
            members.changed[row] = dish.fitness.noisy
            return
        first = np.zeros(1, np.int64)
        length = self.length or max(1, int(space.size / 4 + 0.5))
        piece = space.cut(stream, cargo.genes, first + giver, first + length, -1)
        members.changed[row] |= space.splice(stream, piece, first, members.genes, first + row)[0]

    def _pick_dish(self, stream: Stream, rule: str, keys: list[Floats]) -> int:
        if rule == "max":
            bests = [key.item(key.argmin()) for key in keys]
            return bests.index(min(bests))
        means = np.array([_mean(key) for key in keys])
        return self._pick(stream, "max" if rule == "ave" else rule, means)

    def _pick(self, stream: Stream, rule: str, key: Floats) -> int:
        if rule == "roul":
            return int(roulette(stream, key, 1, self.raw).item())
        if rule == "r":
            return below(stream, len(key))
        return int(key.argmin() if rule == "max" else key.argmax())


def _common_keys(dishes: Sequence[Dish]) -> list[Floats]:
    """Each dish's ranking key, on one scale."""
    if all(dish.members.ranked_by_score() for dish in dishes):
        return [dish.members.scores.ravel() for dish in dishes]
    key = Population.joined([dish.members.without_genes() for dish in dishes]).key()
    return np.split(key, np.cumsum([len(dish.members) for dish in dishes[:-1]]))


@kernel(allocates=False, fastmath={"reassoc"})
def _mean(key: Floats) -> float:
    total = 0.0
    for i in range(len(key)):
        total += key[i]
    return total / len(key)
