"""Every loss of the book. Each works alone in any PyTorch loop.

Losses with state are modules, which save and load with `state_dict`. The rest are functions.
Shapes: B images, D feature dimensions, K classes.
"""

from lossbook.losses.adversarial import reverse_gradient as reverse_gradient
from lossbook.losses.adversarial import unknown_logit as unknown_logit
from lossbook.losses.boundary import bce as bce
from lossbook.losses.boundary import symmetric_kl as symmetric_kl
from lossbook.losses.center import CenterLoss as CenterLoss
from lossbook.losses.margins import ArcFaceLoss as ArcFaceLoss
from lossbook.losses.margins import CosFaceLoss as CosFaceLoss
from lossbook.losses.margins import MarginLoss as MarginLoss
from lossbook.losses.softmax import SoftmaxLoss as SoftmaxLoss
from lossbook.losses.triplet import squared_distances as squared_distances
from lossbook.losses.triplet import triplet_loss as triplet_loss
