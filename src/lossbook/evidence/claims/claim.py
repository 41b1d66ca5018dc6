"""A claim as two numbers to compare, and the table of verdicts."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from lossbook import stats
from lossbook.stats import Interval, by_seed


class Comparison(NamedTuple):
    """Two means over seeds, and the first minus the second, seed by seed."""

    first: float
    second: float
    difference: Interval
    against_bar: bool = False  # The second is a fixed number, so the interval is the first's too.


def compare(first: pd.DataFrame, second: pd.DataFrame, measure: str) -> Comparison:
    """A measure of two sets of runs."""
    difference = stats.paired(first, second, measure)
    means = compare_seeds(by_seed(first, measure), by_seed(second, measure))
    return means._replace(difference=difference)


def compare_seeds(first: pd.Series, second: pd.Series | float) -> Comparison:
    """A value for each seed, against another or against a fixed bar. A failed seed leaves both."""
    both = pd.DataFrame({"first": first, "second": second}).dropna()
    difference = stats.interval(both["first"] - both["second"])
    against_bar = not isinstance(second, pd.Series)
    return Comparison(both["first"].mean(), both["second"].mean(), difference, against_bar)


class Claim(NamedTuple):
    text: str
    words: str  # The evidence as a sentence, with places for {first} and {second}.
    comparison: Comparison
    sign: int  # +1 if the claim says that the first is the greater, and −1 if the smaller.
    accuracy: bool = False
    caveat: str = ""
    at_each_weight: Sequence[Interval] = ()  # The same difference, over a grid of λ₁.

    def evidence(self) -> str:
        first, second, difference, against_bar = self.comparison
        if against_bar:
            measured = f"{self._number(first)} ± {self._number(difference.half, digits=2)}"
            sentence = self.words.format(first=measured, second=f"{second:g}")
        else:
            sentence = self.words.format(first=self._number(first), second=self._number(second))
            sentence += f": a difference of {difference}"
        return f"{sentence}. {self.caveat}".replace(" ±", "\N{NO-BREAK SPACE}±").strip()

    def _number(self, value: float, digits: int = 3) -> str:
        """Percentages to one place, and the rest to a few digits, with no exponent."""
        if self.accuracy:
            return f"{value:.1f}"
        return np.format_float_positional(value, digits, fractional=False, trim="-")

    def verdict(self) -> str:
        above = any(mean - half > 0 for mean, half in self.at_each_weight)
        below = any(mean + half < 0 for mean, half in self.at_each_weight)
        if above and below:
            return "depends on λ₁"
        return stats.verdict(self.comparison.difference, self.sign, self.accuracy)


def table(*subjects: Iterable[Claim]) -> pd.DataFrame:
    return pd.DataFrame(
        {"claim": claim.text, "verdict": claim.verdict(), "evidence": claim.evidence()}
        for claim in chain(*subjects)
    )
