"""Softmax, center and triplet loss on MNIST: the recorded studies, and the claims that they test."""

from itertools import product

import pandas as pd
import torch

from lossbook import losses, mnist, stats
from lossbook.evidence import Claim, compare, compare_seeds, grid, records
from lossbook.stats import by_seed, where

# The studies

CENTER = grid(loss=["center"], lam=[0, 0.001, 0.01, 0.1, 1])
TRIPLET = grid(loss=["triplet"], normalize=[True, False])
AUTHORS = {"network": "lenets++", "schedule": "authors"}


def on_mnist(variants, seeds=(0, 1, 2), **shared):
    """A config for each variant and seed."""
    runs = product(variants, seeds)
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
    "lenets_authors": lambda: on_mnist(CENTER, seeds=[0], **AUTHORS),
    # The two ends of Wen's figure get further seeds, so that a verdict has an interval.
    "lenets_authors_seeds": lambda: on_mnist(
        grid(lam=[0.001, 1]), seeds=[1, 2], loss="center", **AUTHORS
    ),
}
SAMPLE = [
    ("small", {"loss": "center", "lam": 0.1}),
    ("small", {"loss": "triplet", "normalize": True}),
]

# Each way in which center loss was trained over the whole range of λ, and its studies.
TRAININGS = {
    "LeNets++, authors' schedule": ("lenets_authors", "lenets_authors_seeds"),
    "LeNets++, 2 epochs": ("lenets",),
    "Small network, 3 epochs": ("small",),
    "Small network, 12 epochs": ("center_long",),
}

# The claims

LENETS = {"setting": "LeNets++ on MNIST", "studies": ("lenets",)}
SMALL = {"setting": "Small network on MNIST", "studies": ("small",)}


def softmax_claims(source=LENETS):
    runs = where(records.table(*source["studies"]), lam=0)  # λ = 0 is softmax loss alone.
    accuracy = by_seed(runs, "accuracy")
    # The paper gives no number, so the threshold is ours. It was set before the study.
    yield Claim(
        "Softmax loss separates the classes",
        "Test accuracy is {first}%, against our threshold of {second}%",
        compare_seeds(accuracy, 95),
        sign=+1,
        accuracy=True,
        **source,
    )
    yield Claim(
        "Softmax loss leaves each class widely spread",
        "The classifier gets {first}% right, and the nearest class mean only {second}%",
        compare_seeds(accuracy, by_seed(runs, "nearest_center_accuracy")),
        sign=+1,
        accuracy=True,
        **source,
    )


def center_loss_claims(source=LENETS):
    # The paper gives no numbers, so both thresholds are ours, set before the studies.
    clean = where(records.table(*source["studies"]), lam=0.1)
    yield Claim(
        "Centres updated from mini-batches track the true class means",
        "Their relative error is {first}, against our threshold of {second}",
        compare_seeds(by_seed(clean, "center_error"), 0.1),
        sign=-1,
        **source,
    )
    noisy = where(records.table("center_alpha"), label_noise=0.05)
    yield Claim(
        "A lower rate α keeps a few wrong labels from disturbing the centres",
        "With 5% of labels wrong, the centres' relative error is {first} at α = 0.5, "
        "and {second} at α = 1",
        compare(where(noisy, alpha=0.5), where(noisy, alpha=1), "center_error"),
        sign=-1,
        caveat="It lowers the error on clean labels too.",
        setting="Small network on MNIST",
        studies=("center_alpha",),
    )
    alone = records.table("center_only").set_index("seed")
    yield Claim(
        "Center loss alone collapses the features to a point",
        "Their total variance ends at {first}, against our threshold of {second}",
        compare_seeds(alone.within + alone.between, 0.001),
        sign=-1,
        setting="Small network on MNIST",
        studies=("center_only",),
    )


def extremes(*studies):
    """The runs at the largest λ of Wen's figure, and those at the smallest."""
    runs = records.table(*studies)
    return where(runs, lam=1), where(runs, lam=0.001)


def relative_spread_claim(text, setting, studies):
    return Claim(
        text,
        "Within / between spread is {first} at λ = 1, and {second} at λ = 0.001",
        compare(*extremes(*studies), "within_between"),
        sign=-1,
        setting=setting,
        studies=studies,
    )


