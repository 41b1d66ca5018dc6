"""Open-set domain adaptation. `train` works on frozen features, and `digits` from pixels."""

from lossbook.osda import office31, scores, train
from lossbook.osda.config import Config
from lossbook.osda.model import Model, train_on
from lossbook.osda.train import RUNS_AT_ONCE, fingerprint, for_record, train_all, train_custom

__all__ = [
    "RUNS_AT_ONCE",
    "Config",
    "Model",
    "fingerprint",
    "for_record",
    "office31",
    "scores",
    "train",
    "train_all",
    "train_custom",
    "train_on",
]
