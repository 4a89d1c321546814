"""Edge assembly crossover."""
