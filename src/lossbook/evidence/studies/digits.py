"""The studies of the boundary losses on USPS and MNIST."""

from lossbook.evidence.grids import grid
from lossbook.evidence.studies.office import METHODS
from lossbook.osda import digits


def _five_methods(width: int) -> list[digits.Config]:
    repeats = grid(task=["U-M", "M-U"], seed=range(10))
    return [
        digits.Config(width=width, **method, **repeat)
        for repeat in repeats
        for method in METHODS.values()
    ]


STUDIES = {
    "digits_wide": lambda: _five_methods(width=100),
    "digits_plane": lambda: _five_methods(width=2),
}
SAMPLE = [("digits_wide", METHODS["bce"] | {"task": "M-U"})]
