"""Horizontal gene transfer: conjugation, transduction and infection."""
