"""Where the book's files are, and how to read and write files safely."""

import errno
import hashlib
import io
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from lossbook.core.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the book and its data inside the package. A checkout has them beside src/.
INSTALLED = (PACKAGE / "bundle").is_dir()
ROOT = PACKAGE / "bundle" if INSTALLED else PACKAGE.parents[1]
ELSEWHERE = "choose another place"
UNREADABLE = (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error)
REMEDIES = {
    errno.ENOSPC: "Free some space",
    errno.EDQUOT: "Free some space",
    errno.EACCES: "Allow writing there, close any program that has it open",
    errno.EROFS: "Allow writing there",
    errno.ENAMETOOLONG: "Shorten the name",
}


def data_path(name: str) -> Path:
    """A path under `data/`, in a checkout or an installed package."""
    return ROOT / "data" / name


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` fails on a link to itself.


def inside(path: Path, folder: Path) -> bool:
    """Whether `path` is `folder` or lies below it, once links are followed."""
    return real(path).is_relative_to(real(folder))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_hashes(path: Path) -> dict[str, str]:
    """File name to hash, from a list in the format of `sha256sum`."""
    lines = (line.split(maxsplit=1) for line in path.read_text(encoding="utf-8").splitlines())
    return {name: digest for digest, name in lines}


def data_hash(prefix: str) -> list[str]:
    """The listed hashes of the shipped data files whose names start with `prefix`."""
    listed = read_hashes(data_path("SHA256SUMS"))
    return [digest for name, digest in listed.items() if name.startswith(prefix)]


def checked_data(name: str) -> Path:
    """The path of a shipped data file, once its hash matches `data/SHA256SUMS`."""
    path = data_path(name)
    if not path.is_file() or [sha256(path)] != data_hash(name):
        raise InputError(
            f"{path} is missing or does not match its hash in SHA256SUMS. "
            "Restore it with `git restore data`, or install lossbook again."
        )
    return path


def write(path: Path, content: bytes, elsewhere: str = ELSEWHERE) -> None:
    """Replace a file in one step, so that no reader, and no interruption, leaves half of it."""
    with _scratch(path.parent, f"Cannot write {path}", elsewhere) as scratch:
        scratch.write_bytes(content)
        scratch.replace(path)


def check_writable(folder: Path, elsewhere: str = ELSEWHERE) -> None:
    """Make `folder` and try writing in it, before any long work whose result must go there."""
    with _scratch(folder, f"Cannot write in {folder}", elsewhere) as scratch:
        scratch.write_bytes(b"trial")


@contextmanager
def _scratch(folder: Path, failure: str, elsewhere: str) -> Iterator[Path]:
    """A passing file in `folder`. An error becomes one line, with its cause and remedy."""
    scratch = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield scratch
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "Move what is in the way")
        raise InputError(f"{failure}: {error.strerror}. {remedy}, or {elsewhere}.") from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def npz_bytes(arrays: Mapping[str, Any], compressed: bool = False) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(buffer, **arrays)
    return buffer.getvalue()


@contextmanager
def open_npz(path: Path, failure: str) -> Iterator[Mapping[str, np.ndarray]]:
    """A file of plain arrays, never a pickle. An error becomes `failure`, then the cause."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            yield stored
    except UNREADABLE as error:
        raise InputError(f"{failure}: {error}") from None
