"""`lossbook record` and `lossbook verify`. Neither needs any of the notebook packages."""

import datetime
import platform
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from lossbook import __version__
from lossbook.core import cache, files, hardware
from lossbook.core.config import Config
from lossbook.core.cores import cores
from lossbook.core.errors import InputError, check_names
from lossbook.evidence import records, topics
from lossbook.evidence.fingerprints import (
    EXPERIMENTS,
    Record,
    Today,
    custom,
    described,
    experiment_of,
    identity,
    options,
    plain,
)
from lossbook.runs import Run


def record_all(study: str | None, device: str) -> None:
    """Record one study, or every study, in the book around the working folder."""
    book = topics.books()[0]
    if files.inside(book, files.PACKAGE):
        raise InputError(
            f"{Path.cwd()} is not in a book of your own, so a record has nowhere to go. "
            "Run this in your book's folder, or make one with `lossbook init DIR`."
        )
    for name in [study] if study else topics.studies():
        record(name, topics.configs(name), device)


def record(study: str, configs: Sequence[Config], device: str) -> None:
    """Train the runs that are not recorded or have gone stale, saving after each batch of them.

    Progress goes to a `.partial` file, so the old record stands until the new one is whole.
    """
    wanted, today = _by_identity(study, configs), Today(configs)
    experiment = EXPERIMENTS[experiment_of(configs[0])]
    final = records.place(study, topics.books()[0])
    partial = final.with_name(f"{final.name}.partial")
    before = records.read(records.path(study))
    current = [each for each in before + records.read(partial) if not today.changes(each)]
    done = {identity(today.config_of(each)): each for each in current}
    todo = [config for key, config in wanted.items() if key not in done]

    size = cores() * experiment.RUNS_AT_ONCE
    for start in range(0, len(todo), size):
        files.check_writable(final.parent)
        print(f"{study}: {len(wanted) - len(todo) + start} of {len(wanted)} runs", flush=True)
        batch = todo[start : start + size]
        fingerprints = [today.fingerprint(config) for config in batch]  # A fault shows here first.
        began = _clocks()
        trained = experiment.train_all(config.replace(device=device) for config in batch)
        seconds, cpu_seconds = ((_clocks() - began) / len(batch)).round(2).tolist()
        cost = {"origin": _origin(device), "seconds": seconds, "cpu_seconds": cpu_seconds}
        for config, run, fingerprint in zip(batch, trained, fingerprints, strict=True):
            done[identity(config)] = _content(config, run) | {"fingerprint": fingerprint} | cost
        records.write(partial, list(done.values()))

    whole = [done.pop(key) for key in wanted]
    # Further seeds of the study's settings stay, for as long as they hold.
    whole += [each for each in done.values() if today.setting_of(each) in today.wanted]
    if whole != before:
        records.write(final, whole)
    if partial.exists():
        partial.unlink()
    print(f"{study}: {len(whole)} runs in {records.path(study)}, of which {len(todo)} are new")


def _by_identity(study: str, configs: Sequence[Config]) -> dict[str, Config]:
    if len(set(map(experiment_of, configs))) != 1:
        raise InputError(f"The study {study} must give one or more configs, all of one experiment")
    found: dict[str, Config] = {}
    for config in configs:
        if found.setdefault(identity(config), config) != config and custom(config):
            raise InputError(
                f"Two runs of the study {study} cannot be told apart, as both have "
                f"{custom(config)}. Give each function its own name, with `def`."
            )
    return found


def _content(config: Config, run: Run) -> Record:
    name = experiment_of(config)
    measures, arrays = EXPERIMENTS[name].for_record(run)
    stored = described(config) if custom(config) else _spelled_out(config)
    paths = {key: stored[key] for key, value in config if isinstance(value, Path)}
    return {
        "format": records.FORMAT,
        "part": name,
        "config": stored,
        "settings": run.settings | paths,
        "title": run.name,
        "measures": plain(run.measures() | measures, 6),
        "arrays": plain({name: arrays[name].tolist() for name in sorted(arrays)}, 4),
    }


