"""Sharing work among threads, processes and clusters."""
