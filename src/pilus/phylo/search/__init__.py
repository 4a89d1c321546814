"""The searches over trees, and the stages of a run."""
