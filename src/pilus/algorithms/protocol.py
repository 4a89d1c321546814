"""What `minimize` asks of an algorithm."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from pilus.engine.population import Genes
from pilus.engine.protocols import Fitness, Plan, Space


@runtime_checkable
class Algorithm(Protocol):
    """Settings that become a plan."""

    def plan(self, space: Space, fitness: Fitness, initial: Genes | None) -> Plan:
        """The steps, or the searches, for this task."""


@runtime_checkable
class Pareto(Protocol):
    """An algorithm that takes several objectives, if `pareto` is true."""

    @property
    def pareto(self) -> bool: ...
