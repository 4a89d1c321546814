"""GOMEA: linkage learning and optimal mixing."""
