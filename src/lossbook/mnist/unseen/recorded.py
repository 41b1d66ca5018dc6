"""What a record keeps of a run, and how it knows that the code still behaves as it did."""

from typing import Any, get_args

import numpy as np

from lossbook.core.cache import Arrays
from lossbook.core.parallel import Tick, run_jobs
from lossbook.mnist.recorded import SLOWER, far_loss, moved
from lossbook.mnist.unseen import batches, data, experiment, measures
from lossbook.mnist.unseen.config import Config, Distance
from lossbook.runs import Fingerprint, Run

RUNS_AT_ONCE = 1  # For each core, between two saves of a recording.
STEPS, EVERY = 4, 10  # Of the miniature.


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of four steps on a tenth of the characters, in float32 on the CPU."""
    omniglot = data.load(EVERY)
    miniature = config.replace(steps=STEPS, lr=config.rate() / SLOWER, seed=0, device="cpu")

    def work(miniature: Config, tick: Tick) -> Fingerprint:
        network, objective, curve = experiment.train(miniature, omniglot.train, tick, bf16=False)
        found = Run({}, experiment.score(miniature, omniglot, network, objective)).measures()
        classes = batches.turned(omniglot.train)
        first_network, first_objective, generator = experiment.untrained(miniature, len(classes))
        first_images, _ = next(batches.stream(classes, generator))
        smooth = {
            "steps": config.steps,
            "rate": config.rate(),
            "pixels": float(first_images[:8, :, ::4, ::4].mean()),  # So few that any change shows.
            "loss": float(np.mean(curve)),
            "pair_auroc": found["pair_auroc"],
            "within_between": found["within_between"],
            # Not the last layer: under BatchNorm its bias has no gradient, and moves by rounding.
            "body_moved": moved(first_network.body, network.body),
            "head_moved": moved(first_objective.state(), objective.state()),
            "far_loss": far_loss(objective, len(classes), config.width),
        }
        return Fingerprint(smooth, {"tuning_error": found["tuning_error"]})

    [found] = run_jobs(work, [miniature], STEPS, threads=1)
    return found


def kept(run: Run) -> tuple[dict[str, Any], Arrays]:
    """The tuning alphabets' error by each distance, so that one trial tries both. No arrays."""
    if run.status == "diverged":
        return {}, {}
    tasks = data.tuning_tasks(data.alphabets("tuning"))
    errors = {}
    for distance in get_args(Distance):
        tables = measures.distances(run["tuning_features"], tasks, distance)
        errors[f"tuning_error_{distance}"] = measures.one_shot_error(tables)
    return errors, {}
