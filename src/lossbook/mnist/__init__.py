"""The shape of 2-D features on MNIST."""

from lossbook.config import MnistConfig as Config
from lossbook.mnist import measures
from lossbook.mnist.replay import replay_centers
from lossbook.mnist.runs import train_all, train_custom

__all__ = ["Config", "measures", "replay_centers", "train_all", "train_custom"]
