"""The open-set game on handwritten digits, with a network trained from scratch."""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use, so that checks import no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
