"""The sequences, and an alignment as the column of each residue."""
