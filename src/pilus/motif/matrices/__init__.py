"""Weight matrices: their sites, and the significance of those."""
