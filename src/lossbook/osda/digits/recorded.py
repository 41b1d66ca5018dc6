"""What a record keeps of a run, and how it knows that the code still behaves as it did."""

from typing import Any

from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick, run_jobs
from lossbook.osda.digits import data
from lossbook.osda.digits.config import Config
from lossbook.osda.digits.runs import experiment
from lossbook.osda.recorded import fingerprint_of
from lossbook.runs import Fingerprint, Run

RUNS_AT_ONCE = 2  # For each core, between two saves of a recording.
IMAGES, STEPS = 1000, 8


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of a few steps, on the first images of one task, on the CPU."""
    miniature = config.replace(task="U-M", steps=STEPS, seed=0, device="cpu")
    problem, labels = data.problem(miniature.task, miniature.known)
    few = data.Problem(*(part[:IMAGES] for part in problem))

    def work(config: Config, tick: Tick) -> Arrays:
        return experiment(config, few, labels[:IMAGES], tick)

    [arrays] = run_jobs(work, [miniature], STEPS, threads=1)
    smooth, counted = fingerprint_of(Run({}, arrays))
    # Single features move with any edit to training, where means over all of them hardly do.
    for number, feature in enumerate(arrays["target_features"].T[:2], start=1):
        smooth[f"feature_{number}_spread"] = float(feature.std())
    return Fingerprint(smooth, counted)


def kept(run: Run) -> tuple[dict[str, Any], Arrays]:
    """No further measures, and the recall of each class."""
    return {}, {"recalls": run["recalls"]}
