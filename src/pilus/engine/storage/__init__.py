"""Checkpoints, and the settings that say which run one belongs to."""
