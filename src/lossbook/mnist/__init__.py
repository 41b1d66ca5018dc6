"""Feature learning under each loss, on MNIST or any other data. Start reading at `train.py`."""

from lossbook.mnist import measures, networks, objectives
from lossbook.mnist.config import Config
from lossbook.mnist.objectives import Objective
from lossbook.mnist.recorded import RUNS_AT_ONCE, fingerprint, for_record
from lossbook.mnist.train import TrainedRun, train_all, train_custom

__all__ = [
    "RUNS_AT_ONCE", "Config", "Objective", "TrainedRun", "fingerprint", "for_record", "measures",
    "networks", "objectives", "train_all", "train_custom",
]  # fmt: skip
