"""The study of CosFace and ArcFace on MNIST, from no margin up to those used on faces."""

from lossbook.evidence.grids import grid
from lossbook.evidence.studies.features import on_mnist

MARGINS = grid(loss=["cosface", "arcface"], margin=[0, 0.1, 0.2, 0.35, 0.5])

STUDIES = {"margins": lambda: on_mnist(MARGINS)}
