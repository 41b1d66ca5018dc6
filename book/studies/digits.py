"""The boundary losses on USPS and MNIST: the studies, the claims and a table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lossbook import runs
from lossbook.evidence import Claim, grid, records
from lossbook.labels import label
from lossbook.osda import digits
from lossbook.stats import where

from . import office


def five_methods(width: int) -> list[digits.Config]:
    return [
        digits.Config(width=width, **method, **repeat)
        for repeat in grid(task=["U-M", "M-U"], seed=range(10))
        for method in office.METHODS.values()
    ]


STUDIES = {
    "digits_wide": lambda: five_methods(width=100),
    "digits_plane": lambda: five_methods(width=2),
}
SAMPLE = [("digits_wide", office.METHODS["bce"] | {"task": "M-U"})]


def claims() -> Iterator[Claim]:
    saito = office.published_rows("digits", "os").loc["OSBP (Saito)"].mean()
    return office.claims_at_equal_weights(
        "digits_wide",
        setting="a small CNN on USPS and MNIST, 100 feature dimensions",
        published=f"OS {saito:.1f} with OSBP (second-hand, the mean of the two tasks)",
    )


CLAIMS = {"digits": claims}

LOST = 50  # A known digit is lost when its recall, in percent, is below this.


def worst_runs(study: str) -> pd.DataFrame:
    """For each method, how bad its worst runs were. A failed run counts like any other."""
    found = records.load(study)
    known_recalls = np.array([run["recalls"][:-1] for run in found], dtype=float)
    table = runs.table(found).assign(
        lost=(known_recalls < LOST).sum(axis=1), worst=known_recalls.min(axis=1)
    )
    rows = {}
    for name, settings in office.METHODS.items():
        own = where(table, **settings)
        rows[label(name)] = {
            "Lost digits": f"{own.lost.sum()} of {len(own) * known_recalls.shape[1]}",
            "Lowest recall of a digit": f"{own.worst.min():.1f}",
            "Lowest OS": f"{own.os.min():.1f}",
            "Standard deviation of OS": f"{own.groupby('task').os.std().mean():.1f}",
        }
    return pd.DataFrame(rows).T.rename_axis("method")
