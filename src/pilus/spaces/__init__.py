"""The kinds of genome that `minimize` searches."""
