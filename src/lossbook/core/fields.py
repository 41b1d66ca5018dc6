"""The kinds of value that settings take, read the way people type them."""

import contextlib
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

GPU_NAME = r"mps|cuda(:\d+)?"
MOST_STEPS = 10_000_000  # A thousand times the longest schedule of the papers.
LARGEST = 1e30


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    if isinstance(value, str):  # pydantic takes the number 1e3 as a whole one, but not the text.
        with contextlib.suppress(ValueError):
            return float(value)
    return value


def _fits_float32(value: float) -> float:
    if value > LARGEST:
        raise ValueError(f"Input should be at most {LARGEST:g}")
    return value


def _none(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in ("none", "null", "~", "") else value


def items(value: Any) -> Any:
    """papermill hands over `[1,2]`, `(1, 2)` and `1,2` as strings, and `1` as a number.

    cmd.exe leaves the single quotes around them too.
    """
    if isinstance(value, str):
        return [item.strip(" '\"") for item in value.strip(" '[]()").split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("Each value may be listed only once")
    return values


def _some(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("List at least one value")
    return values


def path(value: Any) -> Path:
    """An absolute path. papermill reads `2024_05` as 202405, and the text as typed is lost."""
    if not isinstance(value, str | Path):
        raise ValueError(
            "A path must be text. If it looks like a number, give it with -r in place of -p, "
            "or put ./ before it"
        )
    return Path(value).expanduser().absolute()


def _folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise ValueError(f"It must be a folder, and {folder} is not one")
    return folder


def _file(file: Path) -> Path:
    if not file.is_file():
        raise ValueError(f"It must be a file, and {file} is not one")
    return file


def check_device(name: str) -> str:
    if not re.fullmatch(f"auto|cpu|{GPU_NAME}", name):
        raise ValueError("Input should be 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'")
    if name not in ("auto", "cpu"):
        from lossbook.core.hardware import devices  # Imports torch, so only when a GPU is named.

        if name not in devices():
            raise ValueError(f"No such GPU here. Choose from: auto, {', '.join(devices())}")
    return name


T = TypeVar("T")
Items = Annotated[tuple[T, ...], BeforeValidator(items), AfterValidator(_distinct)]
Some = Annotated[Items[T], AfterValidator(_some)]
Maybe = Annotated[T | None, BeforeValidator(_none)]
_NUMBER = BeforeValidator(_number)

Positive = Annotated[float, Field(gt=0), _NUMBER, AfterValidator(_fits_float32)]
Weight = Annotated[float, Field(ge=0), _NUMBER, AfterValidator(_fits_float32)]
Rate = Annotated[float, Field(ge=0, le=1), _NUMBER]
Share = Annotated[float, Field(ge=0, lt=1), _NUMBER]
Boundary = Annotated[float, Field(gt=0, lt=1), _NUMBER]
Count = Annotated[int, Field(ge=1, le=MOST_STEPS), _NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**32), _NUMBER]
Side = Annotated[int, Field(ge=8, le=1024), _NUMBER]  # Of an image, in pixels.
Width = Annotated[int, Field(ge=1, le=4096), _NUMBER]
BatchSize = Annotated[int, Field(ge=2, le=4096), _NUMBER]  # A loss on pairs needs its square.
Device = Annotated[str, AfterValidator(check_device)]
Images = Annotated[int, Field(ge=200), _NUMBER]

AnyPath = Annotated[Path, BeforeValidator(path)]
Folder = Annotated[AnyPath, AfterValidator(_folder)]
File = Annotated[AnyPath, AfterValidator(_file)]