def _spelled_out(config: Config) -> Record:
    return config.model_dump(mode="json", exclude={"device"}) | options(config)


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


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


# Other hardware rounds differently, and so ends a full run at another point of the same
# distribution. A run is therefore compared with the spread across its recorded seeds.
DEVIATIONS = 3
# A few seeds can agree by chance, so each measure also has a least allowance: in points,
POINTS = {
    "accuracy": 0.4,
    "nearest_center_accuracy": 0.6,
    "one_shot_error": 2,
    "os_star": 2,
    "unk": 3,
    "auroc": 1,
}
# or as a share of its value.
SHARES = {"within": 0.15, "between": 0.15}


def verify(studies: Sequence[str], everything: bool, device: str) -> list[str]:
    """Check every fingerprint, then train a sample of runs again. Returns a line a mismatch.

    With no `studies`, it checks those that the book around us has recorded, or else the package's.
    With `everything`, every run is trained again.
    """
    defined = topics.studies()
    check_names(studies, defined, "study")
    own = [name for name in defined if records.place(name, topics.books()[0]).is_file()]
    names = studies or own or list(filter(records.available, defined))
    todays = {name: Today(topics.configs(name)) for name in names}

    mismatches = []
    for name, today in todays.items():
        for each in records.required(name):
            if changes := today.changes(each):
                mismatches.append(f"{name} ({_name(each, 'seed', 'task')}): {changes[0]}")
        print(f"{name}: checked the fingerprints of {len(today.taken)} settings", flush=True)
    if mismatches:  # Training again would only say the same, slowly.
        return list(dict.fromkeys(mismatches))
    return [line for name in names for line in _retrain(name, todays[name], everything, device)]


def _retrain(study: str, today: Today, everything: bool, device: str) -> Iterator[str]:
    """Never through the cache."""
    recorded = records.required(study)
    sample = [settings | {"seed": 0} for name, settings in topics.sample() if name == study]
    chosen = [
        each
        for each in recorded
        if everything or any(settings.items() <= each["settings"].items() for settings in sample)
    ]
    if not chosen:
        return
    print(f"{study}: retraining {len(chosen)} of {len(recorded)} runs", flush=True)
    seeds = defaultdict(list)
    for each in recorded:
        seeds[_but_seed(each)].append(each)
    configs = [today.config_of(each).replace(device=device) for each in chosen]
    trained = EXPERIMENTS[chosen[0]["part"]].train_all(configs, cached=False)
    for each, run in zip(chosen, trained, strict=True):
        for problem in out_of_line(run, seeds[_but_seed(each)]):
            yield f"{study} ({_name(each)}): {problem}"


def out_of_line(run: Run, seeds: list[Record]) -> Iterator[str]:
    """What is amiss in a run, given the records of its settings under every seed."""
    statuses = sorted({record["measures"]["status"] for record in seeds})
    if run.status not in statuses:
        yield f"status is {run.status}, recorded {' or '.join(statuses)}"
    if run.status != "ok":
        return
    healthy = [record["measures"] for record in seeds if record["measures"]["status"] == "ok"]
    for name in [*POINTS, *SHARES]:
        if values := [measures[name] for measures in healthy if measures.get(name) is not None]:
            allowance = POINTS.get(name, 0) + SHARES.get(name, 0) * np.mean(values)
            # With one seed there is no spread to go by.
            allowance += DEVIATIONS * (np.std(values, ddof=1) if len(values) > 1 else allowance)
            low, high = np.mean(values) - allowance, np.mean(values) + allowance
            if not low <= run[name] <= high:
                yield f"{name} is {run[name]:.4g}, expected {low:.4g} to {high:.4g}"


def _name(record: Record, *but: str) -> str:
    return ", ".join(f"{k}={v}" for k, v in record["settings"].items() if k not in but)


def _but_seed(record: Record) -> str:
    return cache.key(record["settings"] | {"seed": None})
