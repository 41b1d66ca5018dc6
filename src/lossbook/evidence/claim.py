"""A claim as two numbers to compare, and the table of verdicts."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from lossbook import stats
from lossbook.core.errors import InputError
from lossbook.core.tables import PLUS_MINUS
from lossbook.evidence import records
from lossbook.stats import Interval, by_seed

MOST_PLACES = 6


class Comparison(NamedTuple):
    """Two means over seeds, and the first minus the second, seed by seed."""

    first: float
    second: float
    difference: Interval
    against_threshold: bool = False  # The second is fixed, so the interval is the first's too.
    seeds: int = 0


def compare(
    first: pd.DataFrame, second: pd.DataFrame, measure: str, over: Sequence[str] = ()
) -> Comparison:
    """A measure of two sets of runs. `over` names settings to average within each seed."""
    difference = stats.paired(first, second, measure, over)
    means = compare_seeds(by_seed(first, measure, over), by_seed(second, measure, over))
    return means._replace(difference=difference)


def compare_seeds(first: pd.Series, second: pd.Series | float) -> Comparison:
    """A value for each seed, against another or against a threshold. A failed seed leaves both."""
    both = pd.DataFrame({"first": first, "second": second}).dropna()
    difference = stats.interval(both["first"] - both["second"])
    fixed = not isinstance(second, pd.Series)
    return Comparison(both["first"].mean(), both["second"].mean(), difference, fixed, len(both))


class Claim(NamedTuple):
    text: str
    words: str  # The evidence as a sentence, with places for {first} and {second}.
    comparison: Comparison
    sign: int  # +1 if the claim says that the first is the greater, and −1 if the smaller.
    accuracy: bool = False  # The numbers are percentages, where less than a point is no gain.
    caveat: str = ""
    at_each_weight: Sequence[Interval] = ()  # The same difference, over a grid of λ₁.
    setting: str = ""  # The data and the network, such as "LeNets++ on MNIST".
    studies: Sequence[str] = ()  # The records that it rests on.
    published: str = ""  # The paper's own number, if it gives one.

    def verdict(self) -> str:
        above = any(mean - half > 0 for mean, half in self.at_each_weight)
        below = any(mean + half < 0 for mean, half in self.at_each_weight)
        if above and below:
            return "depends on λ₁"
        return stats.verdict(self.comparison.difference, self.sign, self.accuracy)

    def evidence(self) -> str:
        if math.isnan(self.comparison.difference.mean):
            return "No seed has a healthy run on both sides."
        first, second, difference = self.numbers()
        sentence = self.words.format(first=first, second=second)
        if difference:
            sentence += f": a difference of {difference}"
        return " ".join(filter(None, [f"{sentence}.", self._ruled_out(), self.caveat]))

    def numbers(self) -> tuple[str, str, str]:
        """The two numbers and their difference as text, rounded so that the subtraction holds."""
        first, second, (mean, half), against_threshold, _ = self.comparison
        places = self._places()
        if against_threshold:
            reach = abs(first) + half
            if 0 < reach < second / 100:  # Its digits would be noise.
                power = math.ceil(math.log10(reach))
                return f"less than {_text(10**power, max(0, -power))}", f"{second:g}", ""
            return _with_interval(first, half, places), f"{second:g}", ""
        if not math.isclose(round(first, places) - round(second, places), round(mean, places)):
            places += 1
        shown = round(first, places) - round(second, places)
        return _text(first, places), _text(second, places), _with_interval(shown, half, places)

    def _places(self) -> int:
        """Enough decimals to show a digit or two of the interval, and of each number."""
        first, second, (_, half), *_ = self.comparison
        sizes = [half] if self.accuracy else [half / 3, abs(first) / 3, abs(second) / 3]
        needed = [-math.floor(math.log10(size)) for size in sizes if 0 < size < math.inf]
        return min(MOST_PLACES, max([int(self.accuracy), *needed]))

    def _ruled_out(self) -> str:
        """What an inconclusive interval still says: its far end, rounded away from zero."""
        mean, half = self.comparison.difference
        if math.isnan(half):
            return "One seed gives no interval."
        if self.verdict() != "inconclusive" or self.comparison.against_threshold:
            return ""
        places = self._places()
        most = math.ceil((self.sign * mean + half) * 10**places) / 10**places
        return f"A gain of more than {_text(most, places)}{' points' * self.accuracy} is ruled out."


def _text(value: float, places: int) -> str:
    return f"{value:z.{places}f}".replace("-", "−")


def _with_interval(value: float, half: float, places: int) -> str:
    return _text(value, places) + ("" if math.isnan(half) else PLUS_MINUS + _text(half, places))


class Judged(NamedTuple):
    claim: str
    setting: str
    verdict: str
    evidence: str
    published: str = ""
    studies: Sequence[str] = ()

    def anchor(self) -> str:
        """The id of its row in a table of verdicts. It outlasts a change of verdict."""
        return "-".join(re.findall(r"\w+", f"verdict {self.claim} {self.setting}".lower()))


def judge(claims: Iterable[Claim]) -> Iterator[Judged]:
    """Claims are computed as they are drawn, so a study that is not recorded shows up here."""
    try:
        for claim in claims:
            stale = " ".join(filter(None, map(records.problem, claim.studies)))
            found = ("stale", stale) if stale else (claim.verdict(), claim.evidence())
            yield Judged(claim.text, claim.setting, *found, claim.published, claim.studies)
    except InputError as error:
        yield Judged("Not judged yet", "", "no verdict", str(error))


def verdicts(*subjects: Iterable[Claim]) -> pd.DataFrame:
    """A row for each claim: what it says, where it was tested, its verdict and its evidence."""
    found = [judged for claims in subjects for judged in judge(claims)]
    columns = ["claim", "tested on", "verdict", "evidence"]
    table = pd.DataFrame([judged[:4] for judged in found], columns=columns)
    table.attrs["anchors"] = [judged.anchor() for judged in found]
    return table
