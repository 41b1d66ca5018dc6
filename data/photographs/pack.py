"""Make the thumbnails of the demonstration in `your_images`: python pack.py CLOTHING_FOLDER

The source is the first 20 validation photographs of every second class, in alphabetical order.
The target is every test photograph.
"""

import io
import sys
import zipfile
from pathlib import Path

from PIL import Image

SIDE, EACH = 112, 20

folder = Path(sys.argv[1])
known = sorted((folder / "validation").iterdir())[::2]
source = [path for name in known for path in sorted(name.glob("*.jpg"))[:EACH]]
target = sorted(folder.glob("test/*/*.jpg"))

with zipfile.ZipFile(Path(__file__).with_name("clothing_thumbnails.zip"), "w") as archive:
    for path in source + target:
        image, content = Image.open(path).convert("RGB"), io.BytesIO()
        image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
        image.save(content, "JPEG", quality=70, optimize=True)
        archive.writestr(zipfile.ZipInfo(path.relative_to(folder).as_posix()), content.getvalue())
