"""Figures from tables and arrays. Nothing here trains."""
