"""A chapter's parameters: how each is checked, and the configs that they ask for.

A name that the chapter's config has gets that config's check, and its plural takes a list of such
values. Any other name is the chapter's own, and is read as a value of its default's type.
"""

import ast
import contextlib
import itertools
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, FiniteFloat, PlainValidator, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from lossbook.core import fields, files
from lossbook.core.config import Config, name_of
from lossbook.core.errors import InputError, check_names, explain

AnyConfig = TypeVar("AnyConfig", bound=Config)
COMPUTED = ...  # Stands for a default that only running the cell can tell, such as `1 / 3`.
WORDS = {"true": True, "false": False, "none": None, "null": None}
# The parameters that mean the same in every chapter, whatever it trains.
COMMON: dict[str, Any] = {
    "device": fields.Device,
    "demos": bool,
    "figure_format": Literal["png", "pdf", "svg"],
    "out_dir": fields.Maybe[fields.AnyPath],  # type: ignore[misc]
}


def singular(name: str) -> str:
    """The setting of which a list parameter gives several values: `seeds` lists `seed`."""
    return name.removesuffix("es" if name.endswith("sses") else "s")


class Schema:
    """The names and defaults of a parameters cell, with the configs and loss that `Chapter` names.

    Paths that are written in the cell start from `root`.
    """

    def __init__(
        self,
        defaults: Mapping[str, Any],
        configs: Sequence[type[Config]] = (),
        loss: str | None = None,
        root: Path | None = None,
    ) -> None:
        self.configs, self.loss, self.root = configs, loss, root or Path.cwd()
        self.defaults = {name: value for name, value in defaults.items() if value is not COMPUTED}
        if loss is not None:
            check_names([loss], [name for config in configs for name in config.LOSSES], "loss")
        settings = self._setting_types() | COMMON
        self.own = [name for name in defaults if not {name, singular(name)} & settings.keys()]
        self.types: dict[str, TypeAdapter] = {}
        for name in [*defaults, "demos"]:  # `-p demos false` suits a chapter that has none too.
            if name in self.own:
                reader = PlainValidator(partial(_read_like, defaults[name]))
                self.types[name] = _adapter(Annotated[Any, reader])
            else:
                self.types[name] = _adapter(_type_of(name, settings))

    def _setting_types(self) -> dict[str, Any]:
        """The types of the configs' settings, and of the built-in losses that the chapter names.

        A loss of the user's is defined further down the page, so `Parameters.configs` checks it.
        """
        losses = _listed(self.defaults.get("losses") or self.defaults.get("loss") or self.loss)
        types: dict[str, Any] = {}
        for config in reversed(self.configs):
            for loss in reversed([loss for loss in losses if loss in config.LOSSES]):
                types |= {name: found.type for name, found in config.loss_settings(loss).items()}
            types |= config.field_types()
            if losses:
                types["loss"] = Literal[tuple(dict.fromkeys([*config.LOSSES, *losses]))]
        return types

    def check(self, passed: Mapping[str, Any], cell: Mapping[str, Any] = {}) -> "Parameters":
        """The values of the `cell`, by default its defaults, changed by those that are `passed`."""
        check_names(passed, self.types, "parameter")
        values = self.defaults | dict(cell) | dict(passed)
        starts = {name: Path.cwd() if name in passed else self.root for name in values}
        problems = []
        for name, value in values.items():
            if name in self.own and name not in passed:
                values[name] = _from_root(value, self.root)
                continue
            try:
                values[name] = _validated(self.types[name], name, value, starts[name])
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))
        return Parameters(values, starts, self)


