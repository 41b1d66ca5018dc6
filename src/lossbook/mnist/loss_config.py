"""Settings that include a feature loss, and that loss's own settings beside them."""

from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, ValidationError, field_validator, model_validator

import lossbook.mnist.objectives  # noqa: F401  Defining a loss makes its name known.
from lossbook.core.config import Config, kinds_of
from lossbook.core.errors import InputError, check_names, explain
from lossbook.mnist.objective import BY_NAME, Objective, find


def _name_or_class(loss: Any) -> str | type[Objective]:
    kind = find(loss)
    return kind.name if kind.is_ours() else kind


class LossConfig(Config):
    """`loss` is a name or a subclass of `Objective`. Its settings are given like any other.

    Those left out take that loss's defaults. Those of other losses are kept, and have no effect.
    """

    model_config = ConfigDict(extra="allow")
    loss: Annotated[Any, AfterValidator(_name_or_class)] = "softmax"

    @field_validator("loss")
    @classmethod
    def _check_loss(cls, loss: Any) -> Any:
        return loss

    @model_validator(mode="after")
    def _check_loss_settings(self) -> Self:
        kind, given = find(self.loss), self.model_extra or {}
        common = list(type(self).model_fields)
        if clashes := sorted(kind.model_fields.keys() & common):
            raise InputError(f"Every run has a setting {clashes[0]!r}. Rename that of {kind.name}.")
        known = [name for other in [kind, *BY_NAME.values()] for name in other.model_fields]
        check_names(given, dict.fromkeys(common + known), "setting")
        checked = self.objective()
        given.update({name: getattr(checked, name) for name in given.keys() & kind.model_fields})
        return self

    def objective(self) -> Objective:
        """A new, unbuilt instance of the loss."""
        kind, given = find(self.loss), self.model_extra or {}
        try:
            return kind(**{name: given[name] for name in kind.model_fields if name in given})
        except ValidationError as error:
            raise explain(error) from None

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in find(self.loss).model_fields:
            return getattr(self.objective(), name)
        return super().__getattr__(name)  # type: ignore[misc]

    def replace(self, **changes: Any) -> Self:
        """A validated copy. A new loss inherits no setting that means something else to it."""
        old, new = find(self.loss), find(changes.get("loss", self.loss))
        shared = old.model_fields.keys() & new.model_fields.keys()
        other = {name for name in shared if kinds_of(old)[name] != kinds_of(new)[name]}
        kept = {name: value for name, value in self if name not in other}
        return type(self)(**kept | changes)

    @property
    def cacheable(self) -> bool:
        return find(self.loss).is_ours()

    @classmethod
    def loss_kinds(cls, names: Collection[str]) -> dict[str, Any]:
        """Where losses share a name, it is read as the loss that has most of `names` reads it."""
        ours = [kinds_of(kind) for kind in BY_NAME.values() if kind.is_ours()]
        ours.sort(key=lambda kinds: len(kinds.keys() & names), reverse=True)
        found: dict[str, Any] = {}
        for kinds in ours:
            found = {name: kinds[name] for name in kinds.keys() & names} | found
        return found

    @classmethod
    def loss_settings(cls, loss: Any) -> list[str]:
        return list(find(loss).model_fields)

    def effective(self) -> dict[str, Any]:
        common = type(self).model_fields.keys() - {"loss", "device"} - self.unused()
        objective = self.objective()
        settings = self.model_dump(mode="json", include=common)
        return {"loss": objective.name} | settings | objective.settings()
