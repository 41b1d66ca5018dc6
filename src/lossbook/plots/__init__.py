"""Figures from tables and arrays. Nothing here trains.

Each module of this folder loads when it is first used, as in `plots.trends.against(...)`.
"""

import importlib
import pkgutil
from types import ModuleType


def __dir__() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def __getattr__(name: str) -> ModuleType:
    if name not in __dir__():
        raise AttributeError(f"{__name__} has no module {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
