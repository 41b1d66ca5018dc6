"""Reading recorded studies. A record is a gzipped file of JSON lines, one for each run."""

import gzip
import json
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from lossbook import mnist, runs, stats
from lossbook.core import files
from lossbook.core.errors import InputError, check_names
from lossbook.evidence import topics
from lossbook.evidence.fingerprints import EXPERIMENTS, Record, Today, is_custom

FORMAT = 2
FIELDS = {"part", "config", "settings", "measures", "arrays"}
ORIGIN = ("commit", "torch", "hardware")


def place(study: str, book: Path) -> Path:
    return book / "data" / "recorded" / f"{study}.jsonl.gz"


def path(study: str) -> Path:
    """The study's record: the book's own, or else the package's."""
    places = [place(study, book) for book in topics.books()]
    return next(filter(Path.is_file, places), places[0])


def available(study: str) -> bool:
    return path(study).is_file()


def read(file: Path) -> list[Record]:
    """The records in a file, and none if there is no file."""
    if not file.exists():
        return []
    try:
        records = [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
        later = any(record["format"] > FORMAT for record in records)
        whole = records and all(record.keys() >= FIELDS for record in records)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, KeyError, TypeError):
        later = whole = False
    if later:
        raise InputError(f"{file} was written by a later lossbook: upgrade to open it")
    if not whole:
        raise InputError(
            f"{file} is cut short or damaged. Restore it, as with `git restore`, "
            "or delete it and run `lossbook record` again."
        )
    return [_upgraded(record) for record in records]


def _upgraded(record: Record) -> Record:
    """A record as today's code would have written it."""
    # Format 1 had only MNIST in the plane, no titles and no fingerprints.
    if record["format"] == 1 and record["part"] == "mnist":
        objective = mnist.Config(**record["config"]).objective()
        record["settings"] |= {"dataset": "mnist", "width": 2}
        record["title"] = objective.title()
        record["shows_centers"] = objective.pulls_to_centers()
    if not is_custom(record):
        newer = _newer_settings(record["part"], record["config"]["loss"], tuple(record["config"]))
        record["settings"] |= {k: v for k, v in newer.items() if k not in record["settings"]}
    return record | {"format": FORMAT}


@cache
def _newer_settings(experiment: str, loss: str, stored: tuple[str, ...]) -> Record:
    """The defaults of settings that did not exist yet, so that old runs pair with new ones."""
    default = EXPERIMENTS[experiment].Config(loss=loss)
    newer = type(default).model_fields.keys() - {*stored, "device"} - default.unused()
    return default.model_dump(mode="json", include=newer, exclude_none=True)


def write(file: Path, records: list[Record]) -> None:
    lines = (json.dumps(record, separators=(",", ":"), allow_nan=False) for record in records)
    files.write(file, gzip.compress("\n".join(lines).encode() + b"\n", mtime=0))


def required(study: str) -> list[Record]:
    """The records of a study. A page asks many times, so they are shared: copy before editing."""
    file = path(study)
    if not file.is_file():
        raise InputError(problem(study))
    return _read_once(file, files.sha256(file))


@cache
def _read_once(file: Path, digest: str) -> list[Record]:
    return read(file)


def problem(study: str) -> str:
    """Why a page cannot rely on a study's record, and what to run. Empty if it can."""
    remedy = f"Run `lossbook record {study}` in the book's folder."
    if not available(study):
        check_names([study], topics.studies(), "study")
        return f"The study {study} is not recorded yet. {remedy}"
    change = _change(study, files.sha256(path(study)), topics.digest())
    return change and f"The record of the study {study} is stale: {change}. {remedy}"


@cache
def _change(study: str, *versions: str) -> str:
    """The first sign that a study has been edited since it was recorded.

    The package's records of built-in code cost nothing here: `lossbook verify` checks those.
    """
    recorded = required(study)
    if path(study) == place(study, files.ROOT) and not any(map(is_custom, recorded)):
        return ""
    try:
        today = Today(topics.configs(study))
        if set(map(today.setting_of, recorded)) != today.wanted.keys():
            return "its study now has other settings, data or measures"
        for record in _examples(recorded, today):
            if changes := today.changes(record):
                return f"its code or data has changed ({changes[0]})"
    except InputError as error:
        return str(error).rstrip(".")
    return ""


def _examples(recorded: list[Record], today: Today) -> list[Record]:
    """A run for each use of custom code or data, and for each setting of a custom loss."""
    examples = {}
    for record in filter(is_custom, recorded):
        stored = record["config"]
        names = ["loss", "custom"]
        if "loss" in stored["custom"]:
            names += today.wanted[today.setting_of(record)].loss_values()
        examples[json.dumps([stored[name] for name in names])] = record
    return list(examples.values())


def as_run(record: Record) -> runs.Run:
    measures = {k: np.nan if v is None else v for k, v in record["measures"].items()}
    arrays = runs.as_arrays(measures | record["arrays"])
    return runs.Run(
        dict(record["settings"]), arrays, record.get("title", ""), record.get("shows_centers", True)
    )


def load(*studies: str, **settings: object) -> list[runs.Run]:
    """The runs of these studies that have these settings."""
    found = []
    for study in studies:
        recorded = required(study)
        if stale := problem(study):
            _say_once(stale)
        found += [as_run(each) for each in recorded if settings.items() <= each["settings"].items()]
    return found


@cache
def _say_once(sentence: str) -> None:
    print(sentence)


def table(*studies: str) -> pd.DataFrame:
    """One row for each run of these studies."""
    return runs.table(load(*studies))


def label(*studies: str) -> str:
    """For a caption: that a result is recorded, in which study, and whether that is stale."""
    parts = []
    for study in studies:
        seeds = len({record["settings"]["seed"] for record in required(study)})
        parts.append(f"{study} ({seeds} seed{'s' * (seeds > 1)})")
    noun = "studies" if len(studies) > 1 else "study"
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    sentences = [f"Recorded in the {noun} {listed}.", *map(problem, studies)]
    return " ".join(filter(None, sentences))


def inventory() -> pd.DataFrame:
    """A row for each study and origin, with the number of runs that came from there."""
    rows = [
        {"study": study, "runs": 1, "failed": record["measures"]["status"] != "ok"}
        | {"core-minutes": record["cpu_seconds"] / 60}
        | {name: record["origin"][name] for name in ORIGIN}
        for study in topics.studies()
        for record in read(path(study))
    ]
    totals = pd.DataFrame(rows).groupby(["study", *ORIGIN], sort=False).sum()
    return totals.round(1).reset_index()


def published(**values: object) -> pd.DataFrame:
    """The rows of `data/published.csv` that have these values, such as `split="omniglot"`."""
    return stats.where(pd.read_csv(files.data_path("published.csv")), **values)
