"""Models of the evaluated genomes, which choose the offspring that are worth a call."""
