"""What runs when no algorithm or no stop is named."""

from __future__ import annotations

from pilus.algorithms.genetic import GA
from pilus.algorithms.protocol import Algorithm
from pilus.engine.protocols import Fitness, Space
from pilus.engine.stops import Stops


def default_algorithm(space: Space, fitness: Fitness) -> Algorithm:
    """The algorithm that measures best on this kind of space."""
    return GA()


def default_stops(space: Space) -> Stops:
    """10,000 evaluations a gene, from 20,000 to 2 million; or 500 generations without a gain."""
    return Stops(max_evaluations=min(max(10_000 * space.size, 20_000), 2_000_000), patience=500)
