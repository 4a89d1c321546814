"""Selection, crossover, mutation, survival and gene transfer, as steps."""
