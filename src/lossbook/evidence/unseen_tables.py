"""What the tuning alphabets chose: each loss's settings, and the best loss."""

import pandas as pd

from lossbook.evidence import records

SETTINGS = ["loss", "lr", "lam", "margin", "scale"]
DISTANCES = {"tuning_error_euclidean": "euclidean", "tuning_error_cosine": "cosine"}


def trials() -> pd.DataFrame:
    """Every tuning trial, with its error on the tuning alphabets by each distance."""
    return records.table("unseen_tuning")[[*SETTINGS, *DISTANCES]].rename(columns=DISTANCES)


def best_trials() -> pd.DataFrame:
    """For each loss, the trial and the distance with the lowest error."""
    tried = trials().melt(SETTINGS, var_name="distance", value_name="tuning_error")
    best = tried.groupby("loss", sort=False).tuning_error.idxmin()
    return tried.loc[best].set_index("loss")


def best_loss() -> str:
    """The loss with the lowest mean error on the tuning alphabets, after long training."""
    return str(records.table("unseen_long").groupby("loss").tuning_error.mean().idxmin())
