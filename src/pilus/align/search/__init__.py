"""The searches over alignments."""
