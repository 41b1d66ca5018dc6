"""Writing and opening `.npz` files of plain arrays. A pickle is never loaded."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lossbook.core.errors import InputError

UNREADABLE = (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error)


def as_bytes(arrays: Mapping[str, Any], compressed: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(buffer, **arrays)
    return buffer.getvalue()


@contextmanager
def opened(path: Path, failure: str) -> Iterator[Mapping[str, np.ndarray]]:
    """A user's file. An error in reading it becomes one line: `failure`, then the cause."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            yield stored
    except UNREADABLE as error:
        raise InputError(f"{failure}: {error}") from None
