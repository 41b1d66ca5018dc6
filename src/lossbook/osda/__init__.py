"""Open-set domain adaptation on frozen features."""

from lossbook.config import OsdaConfig as Config
from lossbook.osda import scores, training
from lossbook.osda.curves import curves
from lossbook.osda.runs import train_all, train_custom, train_on

__all__ = ["Config", "curves", "scores", "training", "train_all", "train_custom", "train_on"]
