"""The test and control sequences."""
