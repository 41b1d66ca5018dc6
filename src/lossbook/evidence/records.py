"""Reading recorded studies. A study is a gzipped file of JSON lines, one for each run."""

import gzip
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lossbook import mnist, runs, stats
from lossbook.core import files
from lossbook.core.errors import InputError, check_names
from lossbook.evidence import topics

FORMAT = 2
ORIGIN = ("commit", "torch", "hardware")
Record = dict[str, Any]


def path(study: str) -> Path:
    """The first book's record of the study, or where it will be."""
    places = [book / "data" / "recorded" / f"{study}.jsonl.gz" for book in topics.books()]
    return next(filter(Path.is_file, places), places[0])


def available(study: str) -> bool:
    return path(study).is_file()


def read(file: Path) -> list[Record]:
    """The records in a file, and none if there is no file."""
    lines = gzip.decompress(file.read_bytes()).splitlines() if file.exists() else []
    records = [json.loads(line) for line in lines]
    if any(record["format"] > FORMAT for record in records):
        raise InputError(f"{file} was written by a later lossbook: upgrade to open it")
    return [_from_format_1(record) if record["format"] == 1 else record for record in records]


def _from_format_1(record: Record) -> Record:
    """It had only MNIST in the plane, no titles and no fingerprints."""
    if record["part"] == "mnist":
        objective = mnist.Config(**record["config"]).objective()
        record["settings"] |= {"dataset": "mnist", "width": 2}
        record["title"] = objective.title()
        record["shows_centers"] = objective.pulls_to_centers()
    return record | {"format": 2}


def write(file: Path, records: list[Record]) -> None:
    lines = (json.dumps(record, separators=(",", ":"), allow_nan=False) for record in records)
    files.write(file, gzip.compress("\n".join(lines).encode() + b"\n", mtime=0))


def plain(value: Any, digits: int) -> Any:
    """A value as short, strict JSON: rounded, with null for NaN."""
    if isinstance(value, dict):
        return {name: plain(item, digits) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item, digits) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.{digits}g}") if math.isfinite(value) else None
    return value


def as_run(record: Record) -> runs.Run:
    measures = {k: np.nan if v is None else v for k, v in record["measures"].items()}
    arrays = runs.as_arrays(measures | record["arrays"])
    return runs.Run(
        record["settings"], arrays, record.get("title", ""), record.get("shows_centers", True)
    )


def required(study: str) -> list[Record]:
    if not available(study):
        check_names([study], topics.studies(), "study")
        raise InputError(f"The study {study} is not recorded. Run `lossbook record {study}`.")
    return read(path(study))


def load(*studies: str, **settings: object) -> list[runs.Run]:
    """The runs of these studies that have these settings."""
    found = (record for study in studies for record in required(study))
    return [as_run(record) for record in found if settings.items() <= record["settings"].items()]


def table(*studies: str) -> pd.DataFrame:
    """One row for each run of these studies."""
    return runs.table(load(*studies))


def label(*studies: str) -> str:
    """A sentence for captions, which says that a result is recorded and in which study."""
    parts = []
    for study in studies:
        seeds = len({record["settings"]["seed"] for record in required(study)})
        parts.append(f"the study {study}, with {seeds} seed{'s' * (seeds > 1)}")
    return f"Recorded: {'; '.join(parts)}."


def inventory() -> pd.DataFrame:
    """A row for each study and origin, with the number of runs that came from there."""
    rows = [
        {"study": study, "runs": 1, "failed": record["measures"]["status"] != "ok"}
        | {"core-minutes": record["cpu_seconds"] / 60}
        | {name: record["origin"][name] for name in ORIGIN}
        for study in filter(available, topics.studies())
        for record in required(study)
    ]
    totals = pd.DataFrame(rows).groupby(["study", *ORIGIN], sort=False).sum()
    return totals.round(1).reset_index()


def published(**values: object) -> pd.DataFrame:
    """The rows of `data/published.csv` that have these values, such as `split="omniglot"`."""
    return stats.where(pd.read_csv(files.data_path("published.csv")), **values)
