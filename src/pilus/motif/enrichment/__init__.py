"""Which known motifs are enriched."""
