"""Two small folders of images to try adaptation on, with no download."""

from pathlib import Path

from PIL import Image, ImageFilter

from lossbook.images import idx

EACH = 60


def write_digits(folder: Path) -> tuple[Path, Path]:
    """Source: MNIST digits 0 to 4. Target: other images of 0 to 7, tilted and blurred."""
    for domain, part, digits in [("source", "train", 5), ("target", "t10k", 8)]:
        images, labels = idx.mnist(part)
        for digit in range(digits):
            (folder / domain / str(digit)).mkdir(parents=True)
            for number, pixels in enumerate(images[labels == digit][:EACH]):
                image = Image.fromarray(pixels)
                if domain == "target":
                    image = image.rotate(12).filter(ImageFilter.GaussianBlur(1))
                image.save(folder / domain / str(digit) / f"{number:02}.png")
    return folder / "source", folder / "target"
