"""What an adaptation run says about each target image."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lossbook.core.errors import InputError
from lossbook.images.domains import UNKNOWN, Domains
from lossbook.images.pictures import open_image
from lossbook.runs import Run


def table(run: Run, domains: Domains, folder: Path) -> pd.DataFrame:
    """A row for each image, with its path relative to the target `folder`."""
    if run.status == "diverged":
        raise InputError("The run diverged, so there are no predictions. Try another loss.")
    columns = {
        "path": [path.relative_to(folder).as_posix() for path in domains.target],
        "label": np.array([*domains.classes, UNKNOWN])[run["predictions"][-1]],
        "p_unknown": run["unknown_score"],
    }
    return pd.DataFrame(columns)


def extremes(
    predictions: pd.DataFrame, folder: Path, count: int = 6
) -> dict[str, list[tuple[Image.Image, str]]]:
    """Thumbnails of the most and the least unknown images, each with its label."""

    def thumbnail(path: str, label: str, p_unknown: float) -> tuple[Image.Image, str]:
        image = open_image(folder / path)
        image.thumbnail((200, 200))
        return image, f"{label[:14]}\np = {p_unknown:.2f}"

    ends = {"Most unknown": predictions.nlargest, "Least unknown": predictions.nsmallest}
    return {
        title: [thumbnail(*row) for row in pick(count, "p_unknown").itertuples(index=False)]
        for title, pick in ends.items()
    }
