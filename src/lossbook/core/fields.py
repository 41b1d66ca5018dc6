"""The kinds of value that settings take, read the way people type them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from lossbook.osda.office31 import CLASSES

GPU_NAME = r"mps|cuda(:\d+)?"


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _none(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in ("none", "null", "") else value


def _items(value: Any) -> Any:
    """papermill hands over `[1,2]`, `(1, 2)` and `1,2` as strings, and `1` as a number."""
    if isinstance(value, str):
        return [item.strip(" '\"") for item in value.strip(" []()").split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("Each value may be listed only once")
    return values


def _some(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("List at least one value")
    return values


def _path(value: Any) -> Any:
    """papermill hands over a folder named `2024` as a number."""
    return Path(str(value)).expanduser().absolute() if type(value) in (str, int) else value


def check_device(name: str) -> str:
    if not re.fullmatch(f"auto|cpu|{GPU_NAME}", name):
        raise ValueError("Input should be 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'")
    if name not in ("auto", "cpu"):
        from lossbook.core.hardware import devices  # Imports torch, so only when a GPU is named.

        if name not in devices():
            raise ValueError(f"No such GPU here. Choose from: auto, {', '.join(devices())}")
    return name


T = TypeVar("T")
Items = Annotated[tuple[T, ...], BeforeValidator(_items), AfterValidator(_distinct)]
Some = Annotated[Items[T], AfterValidator(_some)]
Maybe = Annotated[T | None, BeforeValidator(_none)]
_NUMBER = BeforeValidator(_number)

Positive = Annotated[float, Field(gt=0), _NUMBER]
OptionalPositive = Maybe[Positive]
Weight = Annotated[float, Field(ge=0), _NUMBER]
Rate = Annotated[float, Field(ge=0, le=1), _NUMBER]
Share = Annotated[float, Field(ge=0, lt=1), _NUMBER]
Boundary = Annotated[float, Field(gt=0, lt=1), _NUMBER]
Count = Annotated[int, Field(ge=1), _NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**32), _NUMBER]
BatchSize = Annotated[int, Field(ge=2, le=4096), _NUMBER]  # Triplet loss needs its square.
Images = Annotated[int, Field(ge=200, le=60_000), _NUMBER]
Folder = Maybe[Annotated[Path, BeforeValidator(_path)]]
Device = Annotated[str, AfterValidator(check_device)]

Network = Literal["small", "lenets++"]
Schedule = Literal["short", "authors"]
Mining = Literal["semi-hard", "all", "hardest"]
Task = Literal["A-D", "A-W", "D-A", "D-W", "W-A", "W-D"]
Variant = Literal[
    "centers", "smoothed", "self_trained", "whitened", "full",
    "not_compact", "center_loss", "triplet_loss",
]  # fmt: skip
Backbone = Literal["vgg16", "resnet50", "dinov2"]
Embedder = Literal[Backbone, "pixels"]
Split = Literal["caltech", "caltech_all", "alphabetical", "twenty"]
Classes = Maybe[Items[Literal[CLASSES]]]  # type: ignore[valid-type]
