"""Opening a picture as a viewer shows it, whatever its format, depth and size."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps
from pillow_heif import register_heif_opener

from lossbook.core.errors import InputError

register_heif_opener()
Image.init()
# Pillow recognises these, but has no decoder for them, or would run another program.
UNREAD = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
FORMATS = [name for name in Image.OPEN if name not in UNREAD]
EXTENSIONS = {end for end, name in Image.registered_extensions().items() if name in FORMATS}
# Known by their first bytes under any name. TIFF is not: a camera's raw files pose as TIFF.
SIGNED = sorted({"JPEG", "PNG", "GIF", "WEBP", "BMP", "PPM", "HEIF", "AVIF"} & set(FORMATS))
MEGAPIXELS = 300
ENOUGH = 1024  # A large picture shrinks by a whole factor, keeping at least this many a side.
FULL_SCALES = (1, 255, 4095, 65535)


def is_image(path: Path) -> bool:
    """By its name, so that a damaged image is reported and not passed over, or by its content."""
    if path.suffix.lower() in EXTENSIONS:
        return True
    try:
        with own_limit(), Image.open(path, formats=SIGNED):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def open_image(path: Path) -> Image.Image:
    """The picture upright, in RGB, on white where it is transparent."""
    with _opened(path) as image:
        image.draft(None, (ENOUGH, ENOUGH))  # A JPEG can be decoded straight to a small size.
        if (deep := _deep_pixels(image, path)) is not None:  # Pillow alone would clip them.
            shown = Image.fromarray(np.broadcast_to(to_bytes(deep), (*deep.shape[:2], 3)))
            if image.mode == "RGBA":
                shown.putalpha(image.getchannel("A"))
        else:
            mode = "RGBA" if image.has_transparency_data else "RGB"
            shown = image if image.mode == mode else image.convert(mode)
        shown = shown.reduce(max(1, min(shown.size) // ENOUGH))
    if shown.mode == "RGB":
        return shown
    return Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown).convert("RGB")


def deep_pixels(path: Path) -> np.ndarray | None:
    """The stored values (H, W, 1 or 3) of a picture with more than 8 bits, and None of others."""
    with _opened(path) as image:
        return _deep_pixels(image, path)


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Pixels of any numeric type as uint8. White is the least full scale that holds them.

    Values that no full scale holds, such as signed ones, are stretched from least to greatest.
    """
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise InputError("No pixel is a finite number")
    least, greatest = float(finite.min()), float(finite.max())
    # Resampling overshoots a little at both ends, which must not change the scale.
    black, white = 0.0, next((s for s in FULL_SCALES if round(greatest) <= s), greatest)
    if least < -white / 10:
        black, white = least, max(greatest, 0)
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black)
    return np.nan_to_num(scaled.clip(0, 255, out=scaled), copy=False).round().astype(np.uint8)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with own_limit(), Image.open(path, formats=FORMATS) as image:
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"The image {path} is over the limit of {MEGAPIXELS} megapixels") from None
    except Exception as error:  # On a damaged file, each decoder raises what it likes.
        raise InputError(f"Cannot read the image {path}: {error}") from None


def _deep_pixels(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    """Also decodes `image`, and turns it upright."""
    low_tiles = []
    with suppress(AttributeError):  # Tiles are Pillow's own. Without them, the high bytes will do.
        low_tiles = _low_byte_tiles(image)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)[..., None]
    if not low_tiles:
        return None
    with Image.open(path, formats=FORMATS) as low:
        low.tile = low_tiles
        ImageOps.exif_transpose(low, in_place=True)
        return np.asarray(image)[..., :3].astype(np.uint16) * 256 + np.asarray(low)[..., :3]


def _low_byte_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """Of 16-bit colour, Pillow keeps the high bytes, which in 12-bit data are nearly black.

    Decoding again in the opposite byte order, with these tiles, gives the low bytes.
    """
    opposite = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    tiles = []
    for tile in image.tile:
        layout, *rest = tile.args if isinstance(tile.args, tuple) and tile.args else [tile.args]
        if deep := re.fullmatch("(RGB[AX]?;16)([BLN])", str(layout)):
            tiles.append(tile._replace(args=(deep[1] + opposite[deep[2]], *rest)))
    return tiles


@contextmanager
def own_limit() -> Iterator[None]:
    """Our limit on pixels, for a while. Pillow's is less than a phone's camera has."""
    before = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = MEGAPIXELS * 10**6 // 2  # It warns above this, and refuses double.
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before
