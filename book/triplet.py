# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Triplet loss
#
# Can a network learn useful features with no classifier at all? [FaceNet (Schroff et al.,
# 2015)](references.md#schroff-et-al-2015) trains on distances directly. Take an *anchor* image, a
# *positive* of the same class and a *negative* of another, and ask that the positive be nearer to
# the anchor than the negative is, by a margin.
#
# On MNIST it works: **distances within classes shrink relative to those between classes**, and
# accuracy is only a little below a classifier's. But training on the hardest triplets alone
# collapses the features to a point.

# %% tags=["hide-input"]
import torch

from lossbook import evidence, losses, mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import records
from lossbook.runs import table

chapter = Chapter("triplet", mnist.Config, loss="triplet")
topic = evidence.topic("features")  # book/studies/features.py

# %% tags=["parameters"]
margin = 0.2  # how much nearer the positive must be, in squared distance
mining = "semi-hard"  # semi-hard, all or hardest
normalize = True  # scale features to unit length: in 2-D, onto a circle
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
size = 28  # the side to which images are resized, in pixels
augment = None  # None, or flip_crop for random flips and crops of training images
width = 2  # the number of feature dimensions
network = "small"  # small, lenets++, conv4 or resnet
epochs = None  # passes over the images; None takes the schedule's default
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = None  # the most training images to use, and test images; None takes all
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also make the runs that only illustrate, and the replays
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["remove-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The loss
#
# With $d$ the *squared* distance between two feature vectors and $m$ the margin, a triplet of anchor
# $a$, positive $p$ and negative $n$ costs
#
# $$
# \max\big(0,\; d(a, p) - d(a, n) + m\big).
# $$
#
# A batch holds many triplets, and most soon cost nothing. *Mining* chooses the ones to
# average over.
#
# | Mining | Mean over |
# |---|---|
# | `semi-hard` | Triplets in the right order but inside the margin: $d(a,p) < d(a,n) < d(a,p) + m$ |
# | `all` | Every triplet |
# | `hardest` | Each anchor, with its farthest positive and its nearest negative |
#
# Written plainly, the loss is a loop over the triplets.


# %%
def plain_triplet_loss(x, labels, margin, mining):
    d = (x[:, None] - x).square().sum(dim=2)
    images, costs = range(len(x)), []
    for a in images:
        positives = [d[a, i] for i in images if labels[i] == labels[a] and i != a]
        negatives = [d[a, i] for i in images if labels[i] != labels[a]]
        if mining == "hardest" and positives and negatives:
            positives, negatives = [max(positives)], [min(negatives)]
        for d_ap in positives:
            for d_an in negatives:
                if mining != "semi-hard" or d_ap < d_an < d_ap + margin:
                    costs.append(torch.relu(d_ap - d_an + margin))
    return sum(costs) / max(len(costs), 1)


# %% [markdown]
# Check it by hand, on a line, with a margin of 4. Two images of one class lie at 0 and 1, and a
# negative lies at 2. With the anchor at 0, the cost is $1 - 4 + 4 = 1$. With the anchor at 1, it is
# $1 - 1 + 4 = 4$, but that triplet is not semi-hard, as its negative is no further than its
# positive.

# %%
points, labels = torch.tensor([[0.0], [1.0], [2.0]]), torch.tensor([0, 0, 1])
for rule in ("semi-hard", "all", "hardest"):
    print(f"{rule:>9}: {plain_triplet_loss(points, labels, margin=4, mining=rule):g}")

# %% [markdown]
# ## The same loss, fast
#
# The number of triplets grows with the cube of the batch size, so the loop is too slow to train
# with. Instead, sort each anchor's negatives by distance. The negatives that count for a positive
# are then consecutive, and their $k$ costs add up to
#
# $$
# k \, \big(d(a, p) + m\big) - \sum_{\text{those } n} d(a, n).
# $$
#
# A binary search finds the first and the last of them, and a cumulative sum gives the second term.

# %% tags=["remove-input"]
show.source(losses.triplet_loss)

# %% [markdown]
# On random points, the two forms agree in value and in gradient.

# %%
generator = torch.Generator().manual_seed(0)
points = torch.randn(20, 2, generator=generator, dtype=torch.double, requires_grad=True)
labels = torch.randint(4, [20], generator=generator)
for rule in ("semi-hard", "all", "hardest"):
    plain = plain_triplet_loss(points, labels, margin=1, mining=rule)
    fast = losses.triplet_loss(points, labels, margin=1, mining=rule, normalize=False)
    gap = torch.autograd.grad(plain - fast, points)[0].abs().max()
    print(f"{rule:>9}: plain {plain:.6f}, fast {fast:.6f}, gradients within {gap:.0e}")

# %% [markdown]
# ## The circle and the plane
#
# FaceNet scales every feature vector to unit length. In 2-D that leaves only a circle, on which ten
# evenly spaced classes are just $d = 2 - 2\cos 36° \approx 0.38$ from their neighbours. So we also train
# with features that are free in the plane.

# %%
configs = p.configs(mnist.Config, loss="triplet", replay=p.demos)
other = [configs[0].replace(normalize=not p.normalize)] if p.demos else []
runs = mnist.train_all(configs + other)
results = chapter.results(runs[: len(configs)])
run = runs[0]

# %% tags=["hide-input"]
pictured = [run, *runs[len(configs) :]]
chapter.figure(
    plots.features.feature_grid(pictured),
    "circle_and_plane",
    caption="Test features under triplet loss. " + topic.live(pictured),
    alt="Scatter plots of features by class, one for each run of triplet loss",
    slider=plots.sliders.replay_slider(pictured) if p.demos else None,
)
measures = ["nearest_center_accuracy", "knn_accuracy", "within_between"]
chapter.table(
    stats.summary(table(runs), ["normalize"], topic.scores(runs, measures)),
    "measures",
    "Test scores under triplet loss. " + topic.live(runs),
)

# %% [markdown]
# With no classifier, we [measure](softmax.ipynb#measuring-the-spread) accuracy by the nearest class
# mean, and by a vote of the five nearest training images (5-NN).
#
# ## Three losses, side by side

# %% tags=["hide-input"]
if p.demos:
    earlier = [configs[0].replace(loss=name) for name in ("softmax", "center")]
    chapter.replay(
        [*mnist.train_all(earlier), run],
        "side_by_side",
        "Test features during training, from the same weights and on the same batches. "
        "White dots are the centres. " + topic.live([run]),
    )

# %% [markdown]
# [Softmax loss](softmax.ipynb) and [center loss](center_loss.ipynb) start with the same classifier,
# so compare the directions of their classes. Triplet loss has only distances to go by.
#
# ## Positive and negative pairs

# %% tags=["hide-input"]
if run.status != "diverged":
    chapter.figure(
        topic.pair_histograms(run),
        "pair_distances",
        caption="Distances between pairs of test images, early in training with triplet "
        "loss and at its end. " + topic.live([run]),
        alt="Histograms of squared distance, for pairs of one class and of different classes",
    )

# %% [markdown]
# Once the two histograms separate, one threshold on distance tells whether two images are of the same
# class. That is how FaceNet verifies a face.
#
# ## Why hardest mining collapses
#
# The hardest triplets look the most instructive. But early in training, an anchor's farthest
# positive is nearly always further than its nearest negative, so $d(a,p) - d(a,n) > 0$. The
# quickest way to lower that difference is to shrink *all* distances. In the end every image is at
# one point, the loss equals the margin, and the gradient is zero. A semi-hard triplet has
# $d(a,p) - d(a,n) < 0$, so shrinking would only raise its cost.

# %% tags=["hide-input"]
if p.demos:
    brief = configs[0].replace(epochs=min(run.settings["epochs"], 0.5), replay=False)
    pair = mnist.train_all(
        brief.replace(mining=rule) for rule in ("semi-hard", "hardest")
    )
    chapter.figure(
        topic.collapse(pair),
        "collapse",
        caption="Triplet loss during training under two kinds of mining, and the test "
        "features after hardest mining. " + topic.live(pair),
        alt="Loss curves for semi-hard and hardest mining, and the features of the hardest run",
    )

# %% [markdown]
# A loss that stays flat at the margin is the sign of collapse. We mark a run as *collapsed* when over
# an eighth of the pairs from different classes are closer than a tenth of the margin. Its plot is then
# magnified.
#
# ## Margin and mining, across seeds

# %% tags=["hide-input", "recorded"]
chapter.table(
    stats.summary(records.table("triplet_mining"), ["mining", "margin"], measures),
    "mining",
    "Triplet loss on the unit circle: small network on MNIST. "
    + topic.recorded("triplet_mining"),
)

# %% [markdown]
# Hardest mining collapses with every seed. A margin of 0.8 fails in another way: ten classes cannot
# all be that far apart on a circle, so the clusters stay tight but some merge, and accuracy drops.
# Averaging over all triplets is less accurate than semi-hard mining with each seed, and far less
# with one of them.
#
# ## With a larger network
#
# Here every loss trains LeNets++, from the paper on center loss, with the same seeds.

# %% tags=["hide-input", "recorded"]
three = [run for run in records.load("lenets") if run.settings.get("lam", 0) in (0, 0.1)]
chapter.figure(
    plots.features.feature_grid([run for run in three if run.settings["seed"] == 0]),
    "three_losses",
    caption="Test features of LeNets++ on MNIST, 2 epochs, seed 0. Recorded in the study "
    "lenets.",
    alt="Petals under softmax, dots under center loss, and arcs or blobs under triplet loss",
)
named = table(run.described(loss=run.name) for run in three)
chapter.table(
    stats.summary(named, ["loss"], ["accuracy", *measures]),
    "three_losses",
    "Test scores of LeNets++ on MNIST, 2 epochs. " + topic.recorded("lenets"),
)

# %% [markdown]
# Nearest-centre accuracy is unfair to the elongated classes of softmax loss. By 5-NN accuracy, triplet
# loss is a little behind, and more so in the plane.
#
# The run in the plane has a quarter of the others' learning rate, which may be why. At a higher rate
# its features grow without bound: a semi-hard triplet costs less when every distance grows, and
# LeNets++ has no normalisation layer to stop that.
#
# ## Judging the claim
#
# FaceNet claims that distances fall within classes and grow between them.

# %% tags=["hide-input", "recorded"]
chapter.table(
    topic.pair_distances(),
    "pair_distances",
    "Mean squared distance between test images, within and between classes, before and "
    "after training LeNets++ on MNIST. Recorded in the study lenets.",
)

# %% [markdown]
# Read literally, the claim fails in the plane. An untrained network puts all the images close
# together, so the distances within classes *rise*, with every seed. On the circle they rise with one
# seed, and any even layout gives nearly the same mean distance between classes.
#
# So, after seeing the first results, we chose to judge the ratio of the two distances, which ignores scale.
#
# ## Verdicts

# %% tags=["remove-input", "recorded"]
chapter.table(
    evidence.verdicts(topic.triplet_claims()).drop(columns="tested on"),
    "verdicts",
    "FaceNet's claim, tested with LeNets++ on MNIST. " + topic.recorded("lenets"),
)
show.source(topic.triplet_claims, folded="How the claims are computed")

# %% [markdown]
# [One rule](evidence.ipynb#the-rule-for-verdicts) gives each verdict. FaceNet works on faces, in many
# dimensions, so these runs show only the mechanism: see [Departures](departures.md#triplet-loss).
#
# ## Exercises
#
# **1.** Put every feature at the same point. What is the loss under each kind of mining, and what
# is its gradient?
#
# <details><summary>Solution</summary>
#
# `all` and `hardest` give the margin. `semi-hard` finds no triplet and gives 0. Every gradient is
# zero, so no kind of mining can recover from a full collapse.
#
# ```python
# import torch
#
# from lossbook.losses import triplet_loss
#
# x = torch.ones(4, 2, requires_grad=True)
# for rule in ("semi-hard", "all", "hardest"):
#     loss = triplet_loss(x, torch.tensor([0, 0, 1, 1]), mining=rule)
#     print(rule, loss.item(), torch.autograd.grad(loss, x)[0].abs().max().item())
# ```
#
# </details>
#
# **2.** Ten classes on the circle cannot meet a margin of 2. Does that margin harm the plane too?
#
# <details><summary>Solution</summary>
#
# ```bash
# papermill book/triplet.ipynb out.ipynb -p margin 2 -p normalize false -p epochs 1
# ```
#
# Hardly. In the plane the network can meet any margin by scaling its features up. The panel for the
# circle shows what happens when it cannot.
#
# </details>
