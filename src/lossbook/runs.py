"""A finished run, and the way from runs to a tidy table."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lossbook.core.cache import Arrays
from lossbook.core.config import name_of
from lossbook.core.errors import InputError


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """The settings of one run, and all that it produced. `run["name"]` is one of its arrays."""

    settings: dict[str, Any]
    arrays: Arrays
    title: str = ""
    shows_centers: bool = True  # False where centres were tracked, but pulled on nothing.
    score_name: str = "p(unknown)"  # What `run["unknown_score"]` holds, in adaptation.

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __repr__(self) -> str:
        return f"Run({self.row()})"

    @property
    def status(self) -> str:
        """`ok`, `diverged`, `collapsed` (classes piled together) or `chance` (nothing learned)."""
        return str(self["status"])

    @property
    def name(self) -> str:
        """A title that tells the run from others in a figure."""
        return self.title or self.settings["loss"]

    @property
    def classes(self) -> list[str]:
        """The names that the labels index. Where the data has none, the labels' own numbers."""
        if "classes" in self.arrays:
            return self["classes"].tolist()
        return [str(label) for label in range(int(self["test_labels"].max()) + 1)]

    @property
    def centers(self) -> np.ndarray | None:
        """The learned centres (K, D), if the loss pulled towards any."""
        return self.arrays.get("centers") if self.shows_centers else None

    def described(self, **settings: Any) -> Self:
        """The same run, with more settings for its row."""
        return dataclasses.replace(self, settings=self.settings | settings)

    def measured(self, functions: Iterable[Callable[[Self], Any]]) -> Self:
        """The same run, with further measures. Each function gives a number, or a dict of them.

        A number takes its function's name. A run that diverged has nothing to measure.
        """
        run = self
        for function in functions:
            found = math.nan if self.status == "diverged" else function(run)
            named = found if isinstance(found, dict) else {name_of(function): found}
            numbers = {name: _as_measure(name, value, run) for name, value in named.items()}
            run = dataclasses.replace(run, arrays=run.arrays | numbers)
        return run

    def measures(self) -> dict[str, Any]:
        """The arrays that are single values: the status, then the measures."""
        return {name: value.item() for name, value in self.arrays.items() if value.ndim == 0}

    def row(self) -> dict[str, Any]:
        """The settings, the status and the measures."""
        return self.settings | self.measures()


def _as_measure(name: str, value: Any, run: Run) -> np.ndarray:
    if name in run.arrays or name in run.settings:
        raise InputError(f"The run already has {name!r}. Give your measure another name.")
    try:
        return np.asarray(float(value))
    except (TypeError, ValueError):
        raise InputError(f"The measure {name} must be one number, not {value!r:.80}") from None


class Fingerprint(NamedTuple):
    """Numbers from a miniature of a run, which change when the code behaves differently."""

    smooth: dict[str, float | str]  # Other machines agree on these to rounding.
    counted: dict[str, float]  # Percentages of images, where rounding can tip one or two.


def as_arrays(values: dict[str, Any]) -> Arrays:
    return {name: np.asarray(value) for name, value in values.items()}


def auroc(low: np.ndarray, high: np.ndarray) -> float:
    """How often, in percent, a value of `low` is below a value of `high`. A tie counts as half."""
    if not len(low) or not len(high):
        return math.nan
    low, high = np.sort(low), np.sort(high)
    not_above = np.searchsorted(high, low, "left") + np.searchsorted(high, low, "right")
    return 100 * float(1 - not_above.mean() / (2 * len(high)))


def near_chance(score: float, chance: float) -> bool:
    """Whether a score, in percent, is hardly better than guessing.

    It is if it neither doubles what guessing gets, nor removes a tenth of guessing's errors.
    """
    return bool(score < chance + min(chance, (100 - chance) / 10))


def status(diverged: bool, collapsed: bool = False, score: float = 100, chance: float = 0) -> str:
    """How a run ended, by one rule for every experiment. `score` and `chance` are in percent."""
    if diverged:
        return "diverged"
    if collapsed:
        return "collapsed"
    return "chance" if near_chance(score, chance) else "ok"


def table(runs: Iterable[Run]) -> pd.DataFrame:
    """One row for each run: settings, then status, then measures."""
    runs = list(runs)
    frame = pd.DataFrame([run.row() for run in runs])
    settings = dict.fromkeys(["loss", "seed"])
    for run in runs:
        settings.update(run.settings)
    return frame[[*settings, *frame.columns.drop(list(settings))]]
