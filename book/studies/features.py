"""Softmax, center and triplet loss on MNIST: studies, claims, and the chapters' own figures."""

from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from lossbook import losses, mnist, stats
from lossbook.evidence import Claim, compare, compare_seeds, grid, records
from lossbook.labels import label
from lossbook.mnist import batches
from lossbook.plots import features as draw
from lossbook.plots import style
from lossbook.runs import Run, as_arrays, status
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


# Captions and tables

NETWORKS = {
    "small": "small network",
    "lenets++": "LeNets++",
    "conv4": "four-layer network",
    "resnet": "small ResNet",
    "head": "one hidden layer",
}


def recorded(*studies):
    """The end of a caption: what ± means, and which studies, of how many seeds, are shown."""
    return "± gives the 95% interval. " + records.label(*studies)


def seeds_of(runs):
    seeds = list(dict.fromkeys(run.settings["seed"] for run in runs))
    if len(seeds) == 1:
        return f"seed {seeds[0]}."
    return f"{len(seeds)} seeds, with 95% intervals."


def live(runs):
    """A sentence for a caption: what these live runs were trained on, and for how long."""
    settings = runs[0].settings
    data = label(Path(settings.get("dataset", "mnist")).name)
    parts = [f"Trained live on {data}"]
    if "images" in settings:
        parts.append(f"{settings['images']:,} images")
    if "network" in settings:
        parts.append(NETWORKS.get(settings["network"], settings["network"]))
    if "steps" in settings:
        parts.append(f"{settings['steps']:,} steps")
    else:
        parts.append(f"{settings['epochs']:.3g} epoch{'s' * (settings['epochs'] != 1)}")
    return ", ".join([*parts, seeds_of(runs)])


def scores(runs, measures):
    """These measures, or those that take their place where the test set holds other classes."""
    if draw.has_new_classes(runs[0]):
        return ["one_shot_error", "pair_auroc", "raw_pair_auroc", "within_between"]
    return measures + ["auroc"] * any("auroc" in run.arrays for run in runs)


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


def pair_distances():
    """Mean squared distances under triplet loss, for each recorded run of LeNets++."""
    columns = {
        "positive_start": "Within, before",
        "positive_last": "Within, after",
        "negative_start": "Between, before",
        "negative_last": "Between, after",
    }
    runs = where(records.table("lenets"), loss="triplet")
    runs = runs.assign(Features=runs.normalize.map({True: "Circle", False: "Plane"}))
    return runs.set_index(["Features", "seed"])[list(columns)].rename(columns=columns)


def script_run(config, features, labels, centers, accuracy):
    """What the script of `training_loop` returns, as a run that the book can draw."""
    settings = {
        "loss": "center",
        "seed": config.seed,
        "lam": config.lam,
        "epochs": config.epochs,
    }
    diverged = not features.isfinite().all()
    ended = status(diverged, score=accuracy, chance=mnist.measures.chance(labels.numpy()))
    arrays = {
        "status": ended,
        "accuracy": np.nan if diverged else accuracy,
        "centers": centers,
    }
    arrays |= {"test_features": features, "test_labels": labels}
    return Run(settings, as_arrays(arrays), config.objective().title())


# Figures


@style.styled
def petals(run):
    """Training and test features, side by side, in the same plane."""
    if draw.has_new_classes(run):  # It has no training features.
        return draw.feature_grid([run], title="Test images, of new classes")
    figure, panels = draw.squares(2)
    for axes, part, title in zip(
        panels, ["train", "test"], ["Training", "Test"], strict=True
    ):
        style.set_title(axes, f"{title} images")
        if style.flag(axes, run.status):
            plane = draw.Plane(run["train_features"])
            x, labels = run[f"{part}_features"], run[f"{part}_labels"]
            draw.scatter(axes, x, labels, run.classes, plane=plane)
    return draw.share_axis_names(figure)


@style.styled
def formation(run):
    """The same test images at each snapshot of training, in the plane of the last."""
    if run.status == "diverged":
        return draw.feature_grid([run])
    snapshots = run["snapshots"]
    plane, labels = draw.Plane(snapshots[-1]), run["test_labels"][: snapshots.shape[1]]
    has_centers = run.centers is not None and not draw.has_new_classes(run)
    figure, panels = draw.squares(len(snapshots))
    style.flag(panels[-1], run.status)
    for index, axes in enumerate(panels):
        style.set_title(axes, f"After step {run['snapshot_steps'][index]}")
        centers = run["snapshot_centers"][index] if has_centers else None
        draw.scatter(axes, snapshots[index], labels, run.classes, centers, plane)
    return draw.share_axis_names(figure)


