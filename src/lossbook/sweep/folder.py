"""A sweep's folder: what is finished, and which files are the sweep's own to replace."""

import hashlib
import json
from pathlib import Path

import pandas as pd

from lossbook.chapter.outputs import OutDir, intact
from lossbook.core.errors import InputError
from lossbook.core.files import sha256, write
from lossbook.sweep.points import ERROR, RESULTS, Files, Job

FORMAT = 1
MANIFEST, REPORT, FINISHED = "sweep.json", "report.html", "point.json"


class Folder:
    """Its manifest lists the hashes of the summaries it wrote, to tell them from a user's files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[str, list[str]] = {RESULTS: [], REPORT: []}
        if (path / MANIFEST).exists():
            try:
                manifest = json.loads((path / MANIFEST).read_bytes())
                version, self._written = manifest["lossbook_sweep"], manifest["written"]
            except (ValueError, KeyError, TypeError):
                raise self._not_ours(MANIFEST) from None
            if version > FORMAT:
                raise InputError(f"{path} was written by a later lossbook: upgrade to open it")
        for name in self._written:
            self._check_ours(name)
        self._write_manifest()  # At once, as it marks the folder as an output of the book.

    def _write_manifest(self) -> None:
        manifest = {"lossbook_sweep": FORMAT, "written": self._written}
        write(self.path / MANIFEST, json.dumps(manifest, indent=1).encode())

    def _not_ours(self, name: str) -> InputError:
        return InputError(
            f"{self.path / name} was not written by a sweep, or was edited since, and will not be "
            "overwritten. Move it away, or choose another --out."
        )

    def _check_ours(self, name: str) -> None:
        path = self.path / name
        if path.exists() and not (path.is_file() and sha256(path) in self._written[name]):
            raise self._not_ours(name)

    def point(self, job: Job) -> Path:
        return self.path / "points" / job.name

    def finished(self, job: Job) -> bool:
        return all(intact(self.point(job) / name) for name in (FINISHED, RESULTS))

    def has_rows(self, job: Job) -> bool:
        return intact(self.point(job) / RESULTS) and not intact(self.point(job) / ERROR)

    def store(self, job: Job, files: Files, reusable: bool = True) -> None:
        """The mark of a finished point is written last, so a kill leaves no point half done."""
        out = OutDir(self.point(job))
        for name, content in files.items():
            out.write(name, content)
        if reusable and ERROR not in files:
            out.write(FINISHED, json.dumps(job.point, indent=1).encode())

    def rows(self, job: Job) -> pd.DataFrame:
        """A parameter that is text stays text, though it may look like a number."""
        return pd.read_csv(
            self.point(job) / RESULTS,
            dtype={name: str for name, value in job.point.items() if isinstance(value, str)},
            keep_default_na=False,
            na_values=[""],
        )

    def publish(self, name: str, content: bytes) -> None:
        """Replace a summary. The old hash stays listed, in case of a kill between the writes."""
        self._check_ours(name)
        old = [sha256(self.path / name)] if (self.path / name).exists() else []
        self._written[name] = [*old, hashlib.sha256(content).hexdigest()]
        self._write_manifest()
        write(self.path / name, content)
