"""A claim, and the table of verdicts."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import pandas as pd

from lossbook import stats
from lossbook.stats import Interval


class Claim(NamedTuple):
    text: str
    measured_as: str
    difference: Interval
    sign: int  # The side of zero that the claim says the difference is on.
    accuracy: bool = False
    depends_on_weight: bool = False

    def measured(self) -> str:
        side = "above" if self.sign > 0 else "below"
        value = str(self.difference).replace(" ", "\N{NO-BREAK SPACE}")
        return f"{self.measured_as}: {value} (claimed {side} 0)"

    def verdict(self) -> str:
        if self.depends_on_weight:
            return "depends on λ₁"
        return stats.verdict(self.difference, self.sign, self.accuracy)


def table(*subjects: Iterable[Claim]) -> pd.DataFrame:
    return pd.DataFrame(
        {"claim": claim.text, "verdict": claim.verdict(), "measured": claim.measured()}
        for claim in chain(*subjects)
    )
