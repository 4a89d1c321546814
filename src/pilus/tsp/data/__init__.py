"""The cities, their distances and their neighbour lists."""
