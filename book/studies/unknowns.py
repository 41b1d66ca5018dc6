"""Do compact features help a classifier to say "unknown"? And does Objectosphere?

The parts are in the order in which one writes them: data, loss, measure, studies, claims, figures.
"""

from functools import cache

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch.utils.data import TensorDataset

from lossbook import mnist, plots, stats
from lossbook.core.files import checked_data
from lossbook.evidence import Claim, compare, grid, records
from lossbook.labels import LABELS, label
from lossbook.mnist import unseen
from lossbook.mnist.measures import auroc

# The data

NO_CLASS = -100
KNOWN, IMAGES, BACKGROUND = 6, 18_000, 3000  # Digits, training images and drawings.


def known_digits(seed):
    return np.sort(np.random.RandomState(seed).permutation(10)[:KNOWN])


def split(train, test, known):
    """Train on the known digits alone. Test on all ten, of which the others have no class."""
    (images, labels), (test_images, test_labels) = train, test
    rows = np.flatnonzero(np.isin(labels, known))[:IMAGES]
    is_known = torch.from_numpy(np.isin(test_labels, known))
    return (
        TensorDataset(images[rows], labels[rows]),
        TensorDataset(test_images, torch.where(is_known, test_labels, NO_CLASS)),
    )


def digits(seed):
    data = mnist.data.load("mnist")
    return split(data.train, data.test, known_digits(seed))


def development(seed):
    """For tuning: other sets of known digits, and training images in place of the test set."""
    images, labels = mnist.data.load("mnist").train
    first, last = (images[:50_000], labels[:50_000]), (images[50_000:], labels[50_000:])
    return split(first, last, known_digits(100 + seed))


def letters():
    """notMNIST's printed letters, A to J: (2000, 1, 28, 28)."""
    with np.load(checked_data("notmnist/notmnist.npz")) as stored:
        return stored["images"][:, None]


def framed(ink):
    """As a digit of MNIST is: shrunk to fit 20 pixels, in a frame of 28.

    Pillow works in whole numbers here, so every machine gets the same bytes, as a record needs.
    """
    image = Image.fromarray(255 * ink)
    fitted = ImageOps.pad(image.crop(image.getbbox()), (20, 20), Image.Resampling.BOX)
    return np.asarray(ImageOps.expand(fitted, 4))


@cache
def drawings():
    """Omniglot's drawings and their mirror images: (3000, 1, 28, 28).

    Latin and Greek are left out, as they share letters with notMNIST.
    """
    others = ~np.isin(unseen.alphabets("train"), ["Latin", "Greek"])
    inks = np.concatenate(unseen.drawings("train")[others])
    images = torch.from_numpy(np.stack([framed(ink) for ink in inks]))[:, None]
    return torch.cat([images, images.flip(-1)])[:BACKGROUND]


def with_background(train, test):
    """Drawings take the place of some digits, so that every loss trains for as many steps."""
    images, labels = train[: IMAGES - BACKGROUND]
    no_class = torch.full([BACKGROUND], NO_CLASS)
    mixed = torch.cat([images, drawings()]), torch.cat([labels, no_class])
    return TensorDataset(*mixed), test


def digits_and_drawings(seed):
    return with_background(*digits(seed))


def development_and_drawings(seed):
    return with_background(*development(seed))


# The loss


class Objectosphere(mnist.Objective):
    xi: float = 50.0  # ξ, the least length of a known image's feature
    lam: float = 1e-4  # λ, the weight of the term on lengths

    def build(self, classes, width):
        self.classifier = torch.nn.Linear(width, classes, bias=False)

    def start_from(self, weights):
        self.classifier.weight.data.copy_(weights)

    def scores(self, features):
        return self.classifier(features)

    def forward(self, features, labels):
        scores, length = self.scores(features), features.norm(dim=1)
        cross_entropy = F.cross_entropy(scores, labels, reduction="none")
        known = cross_entropy + self.lam * (self.xi - length).relu().square()
        background = -scores.log_softmax(dim=1).mean(dim=1) + self.lam * length.square()
        return torch.where(labels == NO_CLASS, background, known).mean()


class Entropic(Objectosphere):
    """A control: the background images, with no term on lengths."""

    lam: float = 0.0


# The measure


@torch.no_grad()
def unknown_scores(run, features):
    """Two scores for each image, which should be high if it is unknown."""
    x, means = torch.from_numpy(features), torch.from_numpy(run["class_means"])
    found = {"distance": torch.cdist(x.double(), means.double()).amin(dim=1).numpy()}
    if (scores := run.objective.scores(x)) is not None:
        found["probability"] = -scores.double().log_softmax(dim=1).amax(dim=1).numpy()
    return found