@style.styled
def centers_and_means(run):
    """Training features, with each learned centre and each class's true mean."""
    figure, [axes] = draw.squares(1)
    if style.flag(axes, run.status):
        x, plane = run["train_features"], draw.Plane(run["train_features"])
        draw.scatter(axes, x, run["train_labels"], run.classes, run["centers"], plane)
        centers, means = plane.place(run["centers"]), plane.place(run["class_means"])
        dots = axes.plot(*centers.T, "o", ms=7, mfc="white", mec="black", zorder=4.6)
        crosses = axes.plot(*means.T, "k+", ms=5, zorder=4.7)
        names = ["Centre, from mini-batches", "Mean of all training images"]
        style.legend(figure, dots + crosses, names)
    return figure


def center_path(run, alpha, label_noise, steps=200):
    """The centre update alone, on the frozen features of a finished run.

    Returns the first class's centre after each batch, (steps, width), starting at its true mean.
    """
    generator = torch.Generator().manual_seed(0)
    classes, width = run["class_means"].shape
    features = torch.from_numpy(run["train_features"])
    labels = batches.mislabel(
        torch.from_numpy(run["train_labels"]), classes, label_noise, generator
    )
    loss = losses.CenterLoss(classes, width, alpha)
    loss.centers.copy_(torch.from_numpy(run["class_means"]))
    path = []
    for rows in islice(
        batches.shuffled(len(labels), run.settings["batch_size"], generator), steps
    ):
        loss.update(features[rows], labels[rows])
        path.append(loss.centers[0].clone())
    return torch.stack(path).numpy()


@style.styled
def center_paths(paths, mean):
    """Where one centre (steps, width) went under each condition, and its true `mean` (width,)."""
    visited = np.vstack([*paths.values(), mean])
    plane = draw.Plane(visited)
    across, up = plane.axis_names(visited)
    figure, panels = draw.squares(len(paths), columns=3)
    for axes, (title, path) in zip(panels, paths.items(), strict=True):
        style.set_title(axes, title)
        axes.plot(*plane.place(path).T, color=style.BLUE, linewidth=0.5)
        axes.set(xlabel=across, ylabel="Step" if plane.width == 1 else up)
        if plane.width == 1:
            axes.axvline(mean[0], color="black", linewidth=0.8)
            axes.sharex(panels[0])
        else:
            axes.plot(*plane.place(mean), "k+", markersize=9)
            draw.square(axes, plane.place(visited))
        axes.locator_params(axis="x", nbins=2)
    return draw.share_axis_names(figure)


@style.styled
def pair_histograms(run):
    """Squared distances of pairs of test images, at a run's first snapshot and at its last."""
    labels = run["test_labels"][: run["snapshots"].shape[1]]
    figure, panels = style.panels(2, height=2.4)
    for axes, index in zip(panels, (0, -1), strict=True):
        x = run["snapshots"][index]
        same, different = mnist.measures.pair_distances(x, labels)
        bins = np.histogram_bin_edges(np.concatenate([same, different]).astype(float), 40)
        groups = {"Same class": same, "Different classes": different}
        style.two_histograms(axes, groups, bins, "percent")
        style.set_title(axes, f"After step {run['snapshot_steps'][index]}")
        axes.set(xlabel="Squared distance", ylabel="Pairs (%)")
    style.legend(figure, *panels[0].get_legend_handles_labels())
    style.flag(panels[-1], run.status)
    return figure


@style.styled
def collapse(runs):
    """The loss of each triplet run against the margin, and the last run's features."""
    figure, (curves, plane) = style.panels(2, height=3.1)
    names = [f"{run.settings['mining'].capitalize()} mining" for run in runs]
    for run, name, colour in zip(runs, names, style.method_colours(names), strict=True):
        if run.status != "diverged":
            curves.plot(run["loss_curve"], color=colour, label=name)
    margin = runs[0].settings["margin"]
    curves.axhline(margin, color="black", linewidth=0.8, linestyle="--", label="Margin")
    curves.set(xlabel="Training step", ylabel="Triplet loss", ylim=(0, 3 * margin))
    style.legend(figure, *curves.get_legend_handles_labels())
    style.set_title(plane, names[-1])
    draw.draw_run(plane, runs[-1])
    return figure
