from . import scores as scores
from . import training as training
from .config import Config as Config
from .gradients import curves as curves
from .runs import train_all as train_all
from .runs import train_custom as train_custom
from .runs import train_on as train_on
