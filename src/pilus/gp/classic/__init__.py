"""Plain tree and linear genetic programming."""
