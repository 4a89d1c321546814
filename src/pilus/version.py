"""The version of Pilus."""

__version__ = "0.1.0"
