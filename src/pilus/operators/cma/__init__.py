"""CMA-ES, with tables of probabilities for the genes that have no order."""
