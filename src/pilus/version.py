"""The version of Pilus."""

__version__ = "0.2.0"
