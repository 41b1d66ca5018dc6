"""Settings that include a way to adapt: a boundary loss, or a method that has none."""

import ast
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, ConfigDict, TypeAdapter, field_validator, model_validator

from lossbook.core import fields, files
from lossbook.core.config import Config, keyword_settings
from lossbook.core.errors import InputError, check_names

SOURCE_ONLY = "source_only"


@cache
def boundary_losses() -> list[str]:
    """The public functions of `losses/boundary.py`, read from its text so as to import no torch."""
    module = ast.parse((files.PACKAGE / "losses" / "boundary.py").read_bytes())
    names = [item.name for item in module.body if isinstance(item, ast.FunctionDef)]
    return [name for name in names if not name.startswith("_")]


def _function(loss: Any) -> Callable[..., Any] | None:
    if callable(loss):
        return loss
    from lossbook.losses import boundary

    return getattr(boundary, loss) if loss in boundary_losses() else None


def _defaults(loss: Any) -> dict[str, Any]:
    function = _function(loss)
    return keyword_settings(function) if function else {}


class MethodConfig(Config):
    """`loss` is a name, or a function `(z, t)` that gives one loss for each z.

    The function's further arguments are settings, given like any other.
    """

    model_config = ConfigDict(extra="allow")
    OTHER_METHODS: ClassVar[tuple[str, ...]] = (SOURCE_ONLY,)

    loss: Any = "bce"
    t: fields.Boundary = 0.5
    lambda1: fields.Weight = 1.0

    @classmethod
    def kinds(cls) -> dict[str, Any]:
        return super().kinds() | {"loss": Annotated[Any, AfterValidator(cls._check_loss)]}

    @field_validator("loss")
    @classmethod
    def _check_loss(cls, loss: Any) -> Any:
        if not callable(loss):
            check_names([str(loss)], [*boundary_losses(), *cls.OTHER_METHODS], "loss")
        return loss

    @model_validator(mode="after")
    def _check_loss_settings(self) -> Self:
        if given := self.model_extra:
            defaults = _defaults(self.loss)
            check_names(given, [*type(self).model_fields, *defaults], "setting")
            for name, value in given.items():
                kind: Any = type(defaults[name])
                given[name] = TypeAdapter(kind | float if kind is int else kind).validate_python(
                    value
                )
        return self

    def replace(self, **changes: Any) -> Self:
        """A validated copy. A new loss does not inherit the old one's own settings."""
        old = (self.model_extra or {}) if changes.get("loss", self.loss) != self.loss else {}
        kept = {name: value for name, value in self if name not in old}
        return type(self)(**kept | changes)

    @property
    def cacheable(self) -> bool:
        return isinstance(self.loss, str)

    @property
    def loss_name(self) -> str:
        function = self.loss.func if isinstance(self.loss, partial) else self.loss
        return (
            self.loss if self.cacheable else getattr(function, "__name__", type(function).__name__)
        )

    def boundary_loss(self) -> Callable[..., Any] | None:
        """The loss as a function `(z, t)`, with its settings. None for a method that has none."""
        import torch

        if (function := _function(self.loss)) is None:
            return None
        loss = partial(function, **self.model_extra or {})
        z = torch.zeros(2, 3)
        if getattr(loss(z, self.t), "shape", None) != z.shape:
            raise InputError(f"{self.loss_name} must return one loss for each z, not their mean")
        return loss

    @classmethod
    def loss_settings(cls, loss: Any) -> list[str]:
        return list(_defaults(loss))

    def unused(self) -> set[str]:
        return {"t", "lambda1"} if self.loss in self.OTHER_METHODS else set()

    def effective(self) -> dict[str, Any]:
        skipped = {"loss", "device"} | self.unused()
        settings = self.model_dump(mode="json", exclude=skipped, exclude_none=True)
        own = {k: v for k, v in _defaults(self.loss).items() if k not in type(self).model_fields}
        return {"loss": self.loss_name} | own | settings
