"""CosFace and ArcFace on MNIST, from no margin up to those used on faces."""

import numpy as np
import pandas as pd

from lossbook.evidence import Claim, compare, grid, records
from lossbook.stats import where

from . import features

MARGINS = grid(loss=["cosface", "arcface"], margin=[0, 0.1, 0.2, 0.35, 0.5])
STUDIES = {"margins": lambda: features.on_mnist(MARGINS)}


def claims():
    runs = records.table("margins")
    source = {"setting": "Small network on MNIST, 2-D features", "studies": ("margins",)}
    for loss, name in {"cosface": "CosFace", "arcface": "ArcFace"}.items():
        margin, none = (
            where(runs, loss=loss, margin=0.1),
            where(runs, loss=loss, margin=0),
        )
        yield Claim(
            f"{name}'s margin makes the classes more compact",
            "Within / between spread is {first} with a margin of 0.1, and {second} with none",
            compare(margin, none, "within_between"),
            sign=-1,
            **source,
        )
        yield Claim(
            f"{name}'s margin raises accuracy",
            "Test accuracy is {first}% with a margin of 0.1, and {second}% with none",
            compare(margin, none, "accuracy"),
            sign=+1,
            accuracy=True,
            **source,
        )


CLAIMS = {"margins": claims}


def medians():
    """The median distance from a test feature to its class mean. Only seed 0 kept its features."""
    rows = []
    for run in records.load("margins", seed=0):
        x, labels = run["test_features"], run["test_labels"]
        own_mean = pd.DataFrame(x).groupby(labels).transform("mean").to_numpy()
        rows.append(
            run.settings | {"median": np.median(np.linalg.norm(x - own_mean, axis=1))}
        )
    return pd.DataFrame(rows).pivot(index="margin", columns="loss", values="median")
