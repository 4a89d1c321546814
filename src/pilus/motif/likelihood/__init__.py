"""The search for the matrix of greatest likelihood, which suits few sites."""
