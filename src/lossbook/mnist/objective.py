"""What a feature loss must say about itself, for training, tables and plots to follow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_snake

from lossbook.core.errors import InputError, check_names

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn

BY_NAME: dict[str, type[Objective]] = {}


class Objective(BaseModel):
    """A feature loss. Subclass it, annotate the loss's settings, and write `forward`.

    Settings become columns of every table. `name` defaults to the class's, in snake case.
    Shapes: B images, D feature dimensions, K classes.
    """

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)
    name: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", to_snake(cls.__name__))
        if cls.name in BY_NAME and BY_NAME[cls.name].is_ours():
            raise InputError(f"The book has a loss named {cls.name!r}. Give yours another name.")
        if not cls.__name__.startswith("_"):
            BY_NAME[cls.name] = cls

    @classmethod
    def is_ours(cls) -> bool:
        """Whether it is one of the book's. Only then can the cache see an edit to it."""
        return cls.__module__ == "lossbook.mnist.objectives"

    def build(self, classes: int, width: int) -> None:
        """Make any modules, parameters and tensors, as attributes. The run's seed draws them."""

    def start_from(self, weights: Tensor) -> None:
        """Take the run's first classifier weights (K, D), which every loss is offered alike."""

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """features (B, D) and labels (B,) to the number that training lowers."""
        raise InputError(f"The loss {self.name} needs a method forward(self, features, labels)")

    def scores(self, features: Tensor) -> Tensor | None:
        """(B, D) to class scores (B, K), the highest of which wins. None with no classifier."""
        return None

    def project(self, features: Tensor) -> Tensor:
        """The features as they are measured and drawn, such as at unit length."""
        return features

    def title(self) -> str:
        """What figures call a run."""
        return self.name

    def centers(self) -> Tensor | None:
        """The learned class centres (K, D), if there are any."""
        return None

    def pulls_to_centers(self) -> bool:
        """Whether the centres act on the features, and so belong in their picture."""
        return True

    def resolution(self) -> float:
        """The squared distance below which two features count as one point."""
        return 1e-3

    def ran_away(self, features: np.ndarray) -> bool:
        """Whether features that are still finite have outgrown the loss's arithmetic."""
        return False

    def peak_rate(self, network: str) -> float | None:
        """The short recipe's learning rate, where the common one does not suit."""
        return None

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(type(self).model_fields))

    def _attributes(self) -> dict[str, Any]:
        return vars(self) | (self.model_extra or {})

    def state(self) -> nn.Module:
        """All that `build` made, as one module."""
        from torch import Tensor, nn

        state = nn.Module()
        for name, value in self._attributes().items():
            if isinstance(value, nn.Module | nn.Parameter):
                setattr(state, name, value)
            elif isinstance(value, Tensor):
                state.register_buffer(name, value)
        return state

    def move_to(self, device: Any) -> None:
        for name, tensor in self.state().to(device).named_buffers(recurse=False):
            setattr(self, name, tensor)


def find(loss: Any) -> type[Objective]:
    """The class of a loss, given that class or its name."""
    if isinstance(loss, type) and issubclass(loss, Objective):
        return loss
    if not isinstance(loss, str):
        raise InputError(
            "A loss is a name or a subclass of Objective. Functions go to train_custom"
        )
    check_names([loss], BY_NAME, "loss")
    return BY_NAME[loss]
