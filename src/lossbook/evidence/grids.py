"""Spelling out the settings of a study."""

from collections.abc import Sequence
from itertools import product
from typing import Any

Settings = dict[str, Any]


def grid(**axes: Sequence[Any]) -> list[Settings]:
    """Every combination, with the last axis changing fastest."""
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