class Parameters:
    """`p.name` is a parameter's checked value. `starts` has the folder that its path is from."""

    def __init__(self, values: dict[str, Any], starts: dict[str, Path], schema: Schema) -> None:
        self._values, self._starts, self._schema = values, starts, schema
        self._taken: set[str] = set()  # The chapter's own parameters that a config has taken.
        for name, value in values.items():
            self._check_out_dir(name, value)
        self._unused = [config.unused() for config in self._trial_configs()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"The parameters cell declares no {name!r}")
        return self._values[name]

    def _check_out_dir(self, name: str, value: Any) -> None:
        out_dir = self._values.get("out_dir")
        is_input = isinstance(value, Path) and name != "out_dir"
        if out_dir and is_input and files.inside(out_dir, value):
            raise InputError(f"out_dir must be outside {name}, or figures would count as images")

    def configs(self, config: type[AnyConfig], **changes: Any) -> list[AnyConfig]:
        """A config for each combination of the list parameters, with seeds changing fastest.

        Each takes the parameters that it knows or that its loss does, and then `changes`.
        """
        types = config.field_types()
        seed = {"seed": types.pop("seed")} if "seed" in types else {}
        named = {"loss": self._schema.loss} if self._schema.loss in config.LOSSES else {}
        made = []
        for settings in self._combinations(types, changes):
            settings = named | settings | changes
            of_loss = config.loss_settings(settings["loss"]) if "loss" in settings else {}
            last = {name: found.type for name, found in of_loss.items()} | seed
            made += [config(**settings | more) for more in self._combinations(last, changes)]
        return made

    def _combinations(self, types: dict[str, Any], but: Collection[str]) -> Iterator[dict]:
        """Each way to give those of these settings that the parameters give, singly or as lists."""
        names = {singular(name): name for name in self._values} | {n: n for n in self._values}
        choices = {}
        for setting in [setting for setting in types if setting in names and setting not in but]:
            name = names[setting]
            value = self._values[name]
            if name in self._schema.own:  # Only now is its type known.
                value = _validated(_adapter(_type_of(name, types)), name, value, self._starts[name])
                self._check_out_dir(name, value)
                self._taken.add(name)
            choices[setting] = [value] if name == setting else value
        for values in itertools.product(*choices.values()):
            yield dict(zip(choices, values, strict=True))

    def _trial_configs(self) -> Iterator[Config]:
        """The chapter's configs, made at once because they check settings against each other."""
        chosen = self._values.get("losses") or self._values.get("loss") or self._schema.loss
        for config in self._schema.configs:
            default = config.model_fields["loss"].default  # For a loss that is yet to be defined.
            seed = {"seed": 0} if "seed" in config.model_fields else {}
            for loss in _listed(chosen) or [default]:
                yield from self.configs(
                    config, loss=loss if loss in config.LOSSES else default, **seed
                )

    def unused(self) -> set[str]:
        """The parameters that the others leave without effect."""
        unused = set.intersection(*self._unused) if self._unused else set()
        return {name for name in self._values if name in unused or singular(name) in unused}

    def values(self) -> dict[str, Any]:
        return dict(self._values)

    def plain(self) -> dict[str, Any]:
        """Every parameter as a JSON value, and an object such as a function by its name."""
        return to_jsonable_python(self._values, fallback=name_of)

    def own(self) -> dict[str, Any]:
        """The parameters that no config has, as JSON values."""
        plain = self.plain()
        return {
            name: plain[name] for name in self._schema.own if name in plain.keys() - self._taken
        }

    def inputs(self) -> list[Path]:
        """The files and folders that the parameters may name, but for `out_dir`."""
        found = []
        for name, value in self._values.items():
            for item in _listed(value):
                if isinstance(item, Path) and name != "out_dir":
                    found.append(self._starts[name] / item)
                elif name in self._schema.own and _exists(item, self._starts[name]):
                    found.append(self._starts[name] / os.path.expanduser(item))
        return found


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _type_of(name: str, settings: Mapping[str, Any]) -> Any:
    return settings[name] if name in settings else fields.Some[settings[singular(name)]]  # type: ignore[misc]


def _adapter(annotation: Any) -> TypeAdapter:
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    return TypeAdapter(annotation, config=config)


def _validated(adapter: TypeAdapter, name: str, value: Any, start: Path) -> Any:
    """The checked value. A setting that is a path makes itself absolute, from `start`."""
    try:
        with contextlib.chdir(start):
            return adapter.validate_python(value)
    except ValidationError as error:
        raise explain(error, name) from None


# The chapter's own parameters, of which only the default is known.


def _exists(value: Any, start: Path) -> bool:
    """Whether it is text that names a file or folder. `/` or `.` is more likely a separator."""
    if not isinstance(value, str) or not value.strip("./\\"):
        return False
    return os.path.exists(start / os.path.expanduser(value))


def _from_root(value: Any, root: Path) -> Any:
    """A path as an absolute one. A bare word stays a word, even if a folder has that name."""
    if type(value) in (list, tuple):
        return type(value)(_from_root(item, root) for item in value)
    if isinstance(value, Path):
        return root / value.expanduser()
    if _exists(value, root) and {"/", "."} & set(value):
        return str(root / os.path.expanduser(value))
    return value


def _read_like(default: Any, value: Any) -> Any:
    """`value` as a value of `default`'s type. papermill and sweep files hand most over as text."""
    if isinstance(default, str):
        return value
    if isinstance(value, str):
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            value = WORDS[value.lower()] if value.lower() in WORDS else ast.literal_eval(value)
    if value is None:
        return None
    if isinstance(default, bool):
        return _FLAG.validate_python(value)
    if isinstance(default, int | float):
        if isinstance(value, bool):
            raise ValueError("Input should be a number, as its default is")
        number = _NUMBER.validate_python(value)
        if isinstance(default, int) and number.is_integer():
            return value if isinstance(value, int) else int(number)
        return number
    if isinstance(default, list | tuple):
        items = _LIST.validate_python(fields.items(value))
        return [_read_like(default[0] if default else None, item) for item in items]
    if isinstance(value, list):
        return [_read_like(None, item) for item in value]
    if isinstance(value, dict):
        defaults = default if isinstance(default, dict) else {}
        return {key: _read_like(defaults.get(key), item) for key, item in value.items()}
    return value


_FLAG, _NUMBER, _LIST = TypeAdapter(bool), TypeAdapter(FiniteFloat), TypeAdapter(list)
