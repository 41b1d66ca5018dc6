"""Figures from tables and arrays. Nothing here trains."""

from lossbook.plots import adaptation, features, sliders, trends

__all__ = ["adaptation", "features", "sliders", "trends"]
