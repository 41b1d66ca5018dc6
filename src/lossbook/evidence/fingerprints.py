"""Whether today's code still behaves as it did when a run was recorded.

A hash of the source cannot tell, as most edits change no result. So each record keeps the numbers
of a miniature run at its settings, and that run is made again.
"""

import math
from collections.abc import Iterator
from types import ModuleType

from lossbook.core import cache
from lossbook.core.config import Config, parts
from lossbook.core.errors import InputError
from lossbook.evidence.records import Record, plain

# Other processors were seen to differ by up to 0.13% and half a point.
SHARE, POINTS = 0.004, 1.6
Stored = dict[str, dict[str, float | None]]


def part_of(config: Config) -> tuple[str, ModuleType]:
    [found] = [(name, part) for name, part in parts().items() if type(config) is part.Config]
    return found


def config_of(record: Record) -> Config:
    return parts()[record["part"]].Config(**record["config"])


def identity(config: Config, but: tuple[str, ...] = ()) -> str:
    """The same for two configs that ask for the same run, however they spell it."""
    settings = {name: value for name, value in config.effective().items() if name not in but}
    return cache.key(part_of(config)[0], settings)


def setting(config: Config) -> str:
    """The same for all the runs that share a fingerprint."""
    return identity(config, but=("seed", "task"))


class Fingerprints:
    """Today's fingerprints, each taken once."""

    def __init__(self) -> None:
        self._taken: dict[str, Stored] = {}

    def __len__(self) -> int:
        return len(self._taken)

    def of(self, config: Config) -> Stored:
        key = setting(config)
        if key not in self._taken:
            found = part_of(config)[1].fingerprint(config)
            self._taken[key] = plain(found._asdict(), 6)
        return self._taken[key]

    def changes(self, record: Record) -> list[str]:
        """How today's code differs from that which made the record. Empty if it does not."""
        if "fingerprint" not in record:
            return ["it has no fingerprint"]
        try:
            config = config_of(record)
        except InputError as error:
            return [f"its settings are no longer valid: {error}"]
        return list(_differences(record["fingerprint"], self.of(config)))


def _differences(then: Stored, now: Stored) -> Iterator[str]:
    for kind, allowance in [("smooth", {"rel_tol": SHARE}), ("counted", {"abs_tol": POINTS})]:
        for name in then[kind] | now[kind]:
            old, new = then[kind].get(name), now[kind].get(name)
            if old is None and new is None:
                continue
            if old is None or new is None or not math.isclose(old, new, **allowance):
                yield f"{name} was {old} and is {new}"
