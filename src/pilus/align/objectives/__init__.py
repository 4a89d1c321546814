"""The scores of an alignment."""
