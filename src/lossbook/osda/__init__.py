"""Open-set domain adaptation on frozen features."""

from lossbook.config import OsdaConfig as Config
from lossbook.osda.runs import train_all, train_custom

__all__ = ["Config", "train_all", "train_custom"]
