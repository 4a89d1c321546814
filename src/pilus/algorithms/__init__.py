"""Named algorithms, as lists of steps."""
