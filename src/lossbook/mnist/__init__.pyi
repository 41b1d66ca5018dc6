from . import measures as measures
from .config import Config as Config
from .replay import replay_centers as replay_centers
from .runs import train_all as train_all
from .runs import train_custom as train_custom
