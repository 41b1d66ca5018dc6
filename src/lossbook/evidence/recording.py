"""Training a study and writing its record. Needs none of the notebook packages."""

import datetime
import platform
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from lossbook import __version__
from lossbook.core import files, hardware
from lossbook.core.config import Config
from lossbook.core.cores import cores
from lossbook.evidence import records
from lossbook.evidence.fingerprints import Fingerprints, config_of, identity, part_of, setting
from lossbook.evidence.records import Record, plain
from lossbook.runs import Run


def _git(*words: str) -> str:
    return subprocess.check_output(["git", *words], cwd=files.ROOT, text=True).strip()


def _origin(device: str) -> dict[str, str]:
    commit = __version__
    if shutil.which("git") and (files.ROOT / ".git").exists():
        commit = _git("describe", "--always") + ("-dirty" if _git("status", "-s", "src") else "")
    return {
        "commit": commit,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "hardware": hardware.describe(hardware.resolve(device)),
        "date": datetime.date.today().isoformat(),
    }


def _content(config: Config, run: Run) -> Record:
    name, part = part_of(config)
    measures, arrays = part.kept(run)
    return {
        "format": records.FORMAT,
        "part": name,
        "config": config.model_dump(mode="json", exclude={"device"}),
        "settings": run.settings,
        "title": run.name,
        "measures": plain(run.measures() | measures, 6),
        "arrays": plain({name: arrays[name].tolist() for name in sorted(arrays)}, 4),
    }


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def _current(file: Path, today: Fingerprints) -> dict[str, Record]:
    """The records in a file that today's code would make again, by identity."""
    found = [record for record in records.read(file) if not today.changes(record)]
    return {identity(config_of(record)): record for record in found}


def record(study: str, configs: Sequence[Config], device: str) -> None:
    """Train the runs that are not recorded or have gone stale, saving after each batch of them.

    Progress goes to a `.partial` file, so the old record stands until the new one is whole.
    """
    final = records.path(study)
    partial = final.with_name(f"{final.name}.partial")
    today, (_, part) = Fingerprints(), part_of(configs[0])
    wanted = {identity(config): config for config in configs}
    done = _current(final, today) | _current(partial, today)
    todo = [config for key, config in wanted.items() if key not in done]

    size = cores() * part.RUNS_AT_ONCE
    for start in range(0, len(todo), size):
        print(f"{study}: {len(wanted) - len(todo) + start} of {len(wanted)} runs", flush=True)
        batch, began = todo[start : start + size], _clocks()
        trained = part.train_all(config.replace(device=device) for config in batch)
        seconds, cpu_seconds = ((_clocks() - began) / len(batch)).round(2).tolist()
        cost = {"origin": _origin(device), "seconds": seconds, "cpu_seconds": cpu_seconds}
        for config, run in zip(batch, trained, strict=True):
            fingerprint = {"fingerprint": today.of(config)}
            done[identity(config)] = _content(config, run) | fingerprint | cost
        records.write(partial, list(done.values()))

    whole = [done.pop(key) for key in wanted]
    settings = set(map(setting, configs))  # Further seeds of these stay, for as long as they hold.
    whole += [record for record in done.values() if setting(config_of(record)) in settings]
    if whole != records.read(final):
        records.write(final, whole)
    partial.unlink(missing_ok=True)
    print(f"{study}: {len(whole)} runs in {final}, of which {len(todo)} are new")
