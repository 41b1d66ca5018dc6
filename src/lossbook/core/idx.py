"""MNIST's file format, and the copy of MNIST that ships with the book."""

import gzip
import math
import zlib
from functools import cache
from pathlib import Path

import numpy as np

from lossbook.core.errors import InputError
from lossbook.core.files import checked_data

BYTES = b"\x00\x00\x08"  # How an idx file of unsigned bytes begins.


def read(path: Path) -> np.ndarray:
    """The array in an idx file, which may be gzipped."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if len(content) < 4 or not content.startswith(BYTES):
        raise InputError(f"{path} is not an idx file of bytes")
    start = 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    if len(content) != start + math.prod(shape):
        raise InputError(f"{path} does not hold the {math.prod(shape):,} values of its header")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy()


@cache
def mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images (N, 28, 28), in bytes, and the labels (N,) of `train` or of `t10k`."""
    images = read(checked_data(f"mnist/{part}-images-idx3-ubyte.gz"))
    labels = read(checked_data(f"mnist/{part}-labels-idx1-ubyte.gz"))
    return images, labels.astype(np.int64)
