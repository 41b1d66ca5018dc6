"""How often the game on digits ends badly."""

import numpy as np
import pandas as pd

from lossbook import runs
from lossbook.evidence import records
from lossbook.evidence.studies.office import METHODS
from lossbook.stats import where

LOST = 50  # A known digit is lost when its recall, in percent, is below this.


def steadiness(study: str) -> pd.DataFrame:
    """For each method, how bad its worst runs were. A failed run counts like any other."""
    found = records.load(study)
    known_recalls = np.array([run["recalls"][:-1] for run in found], dtype=float)
    table = runs.table(found).assign(
        lost=(known_recalls < LOST).sum(axis=1), worst=known_recalls.min(axis=1)
    )
    rows = {}
    for name, settings in METHODS.items():
        own = where(table, **settings)
        rows[name] = {
            "lost digits": f"{own.lost.sum()} of {len(own) * known_recalls.shape[1]}",
            "lowest recall of a digit": f"{own.worst.min():.1f}",
            "lowest os": f"{own.os.min():.1f}",
            "deviation of os over seeds": f"{own.groupby('task').os.std().mean():.2f}",
        }
    return pd.DataFrame(rows).T.rename_axis("method")
