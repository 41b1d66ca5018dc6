"""Training a study and writing its record. Needs none of the notebook packages."""

import datetime
import math
import platform
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lossbook import __version__, mnist, osda
from lossbook.config import Config, MnistConfig, OsdaConfig
from lossbook.core import files, hardware
from lossbook.core.cores import cores
from lossbook.evidence import records
from lossbook.mnist.measures import pairs_early_and_late
from lossbook.runs import Run

PARTS: dict[str, Any] = {"mnist": mnist, "osda": osda}
SAMPLE = 2000  # Test features kept for pictures, from seed 0.


def _git(*words: str) -> str:
    return subprocess.check_output(["git", *words], cwd=files.ROOT, text=True).strip()


def _origin(part: str, device: str) -> dict[str, str]:
    commit = __version__
    if shutil.which("git") and (files.ROOT / ".git").exists():
        commit = _git("describe", "--always") + ("-dirty" if _git("status", "-s", "src") else "")
    return {
        "code": PARTS[part].runs.SOURCE.digest()[:16],
        "commit": commit,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "hardware": hardware.describe(hardware.resolve(device)),
        "date": datetime.date.today().isoformat(),
    }


def _content(run: Run) -> records.Record:
    """What is kept of a run: its measures, and the few arrays that the book draws."""
    measures = {name: value for name, value in run.row().items() if name not in run.settings}
    arrays = {
        name: run[name] for name in run.arrays.keys() & {"checkpoints", "os_curve", "hos_curve"}
    }
    if "test_features" in run.arrays:
        moments = zip(["early", "last"], pairs_early_and_late(run).values(), strict=False)
        for moment, (positive, negative) in moments:
            measures |= {
                f"positive_{moment}": positive.mean(),
                f"negative_{moment}": negative.mean(),
            }
        if run.settings["seed"] == 0:
            drawn = run.arrays.keys() & {"test_features", "test_labels", "centers"}
            arrays |= {name: run[name][:SAMPLE] for name in drawn}
    return {
        "settings": run.settings,
        "measures": {name: _plain(value, 6) for name, value in measures.items()},
        "arrays": {name: _plain(arrays[name].tolist(), 4) for name in sorted(arrays)},
    }


def _plain(value: Any, digits: int) -> Any:
    """A value as short, strict JSON: rounded, with null for NaN."""
    if isinstance(value, list):
        return [_plain(item, digits) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.{digits}g}") if math.isfinite(value) else None
    return value


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def record(study: str, configs: Sequence[MnistConfig] | Sequence[OsdaConfig], device: str) -> None:
    """Train the runs that today's code has not recorded, saving after each batch of them.

    Progress goes to a `.partial` file, so the old record stands until the new one is whole.
    """
    part = "mnist" if isinstance(configs[0], MnistConfig) else "osda"
    origin = _origin(part, device)
    final = records.path(study)
    partial = final.with_name(f"{final.name}.partial")

    def current(file: Path) -> dict[Config, records.Record]:
        found = (old for old in records.read(file) if old["origin"]["code"] == origin["code"])
        return {type(configs[0])(**old["config"]): old for old in found}

    done = current(final)
    if done.keys() >= set(configs):  # It may hold more, from a GPU.
        print(f"{study}: already recorded in {final}")
        return
    done |= current(partial)
    todo = [config for config in configs if config not in done]
    size = cores() * (30 if part == "osda" else 1)
    for start in range(0, len(todo), size):
        print(f"{study}: {len(configs) - len(todo) + start} of {len(configs)} runs", flush=True)
        batch, began = todo[start : start + size], _clocks()
        trained = PARTS[part].train_all(config.replace(device=device) for config in batch)
        seconds, cpu_seconds = ((_clocks() - began) / len(batch)).round(2).tolist()
        for config, run in zip(batch, trained, strict=True):
            done[config] = _content(run) | {
                "format": records.FORMAT,
                "part": part,
                "config": config.model_dump(mode="json", exclude={"device"}),
                "origin": origin,
                "seconds": seconds,
                "cpu_seconds": cpu_seconds,
            }
        records.write(partial, list(done.values()))
    records.write(final, [done[config] for config in configs])
    partial.unlink(missing_ok=True)
    print(f"{study}: {len(configs)} runs in {final}")
