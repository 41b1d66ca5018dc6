"""The losses, experiments and figures of the book."""

__version__ = "0.3.0"
