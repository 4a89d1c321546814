"""From the user's table to the rows that are fitted, and the losses on them."""
