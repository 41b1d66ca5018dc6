"""The runs of every recorded study. Each module here is a topic, with its own `STUDIES`.

A topic may also have a `SAMPLE`: the studies and settings that `lossbook verify` retrains in full.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from lossbook.core.config import Config

STUDIES: dict[str, Callable[[], Sequence[Config]]] = {}
SAMPLE: list[tuple[str, dict[str, Any]]] = []

for _found in pkgutil.iter_modules(__path__):
    _topic = importlib.import_module(f"{__name__}.{_found.name}")
    STUDIES |= _topic.STUDIES
    SAMPLE += getattr(_topic, "SAMPLE", [])
