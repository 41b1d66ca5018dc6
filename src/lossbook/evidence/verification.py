"""Checking that today's code, on this machine, still gives what was recorded.

Every recorded setting is checked by its fingerprint, and a sample of runs is retrained in full.
Other hardware rounds differently and so ends a full run at another point of the same distribution.
It is therefore compared with the spread across its recorded seeds, not with its own digits.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lossbook.core import cache
from lossbook.evidence import records
from lossbook.evidence.fingerprints import Fingerprints, config_of, part_of
from lossbook.evidence.records import Record
from lossbook.evidence.studies import SAMPLE, STUDIES
from lossbook.runs import Run

# A few seeds can agree by chance, so each measure has a least allowance: in points of accuracy,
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
DEVIATIONS = 3


def verify(everything: bool, device: str) -> list[str]:
    """A line for each mismatch. With `everything`, every run is retrained and not a sample."""
    studies = list(filter(records.available, STUDIES))
    mismatches = stale(studies)
    if mismatches:  # Retraining would only say the same, slowly.
        return mismatches
    for study in studies:
        mismatches += _retrain(study, everything, device)
    return mismatches


def stale(studies: list[str]) -> list[str]:
    """A line for each recorded setting whose fingerprint has changed."""
    today, lines = Fingerprints(), []
    for study in studies:
        for record in records.required(study):
            if changes := today.changes(record):
                lines.append(f"{study} ({_name(record, 'seed', 'task')}): {changes[0]}")
    print(f"Checked the fingerprints of {len(today)} settings.", flush=True)
    return list(dict.fromkeys(lines))


def _retrain(study: str, everything: bool, device: str) -> Iterator[str]:
    """Never through the cache."""
    recorded = records.required(study)
    chosen = [record for record in recorded if everything or _sampled(study, record)]
    if not chosen:
        return
    print(f"{study}: retraining {len(chosen)} of {len(recorded)} runs", flush=True)
    seeds = defaultdict(list)
    for record in recorded:
        seeds[_but_seed(record)].append(record)
    configs = [config_of(record).replace(device=device) for record in chosen]
    _, part = part_of(configs[0])
    for record, run in zip(chosen, part.train_all(configs, cached=False), strict=True):
        for problem in compare(run, seeds[_but_seed(record)]):
            yield f"{study} ({_name(record)}): {problem}"


def compare(run: Run, seeds: list[Record]) -> Iterator[str]:
    """What is out of line in a run, given the records of its settings under every seed."""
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


def _sampled(study: str, record: Record) -> bool:
    wanted = [settings | {"seed": 0} for name, settings in SAMPLE if name == study]
    return any(settings.items() <= record["settings"].items() for settings in wanted)


def _name(record: Record, *but: str) -> str:
    return ", ".join(f"{k}={v}" for k, v in record["settings"].items() if k not in but)


def _but_seed(record: Record) -> str:
    return cache.key(record["settings"] | {"seed": None})
