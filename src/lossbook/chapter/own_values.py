"""Reading a parameter that is the chapter's own, whose default is all that tells its kind."""

import ast
import contextlib
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from lossbook.core import fields

WORDS = {"true": True, "false": False, "none": None, "null": None}
_FLAG = TypeAdapter(bool)
_FLOAT = TypeAdapter(FiniteFloat)


def read_like(default: Any, value: Any) -> Any:
    """`value` as a value of `default`'s kind. papermill and sweep files hand most over as text."""
    if isinstance(default, str):
        return value
    value = _literal(value)
    if value is None:
        return None
    if isinstance(default, bool):
        return _read(_FLAG, value, "true or false")
    if isinstance(default, int | float):
        number = _read(_FLOAT, None if isinstance(value, bool) else value, "a finite number")
        return value if isinstance(default, int) and isinstance(value, int) else number
    if isinstance(default, list | tuple):
        return [read_like(default[0] if default else None, item) for item in _items(value)]
    if isinstance(value, list):
        return [read_like(None, item) for item in value]
    if isinstance(value, dict):
        defaults = default if isinstance(default, dict) else {}
        return {key: read_like(defaults.get(key), item) for key, item in value.items()}
    return value


def _literal(value: Any) -> Any:
    """Text that spells a Python value, as that value."""
    if isinstance(value, str):
        if value.lower() in WORDS:
            return WORDS[value.lower()]
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(value)
    return value


def _items(value: Any) -> list[Any]:
    items = fields.items(value)
    if not isinstance(items, list | tuple):
        raise ValueError("Input should be a list")
    return list(items)


def _read(kind: TypeAdapter, value: Any, wanted: str) -> Any:
    try:
        return kind.validate_python(value)
    except ValidationError:
        raise ValueError(f"Input should be {wanted}, as its default is") from None
