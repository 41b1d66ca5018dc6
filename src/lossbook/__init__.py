"""The losses, experiments and figures of the book."""

from typing import TYPE_CHECKING

import lazy_loader

__version__ = "0.2.0"

if TYPE_CHECKING:
    from lossbook import losses as losses
else:  # `lossbook.losses` loads on first use, so that a module can name it without torch.
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["losses"])
