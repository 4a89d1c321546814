"""Shortest tours and paths, by a genetic algorithm with edge assembly crossover."""

from pilus.tsp.front import length, solve
from pilus.tsp.result import TourResult

__all__ = ["TourResult", "length", "solve"]
