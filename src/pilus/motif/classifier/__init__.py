"""Motifs as the features of a scikit-learn classifier."""
