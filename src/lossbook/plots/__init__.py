"""Figures from tables and arrays. Nothing here trains."""

from lossbook.plots import adaptation, features, sliders, style, trends

__all__ = ["adaptation", "features", "sliders", "style", "trends"]
