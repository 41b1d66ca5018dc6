"""Fetching the Office-31 images, which state no licence and so are not shipped."""

import hashlib
import tarfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from lossbook.core import files
from lossbook.core.errors import InputError

ARCHIVE = (
    "https://github.com/syorami/DDC-transfer-learning/archive/"
    "9090f7fdd7c149c6158c5145b516abee97bb0944.tar.gz"
)
BY_HAND = """To get the images by hand, download domain_adaptation_images.tar.gz from the link at
https://faculty.cc.gatech.edu/~judy/domainadapt/ and run
  lossbook download office31 --archive domain_adaptation_images.tar.gz"""


def office31(out: Path, archive: str | None, hashes: dict[str, str]) -> int:
    """Unpack the listed images that `out` lacks from a tar archive, and return their number.

    Only names in `hashes` are ever written, and only with the content that it lists.
    """
    missing = {name for name in hashes if not (out / name).exists()}
    for name in hashes.keys() - missing:
        if files.sha256(out / name) != hashes[name]:
            raise InputError(f"{out / name} is not the Office-31 image of that name. Move it away.")
    count = len(missing)
    if not missing:
        return 0
    archive = archive or ARCHIVE
    address = archive if "://" in archive else Path(archive).absolute().as_uri()
    try:
        with (
            urlopen(address, timeout=30) as stream,
            tarfile.open(fileobj=stream, mode="r|*") as tar,
        ):
            for member in tqdm(tar, desc="Unpacking", unit="file", leave=False, delay=1):
                name = "/".join(member.name.split("/")[-4:])  # <domain>/images/<class>/<file>
                if name in missing and member.isfile() and (file := tar.extractfile(member)):
                    content = file.read()
                    if hashlib.sha256(content).hexdigest() == hashes[name]:
                        files.write(out / name, content)
                        missing.remove(name)
    except (OSError, EOFError, HTTPException, tarfile.TarError) as error:
        raise InputError(f"Could not read {archive}: {error}\n{BY_HAND}") from None
    if missing:
        raise InputError(
            f"{len(missing)} images are absent from {archive} or fail their hash check, "
            f"such as {min(missing)}.\n{BY_HAND}"
        )
    return count