def groups(run):
    """The features of the known test digits, of the others, and of the letters."""
    x, has_class = run["test_features"], run["test_labels"] != NO_CLASS
    return {"known": x[has_class], "near": x[~has_class], "far": run.embed(letters())}


def rejection(run):
    """For each kind of unknown: its AUROC by each score, and its relative length."""
    features = groups(run)
    length = {name: np.linalg.norm(x, axis=1).mean() for name, x in features.items()}
    of_known, found = unknown_scores(run, features["known"]), {}
    for kind in ("near", "far"):
        for score, of_unknown in unknown_scores(run, features[kind]).items():
            found[f"{kind}_{score}"] = auroc(of_known[score], of_unknown)
        found[f"{kind}_length"] = length[kind] / length["known"]
    return found


# The studies

WIDTHS, SEEDS, TUNING_SEEDS = [2, 32], range(10), range(2)
CUSTOM = {"objectosphere": Objectosphere, "entropic": Entropic}
TRIALS = {
    "softmax": grid(lr=[0.005, 0.01, 0.02, 0.04]),
    "center": grid(lam=[0.001, 0.01, 0.1, 1.0]),
    "triplet": grid(margin=[0.1, 0.2, 0.5, 1.0]),
    "cosface": grid(margin=[0.05, 0.1, 0.2, 0.35]),
    "objectosphere": [
        {"xi": 50.0, "lam": 1e-4},  # The authors' own.
        {"xi": 20.0, "lam": 1e-3},
        {"xi": 10.0, "lam": 1e-2},
        {"xi": 5.0, "lam": 1e-1},
    ],
}


def tuning():
    return [
        mnist.Config(
            loss=CUSTOM.get(loss, loss),
            dataset=development_and_drawings if loss in CUSTOM else development,
            epochs=1,
            **run | trial,
        )
        for run in grid(seed=TUNING_SEEDS, width=WIDTHS)
        for loss, trials in TRIALS.items()
        for trial in trials
    ]


def best_trials():
    """For each loss and width, the trial and the score with the highest mean AUROC in tuning."""
    runs, best = records.table("unknowns_tuning"), {}
    for loss, trials in TRIALS.items():
        # With no classifier, `auroc` is by distance too, and the first of equals wins.
        scores = {"distance": "nearest_center_auroc", "probability": "auroc"}
        for width in WIDTHS:
            tried = []
            for trial in trials:
                rows = stats.where(runs, loss=loss, width=width, **trial)
                if (rows.status == "ok").all():
                    tried += [
                        (rows[scores[score]].mean(), trial, score) for score in scores
                    ]
            best[loss, width] = max(tried, key=lambda each: each[0])[1:]
    return best


# What `best_trials` gives. The control is not tuned, and is scored as Objectosphere is.
TUNED = {
    ("softmax", 2): ({"lr": 0.02}, "probability"),
    ("center", 2): ({"lam": 0.01}, "probability"),
    ("triplet", 2): ({"margin": 1.0}, "distance"),
    ("cosface", 2): ({"margin": 0.35}, "distance"),
    ("objectosphere", 2): ({"xi": 5.0, "lam": 0.1}, "probability"),
    ("entropic", 2): ({}, "probability"),
    ("softmax", 32): ({"lr": 0.02}, "probability"),
    ("center", 32): ({"lam": 1.0}, "distance"),
    ("triplet", 32): ({"margin": 0.1}, "distance"),
    ("cosface", 32): ({"margin": 0.05}, "distance"),
    ("objectosphere", 32): ({"xi": 5.0, "lam": 0.1}, "probability"),
    ("entropic", 32): ({}, "probability"),
}


def study():
    return [
        mnist.Config(
            loss=CUSTOM.get(loss, loss),
            dataset=digits_and_drawings if loss in CUSTOM else digits,
            width=width,
            epochs=1,
            seed=seed,
            measures=[rejection],
            **settings,
        )
        for seed in SEEDS
        for (loss, width), (settings, _) in TUNED.items()
    ]


STUDIES = {"unknowns_tuning": tuning, "unknowns": study}


# The claims


def scored():
    """The study's runs, with the AUROC by the score that tuning chose."""
    runs, parts = records.table("unknowns"), []
    for (loss, width), (_, score) in TUNED.items():
        rows = stats.where(runs, loss=loss, width=width)
        near, far = rows[f"near_{score}"], rows[f"far_{score}"]
        parts.append(rows.assign(near_auroc=near, far_auroc=far))
    return pd.concat(parts)


def against_softmax(runs, loss, width, measure):
    sides = [stats.where(runs, loss=name, width=width) for name in (loss, "softmax")]
    return compare(*sides, measure)


