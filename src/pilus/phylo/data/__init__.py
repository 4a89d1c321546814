"""The alignment as site patterns, and trees as arrays."""
