"""The searches for motifs."""
