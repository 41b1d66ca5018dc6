"""A finished run, and the way from runs to a tidy table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lossbook.core.cache import Arrays


@dataclass(frozen=True, repr=False)
class Run:
    """The settings of one run, and all that it produced. `run["name"]` is one of its arrays."""

    settings: dict[str, Any]
    arrays: Arrays

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __repr__(self) -> str:
        return f"Run({self.row()})"

    @property
    def status(self) -> str:
        """`ok`, `diverged` (numbers out of range) or `collapsed` (classes piled together)."""
        return str(self["status"])

    @property
    def name(self) -> str:
        """A title that tells the run from others in a figure."""
        match self.settings:
            case {"loss": "center", "lam": lam}:
                return f"center, λ = {lam:g}" if lam else "softmax (λ = 0)"
            case {"loss": "triplet", "normalize": normalize}:
                return "triplet, circle" if normalize else "triplet, plane"
        return self.settings["loss"]

    def described(self, **settings: Any) -> "Run":
        """The same run, with more settings for its row."""
        return Run(self.settings | settings, self.arrays)

    def row(self) -> dict[str, Any]:
        """The settings, and the arrays that are single values: the status and the measures."""
        return self.settings | {k: v.item() for k, v in self.arrays.items() if v.ndim == 0}


def as_arrays(values: dict[str, Any]) -> Arrays:
    return {name: np.asarray(value) for name, value in values.items()}


def table(runs: Iterable[Run]) -> pd.DataFrame:
    """One row for each run: settings, then status, then measures."""
    runs = list(runs)
    frame = pd.DataFrame([run.row() for run in runs])
    settings = dict.fromkeys(["loss", "seed", *(name for run in runs for name in run.settings)])
    return frame[[*settings, *frame.columns.drop(list(settings))]]
