"""The studies of softmax, center and triplet loss on MNIST."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from lossbook import mnist
from lossbook.evidence.grids import Settings, grid

CENTER = grid(loss=["center"], lam=[0, 0.001, 0.01, 0.1, 1])
TRIPLET = grid(loss=["triplet"], normalize=[True, False])
AUTHORS: Settings = {"network": "lenets++", "schedule": "authors"}


def on_mnist(variants: Iterable[Settings], seeds: int = 3, **shared: Any) -> list[mnist.Config]:
    runs = product(variants, range(seeds))
    return [mnist.Config(**shared, **variant, seed=seed) for variant, seed in runs]


STUDIES = {
    "small": lambda: on_mnist(CENTER + TRIPLET),
    "center_only": lambda: on_mnist([{"loss": "center_only"}]),
    "center_alpha": lambda: on_mnist(
        grid(alpha=[0.05, 0.5, 1], label_noise=[0, 0.05, 0.2]), loss="center"
    ),
    "triplet_mining": lambda: on_mnist(
        grid(margin=[0.05, 0.2, 0.8]) + grid(mining=["all", "hardest"]), loss="triplet"
    ),
    "center_long": lambda: on_mnist(CENTER, epochs=12),
    "lenets": lambda: on_mnist(CENTER + TRIPLET, network="lenets++", epochs=2),
    "lenets_authors": lambda: on_mnist(CENTER, seeds=1, **AUTHORS),
    # The two ends of Wen's figure get further seeds, so that a verdict has an interval.
    "lenets_authors_seeds": lambda: [
        mnist.Config(**AUTHORS, loss="center", lam=lam, seed=seed)
        for lam, seed in product([0.001, 1], [1, 2])
    ],
}
SAMPLE = [
    ("small", {"loss": "center", "lam": 0.1}),
    ("small", {"loss": "triplet", "normalize": True}),
]
