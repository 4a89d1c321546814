"""A model of constrained bits and choices in which each gene adds its own effect."""
