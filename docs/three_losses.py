"""Redraws the README's picture from the recorded study."""

from pathlib import Path

from lossbook import plots
from lossbook.evidence import records

runs = [
    *records.load("lenets", seed=0, loss="center", lam=0),
    *records.load("lenets", seed=0, loss="center", lam=0.1),
    *records.load("lenets", seed=0, loss="triplet", normalize=True),
]
figure = plots.features.feature_grid(runs, columns=3)
Path(__file__).with_suffix(".png").write_bytes(plots.style.render(figure))