def lambda_claims(source=LENETS):
    high, low = extremes(*source["studies"])
    shrinkage = (by_seed(low, "between") / by_seed(high, "between")).mean()
    yield Claim(
        "Classes get tighter as the weight λ of center loss grows",
        "The within-class spread is {first} at λ = 1, and {second} at λ = 0.001",
        compare(high, low, "within"),
        sign=-1,
        caveat=f"The between-class spread falls too, by a factor of {shrinkage:.0f}.",
        **source,
    )
    yield relative_spread_claim(
        "Classes get tighter as λ grows, even relative to the distance between them",
        **source,
    )
    yield relative_spread_claim(
        "Classes get relatively tighter as λ grows, with four times as much training",
        "Small network on MNIST",
        ("center_long",),
    )
    yield relative_spread_claim(
        "Classes get relatively tighter as λ grows, on the authors' own schedule",
        "LeNets++ on MNIST",
        ("lenets_authors", "lenets_authors_seeds"),
    )


def triplet_claims(source=LENETS):
    triplet = where(records.table(*source["studies"]), loss="triplet")
    for place, normalize in [("on the unit circle", True), ("in the plane", False)]:
        runs = where(triplet, normalize=normalize)
        trained = by_seed(runs, "positive_last") / by_seed(runs, "negative_last")
        untrained = by_seed(runs, "positive_start") / by_seed(runs, "negative_start")
        yield Claim(
            f"Triplet loss shrinks distances within classes relative to those between, {place}",
            "Their ratio is {first} after training, and {second} before",
            compare_seeds(trained, untrained),
            sign=-1,
            caveat="We chose this ratio after seeing the first results.",
            **source,
        )


CLAIMS = {
    "softmax": softmax_claims,
    "center_loss": center_loss_claims,
    "center_lambda": lambda_claims,
    "triplet": triplet_claims,
}


def small_network_claims():
    """The claims that are judged on LeNets++, judged again on the small network."""
    for claims in CLAIMS.values():
        yield from (claim for claim in claims(SMALL) if claim.studies == SMALL["studies"])


# Tables and figures of single chapters


def by_training():
    """Every recorded run of center loss over λ, with a column that names its training."""
    tables = [
        where(records.table(*studies), loss="center").assign(training=training)
        for training, studies in TRAININGS.items()
    ]
    runs = pd.concat(tables, ignore_index=True)
    return runs[["training", *runs.columns.drop("training")]]


def scale_and_shape():
    """From λ = 0.001 to λ = 1: the factor by which each spread falls, and the accuracy gained."""
    factors = {
        "Within-class spread falls by": "within",
        "Factor from scale": "between",
        "Factor from shape": "within_between",
    }
    rows = {}
    for training, studies in TRAININGS.items():
        high, low = extremes(*studies)
        rows[training] = {
            name: stats.interval(by_seed(low, measure) / by_seed(high, measure))
            for name, measure in factors.items()
        }
        rows[training]["Accuracy gained (points)"] = stats.paired(high, low, "accuracy")
    return pd.DataFrame(rows).T.rename_axis("training")


def center_path(run, alpha, label_noise, steps=200):
    """The centre update alone, on the frozen features of a finished run.

    Returns the first class's centre after each batch, (steps, width), starting at its true mean.
    """
    generator = torch.Generator().manual_seed(0)
    classes, width = run["class_means"].shape
    features = torch.from_numpy(run["train_features"])
    labels = torch.from_numpy(run["train_labels"])
    loss = losses.CenterLoss(classes, width, alpha)
    loss.centers.copy_(torch.from_numpy(run["class_means"]))
    path = []
    for _ in range(steps):
        rows = torch.randint(
            len(labels), [run.settings["batch_size"]], generator=generator
        )
        y = labels[rows]
        # An image with no class has a negative label, which stays.
        wrong = (torch.rand(len(y), generator=generator) < label_noise) & (y >= 0)
        others = (y + torch.randint(1, classes, y.shape, generator=generator)) % classes
        loss.update(features[rows], torch.where(wrong, others, y))
        path.append(loss.centers[0].clone())
    return torch.stack(path).numpy()
