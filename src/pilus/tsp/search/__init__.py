"""The searches over tours."""
