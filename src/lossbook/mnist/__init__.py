"""The shape of 2-D features on MNIST."""

from lossbook.config import MnistConfig as Config
from lossbook.mnist.runs import train_all, train_custom

__all__ = ["Config", "train_all", "train_custom"]
