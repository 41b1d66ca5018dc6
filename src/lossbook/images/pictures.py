"""Opening a picture as a viewer shows it, whatever its format, depth and size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
MOST_PIXELS = 300_000_000
ENOUGH = 1024  # A large picture shrinks by a whole factor, keeping at least this many a side.
FULL_SCALES = (1, 255, 4095, 65535)


def is_image(path: Path) -> bool:
    """By its name, so that a damaged image is reported and not passed over, or by its content."""
    if path.suffix.lower() in EXTENSIONS:
        return True
    try:
        with _own_limit(), Image.open(path, formats=SIGNED):
            return True
    except (OSError, ValueError):
        return False


def open_image(path: Path) -> Image.Image:
    """The picture upright, in RGB, on white where it is transparent."""
    try:
        with _own_limit(), Image.open(path, formats=FORMATS) as stored:
            if stored.width * stored.height > MOST_PIXELS:
                raise ValueError(
                    f"it has {stored.width:,} × {stored.height:,} pixels, "
                    f"and the limit is {MOST_PIXELS // 10**6} megapixels"
                )
            stored.draft(None, (ENOUGH, ENOUGH))  # A JPEG can be decoded straight to a small size.
            image = _in_bytes(stored, path)
            image = image.reduce(max(1, min(image.size) // ENOUGH))
    except Exception as error:  # On a damaged file, each decoder raises what it likes.
        raise InputError(f"Cannot read the image {path}: {error}") from None
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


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


def _in_bytes(image: ImageFile.ImageFile, path: Path) -> Image.Image:
    """Decoded and upright, in RGB or RGBA. Pillow alone would clip deep pixels."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(to_bytes(np.asarray(image))).convert("RGB")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


@contextmanager
def _own_limit() -> Iterator[None]:
    """Lift Pillow's limit on pixels, which is less than a phone's camera has."""
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MOST_PIXELS
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = before
