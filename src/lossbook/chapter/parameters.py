"""A chapter's checked parameters, and the configs that they ask for."""

import itertools
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from lossbook.core.config import Config

AnyConfig = TypeVar("AnyConfig", bound=Config)


def singular(name: str) -> str:
    """The setting of which a list parameter gives several values: `seeds` lists `seed`."""
    return name.removesuffix("es" if name.endswith("sses") else "s")


def _names_a_path(value: Any) -> bool:
    """Text such as `/` or `.` is more likely a separator than a folder to read."""
    return isinstance(value, str) and bool(value.strip("./\\")) and os.path.exists(value)


class Parameters:
    """`p.name` is a parameter's checked value."""

    def __init__(
        self, values: Mapping[str, Any], kind: type[Config] | None, own: Collection[str]
    ) -> None:
        self._values, self._kind, self._own = dict(values), kind, own

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"The parameters cell declares no {name!r}")
        return self._values[name]

    def values(self) -> dict[str, Any]:
        return dict(self._values)

    def configs(self, kind: type[AnyConfig], **changes: Any) -> list[AnyConfig]:
        """A config of `kind` for each combination of the list parameters, seeds changing fastest.

        Each takes the parameters that it knows or that its loss does, and then `changes`.
        """
        return list(self._configs(kind, changes, with_loss_settings=True))

    def _configs(
        self, kind: type[AnyConfig], changes: dict[str, Any], with_loss_settings: bool
    ) -> Iterator[AnyConfig]:
        common = [name for name in kind.model_fields if name != "seed"]
        for settings in self._combinations(common, changes):
            settings |= changes
            loss = settings.get("loss", kind.model_fields["loss"].default)
            names = kind.loss_settings(loss) if with_loss_settings else []
            for more in self._combinations([*names, "seed"], changes):
                yield kind(**settings | more)

    def _combinations(self, names: list[str], given: Collection[str]) -> Iterator[dict[str, Any]]:
        """Each way to set those of `names` that the parameters set, singly or as a list."""
        lists = {singular(k): v for k, v in self._values.items() if isinstance(v, list | tuple)}
        choices = {}
        for name in names:
            if name in self._values and name not in given:
                choices[name] = [self._values[name]]
            elif name in lists and name not in given:
                choices[name] = list(lists[name])
        for values in itertools.product(*choices.values()):
            yield dict(zip(choices, values, strict=True))

    def unused(self) -> set[str]:
        """The parameters that the others leave without effect. Raises if they contradict."""
        if self._kind is None:
            return set()
        known = {name: value for name, value in self._values.items() if name not in self._own}
        configs = Parameters(known, None, ())._configs(self._kind, {"seed": 0}, False)
        unused = set.intersection(*(config.unused() for config in configs))
        return {name for name in known if name in unused or singular(name) in unused}

    def plain(self) -> dict[str, Any]:
        """Every parameter, as JSON values."""
        return to_jsonable_python(self._values)

    def effective(self) -> dict[str, Any]:
        """The same, less those that have no effect."""
        unused = self.unused()
        return {name: value for name, value in self.plain().items() if name not in unused}

    def own(self) -> dict[str, Any]:
        """The parameters that no config knows."""
        return {name: value for name, value in self._values.items() if name in self._own}

    def inputs(self) -> list[Path]:
        """The files and folders that the parameters name, but for `out_dir`."""
        found = []
        for name, value in self._values.items():
            for item in value if isinstance(value, list | tuple) else [value]:
                if isinstance(item, Path) and name != "out_dir":
                    found.append(item)
                elif name in self._own and _names_a_path(item):
                    found.append(Path(item).absolute())
        return found
