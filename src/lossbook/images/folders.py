"""Finding and opening images in folders as people really keep them."""

from pathlib import Path

from PIL import Image, ImageOps

from lossbook.core.errors import InputError

EXTENSIONS = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
# Where Pillow cannot read these, they get an error instead of being silently left out.
EXTENSIONS |= {".avif", ".heic", ".heif"}


def entries(folder: Path) -> list[Path]:
    """What a folder holds, less the hidden litter of macOS and Jupyter."""
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def find_images(folder: Path) -> list[Path]:
    """Every image at any depth below `folder`, in a fixed order."""
    found = []
    for path in entries(folder):
        if path.is_dir():
            found += find_images(path)
        elif path.suffix.lower() in EXTENSIONS:
            found.append(path)
    return found


def open_image(path: Path) -> Image.Image:
    """The picture as a viewer shows it: upright, in RGB, on white where it is transparent."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path}: {error}") from None
    if image.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to white.
        image = image.point(lambda value: value / 257)
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
