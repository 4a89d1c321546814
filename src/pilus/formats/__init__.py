"""File readers and writers, each once, to and from plain arrays."""
