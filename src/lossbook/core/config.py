"""What one run is: frozen, validated settings. Imports no torch, so that checks are instant."""

import importlib
import inspect
from collections.abc import Callable, Collection
from functools import cache
from types import ModuleType
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from lossbook.core import files
from lossbook.core.errors import check_names, explain


class Config(BaseModel):
    """A bad setting raises an `InputError` that names it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **settings: Any) -> None:
        if self.model_config["extra"] == "forbid":
            check_names(settings, type(self).model_fields, "setting")
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise explain(error) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some settings changed."""
        return type(self)(**dict(self) | changes)

    @classmethod
    def kinds(cls) -> dict[str, Any]:
        """The kind of value that each setting takes, whatever the loss."""
        return kinds_of(cls)

    @classmethod
    def loss_kinds(cls, names: Collection[str]) -> dict[str, Any]:
        """The same for those of `names` that are settings of the book's losses."""
        return {}

    @classmethod
    def loss_settings(cls, loss: Any) -> list[str]:
        """The names of the settings that `loss` has of its own."""
        return []

    def unused(self) -> set[str]:
        """The settings that the others leave without effect."""
        return set()

    def effective(self) -> dict[str, Any]:
        """The settings that shape this run, as plain values. They start its row in a table."""
        return self.model_dump(mode="json", exclude={"device"} | self.unused())


def kinds_of(model: type[BaseModel]) -> dict[str, Any]:
    return {name: field.rebuild_annotation() for name, field in model.model_fields.items()}


def keyword_settings(function: Callable[..., Any]) -> dict[str, Any]:
    """A loss function's arguments after its first two, where their defaults are plain values."""
    arguments = list(inspect.signature(function).parameters.values())[2:]
    return {a.name: a.default for a in arguments if isinstance(a.default, int | float | str)}


@cache
def parts() -> dict[str, ModuleType]:
    """Each kind of experiment, by its folder's name: any folder of ours with a `config.py`."""
    paths = [*files.PACKAGE.glob("*/config.py"), *files.PACKAGE.glob("*/*/config.py")]
    found = {}
    for folder in sorted(path.parent.relative_to(files.PACKAGE) for path in paths):
        if folder.name != "core":
            found[folder.name] = importlib.import_module(".".join(["lossbook", *folder.parts]))
    return found