def claims():
    runs, unknowns = scored(), {"near": "unknown digits", "far": "letters"}
    names = {"center": "Center loss", "triplet": "Triplet loss", "cosface": "CosFace"}
    for loss, name in (names | {"objectosphere": "Objectosphere"}).items():
        width = 2 if loss == "objectosphere" else 32
        for kind, images in unknowns.items():
            yield Claim(
                f"{name} rejects {images} better than softmax",
                "AUROC is {first}%, and {second}% under softmax",
                against_softmax(runs, loss, width, f"{kind}_auroc"),
                sign=+1,
                accuracy=True,
                setting=f"Small network on six MNIST digits, {width}-D features",
                studies=["unknowns"],
            )
    for kind, images in unknowns.items():
        yield Claim(
            f"Objectosphere gives {images} shorter features than softmax does",
            "Their length relative to known digits is {first}, and {second} under softmax",
            against_softmax(runs, "objectosphere", 2, f"{kind}_length"),
            sign=-1,
            setting="Small network on six MNIST digits, 2-D features",
            studies=["unknowns"],
        )


CLAIMS = {"unknowns": claims}


# The figures and tables

LABELS |= {
    "objectosphere": "Objectosphere",
    "entropic": "Objectosphere at λ = 0",
    "near_auroc": "Near AUROC (%)",
    "far_auroc": "Far AUROC (%)",
    "near_probability": "Near, by probability (%)",
    "near_distance": "Near, by distance (%)",
    "far_probability": "Far, by probability (%)",
    "far_distance": "Far, by distance (%)",
    "near_length": "Near / known length",
    "far_length": "Far / known length",
}
AUROCS = ["near_probability", "near_distance", "far_probability", "far_distance"]
GROUPS = {"known": "Known digits", "near": "Near unknowns", "far": "Far unknowns"}


@plots.style.styled
def examples(seed, count=12, width=plots.style.WIDTH):
    """A row of images of each kind."""
    images, labels = digits(seed)[1][:]
    rows = {
        GROUPS["known"]: images[labels != NO_CLASS],
        GROUPS["near"]: images[labels == NO_CLASS],
        GROUPS["far"]: letters(),
        "Background": drawings()[::250],
    }
    tiles = np.stack([row[:count, 0] for row in rows.values()])
    tiles = np.pad(tiles, [(0, 0), (0, 0), (3, 3), (3, 3)])
    figure = plots.style.page(1.6, width)
    figure.for_phones = lambda: examples(seed, 5, plots.style.PHONE_WIDTH)
    axes = figure.add_subplot()
    axes.imshow(np.vstack([np.hstack(row) for row in tiles]), "gray_r")
    axes.set_xticks([])
    axes.set_yticks(34 * (np.arange(len(rows)) + 0.5), rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@plots.style.styled
def lengths(runs):
    """For each run, histograms of the lengths of its test features."""
    looks = {
        "known": {"color": "#9db4c8", "histtype": "stepfilled"},
        "near": {"color": "#222222", "histtype": "step"},
        "far": {"color": "#c4380b", "histtype": "step", "linestyle": "--"},
    }
    figure, panels = plots.style.panels(len(runs), height=1.9)
    for axes, run in zip(panels, runs, strict=True):
        found = {name: np.linalg.norm(x, axis=1) for name, x in groups(run).items()}
        bins = np.linspace(0, 1.05 * max(length.max() for length in found.values()), 41)
        for name, length in found.items():
            percent = np.full(len(length), 100 / len(length))
            axes.hist(length, bins, weights=percent, label=GROUPS[name], **looks[name])
        axes.set(
            title=label(run.name), xlabel="Length of the feature", ylabel="Images (%)"
        )
    panels[-1].legend()
    return figure


def choices():
    """`TUNED` as a table."""
    rows = []
    for (loss, width), (settings, score) in TUNED.items():
        if loss in TRIALS:
            chosen = ", ".join(
                f"{label(name)} = {value:g}" for name, value in settings.items()
            )
            rows.append({"width": width, "loss": loss, "Setting": chosen, "Score": score})
    return pd.DataFrame(rows).set_index(["width", "loss"])


def by_each_score():
    """A table for each kind of unknown, by its caption."""
    runs, tables = scored(), {}
    for kind in ("near", "far"):
        caption = f"{GROUPS[kind]}: AUROC by each score. ± gives the 95% interval. "
        tables[caption + records.label("unknowns")] = stats.summary(
            runs, ["loss", "width"], [f"{kind}_probability", f"{kind}_distance"]
        )
    return tables


def gains():
    """At each width, for near and far unknowns: each loss's AUROC minus that of softmax."""
    runs = scored()
    return {
        f"{GROUPS[kind]}, width {width}": {
            loss: against_softmax(runs, loss, width, f"{kind}_auroc").difference
            for loss in runs.loss.unique()
            if loss != "softmax"
        }
        for width in WIDTHS
        for kind in ("near", "far")
    }
