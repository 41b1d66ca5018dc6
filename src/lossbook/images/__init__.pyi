from .config import Config as Config
from .labelling import fit as fit
from .labelling import label as label
