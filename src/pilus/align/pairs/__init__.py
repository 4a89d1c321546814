"""Comparing sequences in pairs: distances, the guide tree and posterior probabilities."""
