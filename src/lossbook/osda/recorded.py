"""What a record keeps of a run, and how it knows that the code still behaves as it did."""

from typing import Any

from lossbook.core.cache import Arrays
from lossbook.osda.config import Config
from lossbook.osda.runs import train_all
from lossbook.osda.scores import MEASURES
from lossbook.runs import Fingerprint, Run

RUNS_AT_ONCE = 30  # For each core, between two saves of a recording.
CURVES = ("checkpoints", "os_curve", "hos_curve")


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of eight steps, on one task, on the CPU."""
    [run] = train_all([config.replace(task="A-W", steps=8, seed=0, device="cpu")], cached=False)
    return fingerprint_of(run)


def fingerprint_of(run: Run) -> Fingerprint:
    score = run["unknown_score"].astype(float)
    smooth = {"unknown_score": score.mean(), "unknown_score_spread": score.std()}
    return Fingerprint(smooth, {name: float(run[name]) for name in MEASURES})


def kept(run: Run) -> tuple[dict[str, Any], Arrays]:
    """No further measures, and the scores during training."""
    return {}, {name: run[name] for name in CURVES if name in run.arrays}
