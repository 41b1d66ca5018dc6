"""Checking that today's code, on this machine, still gives what was recorded.

Other hardware rounds differently and so ends at another point of the same distribution. A run is
therefore compared with the spread across its recorded seeds, not with its own digits.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lossbook.core import cache
from lossbook.evidence import records
from lossbook.evidence.recording import PARTS
from lossbook.evidence.records import Record
from lossbook.evidence.studies import STUDIES
from lossbook.runs import Run

# One run for each loss, at the settings that the verdicts rest on.
SAMPLE: list[tuple[str, dict[str, object]]] = [
    ("small", {"loss": "center", "lam": 0.1}),
    ("small", {"loss": "triplet", "normalize": True}),
    ("osda_vgg16_caltech", {"loss": "source_only", "task": "A-W"}),
    ("osda_vgg16_caltech", {"loss": "bce", "lambda1": 1, "task": "A-W"}),
    ("osda_vgg16_caltech", {"loss": "symmetric_kl", "lambda1": 1, "task": "A-W"}),
]
# A few seeds can agree by chance, so each measure has a least allowance: in points of accuracy,
POINTS = {"accuracy": 0.4, "nearest_center_accuracy": 0.6, "os_star": 2, "unk": 3, "auroc": 1}
# or as a share of its value.
SHARES = {"within": 0.15, "between": 0.15}
DEVIATIONS = 3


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


def verify(everything: bool, device: str) -> list[str]:
    """Retrain, never through the cache, and return a line for each mismatch."""
    mismatches = []
    for study in filter(records.available, STUDIES) if everything else dict(SAMPLE):
        recorded, seeds = records.required(study), defaultdict(list)
        for record in recorded:
            seeds[_but_seed(record)].append(record)
        wanted = [settings | {"seed": 0} for name, settings in SAMPLE if name == study]
        chosen = [
            record
            for record in recorded
            if everything or any(w.items() <= record["settings"].items() for w in wanted)
        ]
        print(f"{study}: retraining {len(chosen)} of {len(recorded)} runs", flush=True)
        part = PARTS[chosen[0]["part"]]
        configs = [part.Config(**record["config"], device=device) for record in chosen]
        for record, run in zip(chosen, part.train_all(configs, cached=False), strict=True):
            name = ", ".join(f"{key}={value}" for key, value in run.settings.items())
            mismatches += [f"{study} ({name}): {p}" for p in compare(run, seeds[_but_seed(record)])]
    return mismatches


def _but_seed(record: Record) -> str:
    return cache.key(record["config"] | {"seed": None})
