"""Which run a record is of, and whether today's code still behaves as it did then.

A hash of the source cannot tell, as most edits change no result. So each record keeps the numbers
of a miniature run at its settings, and that run is made again.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from lossbook import mnist, osda
from lossbook.core import cache
from lossbook.core.config import Config
from lossbook.core.errors import InputError
from lossbook.evidence import topics
from lossbook.mnist import unseen
from lossbook.osda import digits

# Records store these names.
EXPERIMENTS: dict[str, ModuleType] = {
    "mnist": mnist,
    "unseen": unseen,
    "osda": osda,
    "digits": digits,
}
REPEATS = ("seed", "task")  # Runs that differ only in these share a fingerprint.
# Other processors were seen to differ by up to 0.13% and half a point.
SHARE, POINTS = 0.004, 1.6
Record = dict[str, Any]


def experiment_of(config: Config) -> str:
    for name, experiment in EXPERIMENTS.items():
        if type(config) is experiment.Config:
            return name
    raise InputError(
        f"A study is a list of configs of {', '.join(EXPERIMENTS)}, and {config!r:.80} is not one"
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)


def custom(config: Config) -> dict[str, Any]:
    """The names of whatever the study brings of its own: code, or the path of its data."""
    return {
        name: [*map(topics.name_of, value)] if isinstance(value, tuple) else topics.name_of(value)
        for name, value in config
        if not _is_plain(value)
    }


def options(config: Config) -> dict[str, Any]:
    """Switches that are on, which are no column of a table but change what a run measures."""
    fields = type(config).model_fields.items()
    return {name: True for name, field in fields if field.exclude and getattr(config, name) is True}


def described(config: Config) -> dict[str, Any]:
    """The settings that shape a run, and the names of all that is custom in it."""
    names = custom(config)
    settings = config.effective() | options(config)
    # A path is named from the book's root, so that a record holds nothing of this machine.
    paths = {name: names[name] for name, value in config if isinstance(value, Path)}
    return settings | paths | ({"custom": names} if names else {})


def _key(experiment: str, settings: dict[str, Any], but: Sequence[str] = ()) -> str:
    return cache.key(experiment, {k: v for k, v in settings.items() if k not in but})


def identity(config: Config) -> str:
    """The same for two configs that ask for the same run, however they spell it."""
    return _key(experiment_of(config), described(config))


def setting(config: Config) -> str:
    """The same for all the runs that share a fingerprint."""
    return _key(experiment_of(config), described(config), but=REPEATS)


def plain(value: Any, digits: int) -> Any:
    """A value as short, strict JSON: rounded, with null for NaN."""
    if isinstance(value, dict):
        return {name: plain(item, digits) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item, digits) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.{digits}g}") if math.isfinite(value) else None
    return value


def is_custom(record: Record) -> bool:
    return "custom" in record["config"]


class Today:
    """What today's code makes of a study's configs. Each fingerprint is taken once."""

    def __init__(self, configs: Sequence[Config] = ()) -> None:
        # Describing a custom config may read all its data, so do that for one seed only.
        distinct: list[Config] = []  # No set, as a user's transform need not be hashable.
        for config in filter(custom, configs):
            if (first := config.replace(seed=0)) not in distinct:
                distinct.append(first)
        distinct += [config for config in configs if not custom(config)]
        self.wanted = {setting(config): config for config in distinct}
        self.taken: dict[str, Record] = {}

    def config_of(self, record: Record) -> Config:
        """A record holds only the names of custom code, so that comes from the study."""
        stored = record["config"]
        if not is_custom(record):
            return EXPERIMENTS[record["part"]].Config(**stored)
        config = self.wanted.get(self.setting_of(record))
        if config is None:
            raise InputError("its study now has other settings, data or measures")
        return config.replace(**{name: stored[name] for name in REPEATS if name in stored})

    def setting_of(self, record: Record) -> str:
        if is_custom(record):
            return _key(record["part"], record["config"], but=REPEATS)
        return setting(self.config_of(record))

    def fingerprint(self, config: Config) -> Record:
        key = setting(config)
        if key not in self.taken:
            found = EXPERIMENTS[experiment_of(config)].fingerprint(config)
            self.taken[key] = plain(found._asdict(), 6)
        return self.taken[key]

    def changes(self, record: Record) -> list[str]:
        """How today's code differs from that which made the record. Empty if it does not."""
        if "fingerprint" not in record:
            return ["it has no fingerprint"]
        try:
            config = self.config_of(record)
        except InputError as error:
            return [f"it cannot be run again: {error}"]
        return list(_differences(record["fingerprint"], self.fingerprint(config)))


def _differences(then: Record, now: Record) -> Iterator[str]:
    """Only in what the record stored: a later release may measure more."""
    for kind, allowance in [("smooth", {"rel_tol": SHARE}), ("counted", {"abs_tol": POINTS})]:
        for name, old in then[kind].items():
            new = now[kind].get(name)
            numbers = isinstance(old, int | float) and isinstance(new, int | float)
            if not (math.isclose(old, new, **allowance) if numbers else old == new):
                yield f"{name} was {old} and is {new}"
