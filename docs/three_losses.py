"""Redraws the README's picture from the recorded study."""

from pathlib import Path

from lossbook import plots
from lossbook.evidence import records

figure = plots.features.three_losses(records.load("lenets"))
Path(__file__).with_suffix(".png").write_bytes(plots.style.png(figure))
