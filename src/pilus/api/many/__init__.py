"""`minimize_many`: related problems, each in a dish of its own, that pass genes to each other."""
