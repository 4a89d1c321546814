"""Comparisons, their statistics, and the papers' experiments."""
