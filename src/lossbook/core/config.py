"""What one run is: frozen, validated settings, with those of its loss among them."""

import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, ClassVar, NamedTuple, Self, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python

from lossbook.core.errors import InputError, check_names, explain


class Setting(NamedTuple):
    type: Any
    default: Any


@lru_cache(maxsize=64)
def _settings_model(loss: Callable[..., Any]) -> type[BaseModel]:
    """A class's settings are its annotated attributes, and a function's its further arguments."""
    declared: dict[str, Any] = {}
    if isinstance(loss, type):
        from torch import Tensor, nn  # Tables and plots import this module, and need no torch.

        inherited = inspect.get_annotations(nn.Module)
        for name, hint in get_type_hints(loss, include_extras=True).items():
            is_state = isinstance(hint, type) and issubclass(hint, nn.Module | Tensor)
            is_shared = name in inherited or name[0] == "_" or get_origin(hint) is ClassVar
            if not is_state and not is_shared:
                declared[name] = hint, getattr(loss, name, ...)
    else:
        for argument in list(inspect.signature(loss).parameters.values())[2:]:
            default = argument.default
            if isinstance(default, int | float | str):  # `scale=4` does not rule out 0.5.
                hint = int | float if type(default) is int else type(default)
                declared[argument.name] = hint, default
    return create_model("Settings", __config__=ConfigDict(allow_inf_nan=False), **declared)


def settings_of(loss: Callable[..., Any] | None) -> dict[str, Setting]:
    """The settings that a loss declares, whether it is a class or a function."""
    fields = _settings_model(loss).model_fields if loss is not None else {}
    return {name: Setting(f.rebuild_annotation(), f.default) for name, f in fields.items()}


def checked_settings(loss: Callable[..., Any] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for each of a loss's settings: from `given`, checked, or else its default."""
    try:
        return dict(_settings_model(loss)(**given)) if loss is not None else {}
    except ValidationError as error:
        raise explain(error) from None


def name_of(thing: Any) -> str:
    """What tables call a function, a class or any other object."""
    thing = thing.func if isinstance(thing, partial) else thing
    return getattr(thing, "__name__", type(thing).__name__)


def _plain(value: Any) -> Any:
    """A setting as JSON holds it. A transform keeps its arguments, which tell it from another."""
    if not callable(value):
        return to_jsonable_python(value, fallback=name_of)
    if isinstance(value, partial):
        return name_of(value) + "".join(f", {k}={_plain(v)}" for k, v in value.keywords.items())
    description = " ".join(repr(value).split())
    return name_of(value) if "<" in description else description


class Config(BaseModel):
    """`loss` is a name in `LOSSES`, or your own. Its settings are given like any other.

    Those left out take the loss's defaults. Those of other losses are checked, and have no effect.
    Each of `measures` is a function of the finished run, giving a number or a dict of numbers.
    A bad setting raises an `InputError` that names it.
    """

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)
    LOSSES: ClassVar[Mapping[str, Any]] = {}  # Each built-in name's class or function, or None.

    loss: Any
    # Fields with `exclude` change no number of a run, so they are no column of its table.
    measures: tuple[Callable[..., Any], ...] = Field(default=(), exclude=True)

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise explain(error) from None

    @classmethod
    def named_losses(cls) -> Mapping[str, Any]:
        """Every loss that can be given by name."""
        return cls.LOSSES

    @classmethod
    def find_loss(cls, loss: Any) -> Any:
        """The class or function of a loss. None for a method that has neither."""
        if callable(loss):
            return loss
        check_names([str(loss)], cls.named_losses(), "loss")
        return cls.named_losses()[loss]

    @classmethod
    def loss_settings(cls, loss: Any) -> dict[str, Setting]:
        """The settings that `loss` has of its own."""
        declared = settings_of(cls.find_loss(loss))
        return {name: declared[name] for name in declared if name not in cls.model_fields}

    @classmethod
    def field_types(cls) -> dict[str, Any]:
        """The type of each setting that a run has whatever its loss."""
        return {name: field.rebuild_annotation() for name, field in cls.model_fields.items()}

    @field_validator("loss")
    @classmethod
    def _check_loss(cls, loss: Any) -> Any:
        """A built-in loss is kept by its name, and any other as the class or function itself."""
        found = cls.find_loss(loss)
        if found is None:
            return loss
        return next((name for name, known in cls.LOSSES.items() if known is found), found)

    @model_validator(mode="after")
    def _check_loss_settings(self) -> Self:
        given, cls = self.model_extra or {}, type(self)
        own = self.loss_values()
        others = {name for loss in cls.named_losses().values() for name in settings_of(loss)}
        check_names(given, dict.fromkeys([*cls.model_fields, *own, *sorted(others)]), "setting")
        for name, value in given.items():
            given[name] = own[name] if name in own else self._checked_by_another_loss(name, value)
        return self

    def _checked_by_another_loss(self, name: str, value: Any) -> Any:
        """Losses may share a name, such as `margin`. One of them must accept the value.

        Your own losses have no say in a name that the built-in ones use.
        """
        errors = []
        losses = self.LOSSES if self._is_built_in(name) else self.named_losses()
        for loss in losses.values():
            if name in settings_of(loss):
                try:
                    return checked_settings(loss, {name: value})[name]
                except InputError as error:
                    errors.append(error)
        raise errors[0]

    def _is_built_in(self, setting: str) -> bool:
        return any(setting in settings_of(loss) for loss in self.LOSSES.values())

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in self.loss_settings(self.loss):
            return self.loss_values()[name]
        return super().__getattr__(name)  # type: ignore[misc]

    def loss_values(self) -> dict[str, Any]:
        """The loss's own settings, with defaults filled in."""
        values = checked_settings(self.find_loss(self.loss), self.model_extra or {})
        return {name: values[name] for name in self.loss_settings(self.loss)}

    def replace(self, **changes: Any) -> Self:
        """A validated copy. A new loss inherits no setting that means something else to it."""
        settings = dict(self)
        if changes.get("loss", self.loss) != self.loss:
            old, new = self.loss_settings(self.loss), self.loss_settings(changes["loss"])
            named = self.find_loss(self.loss) in self.named_losses().values()
            for name, setting in old.items():
                borrowed = callable(self.loss) and name not in new and self._is_built_in(name)
                if not named or borrowed or new.get(name, setting).type != setting.type:
                    settings.pop(name, None)
        return type(self)(**settings | changes)

    @property
    def loss_name(self) -> str:
        return self.loss if isinstance(self.loss, str) else name_of(self.loss)

    @property
    def cacheable(self) -> bool:
        """The cache cannot see an edit to your own loss, network or augmentation."""
        return not any(callable(value) for _, value in self)

    def unused(self) -> set[str]:
        """The settings that the others leave without effect."""
        return set()

    def effective(self) -> dict[str, Any]:
        """The settings that shape this run, as plain values. They start its row in a table."""
        skipped = {"loss", "device"} | self.unused()
        settings = {"loss": self.loss_name}
        for name, field in type(self).model_fields.items():
            if name not in skipped and not field.exclude and getattr(self, name) is not None:
                settings[name] = _plain(getattr(self, name))
        return settings | _plain(self.loss_values())
