"""A person in the loop: which images to ask about, and how similar images follow the answers.

An answer shows by how much the method's probabilities were wrong at one image. A Gaussian process
spreads that error to the images near it, and leaves the others as they were.

Shapes: N images, A answers, K known classes. `x` is unit vectors, and `margins` (N, K) are above
0 where a class accepts an image. The numbers were chosen on Office-31 and on the validation
photographs of clothing.
"""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core.errors import InputError
from lossbook.osda.labeller import sample

QUESTIONS = 20
CANDIDATES = 2000  # Choosing questions compares all pairs, so a larger target is sampled.
POWER = 3  # Of a cosine, in the kernel. A higher one keeps an answer closer to its image.
NOISE = 0.3  # How far one image may be an exception among its neighbours.
SCALE = 6  # Turns margins into logits.
LEAST_SHARE = 0.05  # Answers leave each probability at least this share of what it was.
LEAST_DOUBT = 0.15  # The method can be sure and wrong, so every image is worth something.
SAME = 0.05  # Features this near, as a share of the target's spread, are one image, rounded twice.


class Answers(NamedTuple):
    """Images that a person labelled. They are known again by their features, under any name."""

    features: Tensor  # (A, D)
    labels: Tensor  # (A,) K is unknown
    center: Tensor  # (D,) the mean of the target that they first came from,
    radius: Tensor  # () and the distance within which an image is the same.

    @classmethod
    def none(cls, target: Tensor) -> Self:
        center = target.mean(dim=0)
        spread = (target - center).norm(dim=1).median()
        return cls(target[:0], torch.empty(0, dtype=torch.long), center, SAME * spread)

    def given(self, features: Tensor) -> Tensor:
        """Each image's answer, or −1 if it has none: (N,)."""
        if not len(self.labels):
            return torch.full([len(features)], -1)
        exact = "donot_use_mm_for_euclid_dist"  # The quick way puts a row apart from itself.
        distance, nearest = torch.cdist(features, self.features, compute_mode=exact).min(dim=1)
        return torch.where(distance <= self.radius, self.labels[nearest], -1)

    def plus(self, features: Tensor, labels: Tensor) -> Self:
        """With further answers. A later answer about an image replaces an earlier one."""
        later = self._replace(features=features, labels=labels)
        if (later.given(features) != labels).any():
            raise InputError("The corrections give different labels to two copies of one image")
        kept = later.given(self.features) < 0
        features = torch.cat([self.features[kept], features])
        return self._replace(features=features, labels=torch.cat([self.labels[kept], labels]))


def kernel(x: Tensor, others: Tensor) -> Tensor:
    return (x @ others.T) ** POWER


def influence(x: Tensor, answered: Tensor) -> Tensor:
    """The share of each answer's error that reaches each image: (N, A)."""
    among_answers = kernel(answered, answered) + NOISE * torch.eye(len(answered))
    return kernel(x, answered) @ among_answers.inverse()


def probabilities(margins: Tensor) -> Tensor:
    """Of the K classes, and last of unknown: (N, K+1)."""
    return (SCALE * F.pad(margins, (0, 1))).softmax(dim=1)


def follow(x: Tensor, margins: Tensor, answered: Tensor, errors: Tensor) -> Tensor:
    """The margins, corrected. `errors` (A, K+1) are the one-hot answers less `probabilities`."""
    before = probabilities(margins)
    after = before + influence(x, answered) @ errors
    change = (after / before).clamp(min=LEAST_SHARE).log() / SCALE
    return margins + change[:, :-1] - change[:, -1:]


def questions(x: Tensor, margins: Tensor, answered: Tensor) -> Tensor:
    """The rows most worth asking about: doubtful, like many other doubtful ones, and new."""
    rows = sample(x, CANDIDATES)
    x, unknown = x[rows], probabilities(margins[rows])[:, -1]
    doubt = LEAST_DOUBT + unknown * (1 - unknown)
    covariance = kernel(x, x) - influence(x, answered) @ kernel(answered, x)
    chosen: list[int] = []
    for _ in range(min(QUESTIONS, len(x))):
        # An answer about an image removes this much variance, weighted by doubt, from the others.
        variance = covariance.diagonal() + NOISE
        worth = doubt * (doubt @ covariance.square()) / variance
        worth[chosen] = -1
        best = int(worth.argmax())
        covariance = covariance - covariance[best].outer(covariance[best]) / variance[best]
        chosen.append(best)
    return rows[chosen]


def p_unknown(score: Tensor, answers: int) -> Tensor:
    """The unknown score, spread towards 0.5 until it reads roughly as a probability.

    Its log-odds are divided by 4. Until there are answers, a lookalike class can pass as a known
    one with a wide margin, so on the known side the divisor starts at 8.
    """
    log_odds = score.logit()
    known_side = 8 - 4 * min(answers / QUESTIONS, 1)
    return (log_odds / torch.where(log_odds < 0, known_side, 4)).sigmoid()
