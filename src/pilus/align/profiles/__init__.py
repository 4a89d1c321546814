"""Aligning by profiles, in time that is about linear in the number and length of sequences."""
