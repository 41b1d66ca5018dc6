"""Executing notebooks, for builds and sweeps alike, and knowing when that is not needed."""
