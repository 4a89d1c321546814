"""The source papers' experiments, one module each."""
