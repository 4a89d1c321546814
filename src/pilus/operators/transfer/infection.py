"""Infection: viruses write their genes into hosts, which keep them only if they gain."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pilus.engine.dish import Dish
from pilus.engine.population import Population, join
from pilus.engine.protocols import Pieces
from pilus.engine.storage.describe import stored_as
from pilus.errors import InputError, check_count, check_rate
from pilus.numerics.arrays import Flags, Ints
from pilus.numerics.streams import distinct, integers
from pilus.operators.genetic.selection import Rank
from pilus.spaces.vectors import Vector

_FINE = 2**40


@dataclass(frozen=True)
class _Viral:
    rate: float = 0.2
    viruses: int = 10
    min_length: int = 1
    max_length: int | None = None

    def __post_init__(self) -> None:
        check_rate("the infection rate", self.rate)
        check_count("viruses", self.viruses)
        check_count("min_length", self.min_length)
        if self.max_length is not None:
            check_count("max_length", self.max_length)
            if self.max_length < self.min_length:
                raise InputError("a virus's max_length must not be below its min_length")

    def draw_hosts(self, dish: Dish) -> Ints:
        size = len(dish.members)
        return distinct(dish.stream, size, math.ceil(round(self.rate * size, 9)))

    def draw_lengths(self, dish: Dish, count: int) -> Ints:
        longest = max(self.max_length or math.ceil(dish.space.size / 2), self.min_length)
        return self.min_length + integers(dish.stream, longest - self.min_length + 1, count)


def infect(dish: Dish, hosts: Ints, viruses: Pieces, which: Ints) -> Population:
    """Make the brood a copy of each host with its virus in it, ready to be scored."""
    trials = dish.breed(hosts)
    trials.changed |= dish.space.splice(
        dish.stream, viruses, which, trials.genes, np.arange(len(hosts))
    )
    return trials


def keep_fitter(dish: Dish, hosts: Ints) -> Flags:
    """Replace each host by its scored trial where that is strictly fitter, and say where."""
    fitter = dish.brood.beats(dish.members, hosts)
    rows = fitter.nonzero()[0]
    if len(rows):
        dish.members.put(hosts[rows], dish.brood, rows)
    dish.count("infections", len(hosts))
    dish.count("infections kept", len(rows))
    return fitter


@stored_as("Infection")
@dataclass(frozen=True)
class Infection(_Viral):
    """RIGA's retroviral step (Moreira, Teixeira and Oliveira 2010).

    Every virus is tried on every host, in random order. A virus gains a point for a fitter host
    and loses one otherwise. On a vector it is a scattered set of loci; elsewhere it is a piece
    cut from a random genome or, with probability `internal_rate`, from a member.

    Attributes
    ----------
    rate
        The share of the members that are hosts.
    viruses
        Their number.
    min_length, max_length
        The limits of a virus's gene count; by default up to half the genome.
    elitism
        The share of top-scoring viruses that live on. The others are made anew.
    internal_rate
        The largest share of a new virus that is copied from a member.
    weakest
        Whether the least fit member is always a host.
    single
        Whether a host is left alone after its first successful infection.
    """

    elitism: float = 0.3
    internal_rate: float = 0.5
    weakest: bool = False
    single: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rate("viral elitism", self.elitism)
        check_rate("the internal infection rate", self.internal_rate)

    def __call__(self, dish: Dish) -> Population | None:
        if dish.phase == 0:
            self._begin(dish)
        memory = dish.memory["infection"]
        if dish.phase:
            fitter = keep_fitter(dish, memory["hosts"])
            points = 2 * np.count_nonzero(fitter) - len(fitter)
            memory["points"][memory["order"][dish.phase - 1]] = points
            if self.single:
                memory["hosts"] = memory["hosts"][~fitter]
        hosts = memory["hosts"]
        if dish.phase == self.viruses or not len(hosts):
            return None
        which = np.full(len(hosts), memory["order"][dish.phase])
        return infect(dish, hosts, memory["viruses"], which)

    def _begin(self, dish: Dish) -> None:
        last = dish.memory.get("infection")
        if last is None:
            viruses = self._new_viruses(dish, self.viruses, 0.0)
        else:
            kept = np.argsort(-last["points"], kind="stable")[: round(self.elitism * self.viruses)]
            new = self._new_viruses(dish, self.viruses - len(kept), self.internal_rate)
            viruses = join([tuple(array[kept] for array in last["viruses"]), new])
        hosts = self.draw_hosts(dish)
        if self.weakest and (weakest := dish.members.key().argmax()) not in hosts:
            hosts = np.append(weakest, hosts[1:])
        dish.memory["infection"] = {
            "viruses": viruses,
            "points": np.zeros(self.viruses, np.int64),
            "order": distinct(dish.stream, self.viruses, self.viruses),
            "hosts": hosts,
        }

    def _new_viruses(self, dish: Dish, count: int, internal_rate: float) -> Pieces:
        """Reverse transcription: random genes mixed with those of a random member."""
        space, stream, genes = dish.space, dish.stream, dish.members.genes
        lengths = self.draw_lengths(dish, count)
        rows = integers(stream, len(dish.members), count)
        shares = integers(stream, _FINE, count) / _FINE
        if isinstance(space, Vector):
            borrowed = (shares * internal_rate * lengths).astype(np.int64)
            return tuple(space.transcribe(stream, genes, rows, lengths, borrowed))
        rows = rows[shares < internal_rate]
        random = space.sample(stream, count - len(rows))
        sources = join([tuple(array[rows] for array in genes), random])
        return space.cut(stream, sources, np.arange(count), lengths, -1)


@stored_as("RunInfection")
@dataclass(frozen=True)
class RunInfection(_Viral):
    """VEGA's step (Kubota et al. 1996, as RIGA's paper tells it): a virus is a run from a host.

    Each host gets one virus, drawn by rank of infectivity. That starts at `infectivity`, rises
    by one when an infection helps and falls by one when it harms; at zero the virus copies a new
    run. That a harmful infection is undone is our choice.

    Parameters
    ----------
    rate
        The share of the members that is infected in each generation.
    viruses
        The number of viruses in each dish.
    min_length, max_length
        Of a virus; by default from one gene to half the genome.
    infectivity
        That of a new virus.
    """

    infectivity: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("infectivity", self.infectivity)

    def __call__(self, dish: Dish) -> Population | None:
        memory = dish.memory.setdefault("run infection", {"levels": np.zeros(0, np.int64)})
        if dish.phase:
            hosts = memory["hosts"]
            harmed = dish.members.take(hosts).beats(dish.brood, np.arange(len(hosts)))
            np.add.at(memory["levels"], memory["which"], 1 * keep_fitter(dish, hosts) - harmed)
            return None
        alive = memory["levels"] > 0
        if missing := self.viruses - int(alive.sum()):
            rows = integers(dish.stream, len(dish.members), missing)
            lengths = self.draw_lengths(dish, missing)
            new = dish.space.cut(dish.stream, dish.members.genes, rows, lengths, -1)
            old = [tuple(array[alive] for array in memory["viruses"])] if alive.any() else []
            memory["viruses"] = join([*old, new])
            memory["levels"] = np.append(memory["levels"][alive], [self.infectivity] * missing)
        memory["hosts"] = hosts = self.draw_hosts(dish)
        memory["which"] = Rank().choose(dish.stream, -1.0 * memory["levels"], len(hosts))
        return infect(dish, hosts, memory["viruses"], memory["which"])
