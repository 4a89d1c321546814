"""Substitution models."""
