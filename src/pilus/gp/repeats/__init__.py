"""The analysis of repeats in evolved programs."""
