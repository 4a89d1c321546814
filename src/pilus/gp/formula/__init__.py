"""Formulas and models: what they compute, and how they are read and written."""
