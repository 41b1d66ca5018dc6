"""Copying the book out of the package, adding chapters to it, and building it."""
