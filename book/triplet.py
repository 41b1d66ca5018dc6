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
# Softmax and center loss both need a classifier. [FaceNet (Schroff et al.,
# 2015)](references.md#schroff-et-al-2015) does without one, and trains on distances directly. Take
# an *anchor* image, a *positive* of the same class and a *negative* of another, and ask that the
# positive be the nearer by a margin. The claim: **distances fall within classes and grow between
# them.**

# %% tags=["hide-input"]
import torch

from lossbook import losses, mnist, plots, show, stats
from lossbook.chapter import Chapter
from lossbook.evidence import claims, records
from lossbook.runs import table

chapter = Chapter("triplet")

# %% tags=["parameters"]
margin = 0.2  # how much nearer the positive must be, in squared distance
mining = "semi-hard"  # semi-hard, all or hardest
normalize = True  # scale features to unit length: in 2-D, onto a circle
dataset = "mnist"  # mnist, fashion, or the path of class folders, idx files or an .npz
width = 2  # the number of feature dimensions
network = "small"  # small or lenets++
epochs = None  # passes over the images; None takes the schedule's default
lr = None  # peak learning rate; None takes the schedule's default
batch_size = 128  # images in a step
images = None  # the most training images to use, and test images; None takes all
seeds = [0]  # one run for each; pictures show the first
device = "auto"  # auto, cpu, cuda, cuda:N or mps
demos = True  # also make the runs that only illustrate, and the replays
figure_format = "png"  # png, pdf or svg, for the figures in out_dir
out_dir = None  # a folder for the figures, the tables and results.csv

# %% tags=["hide-input"]
p = chapter.check(globals())

# %% [markdown]
# ## The loss
#
# With $d$ the *squared* distance between two features and $m$ the margin, a triplet of anchor $a$,
# positive $p$ and negative $n$ costs
#
# $$
# \max\big(0,\; d(a, p) - d(a, n) + m\big).
# $$
#
# A batch holds a vast number of triplets, and most soon cost nothing. *Mining* chooses the ones to
# average over.
#
# | `mining` | Mean over |
# |---|---|
# | `semi-hard` | Triplets in the right order but inside the margin: $d(a,p) < d(a,n) < d(a,p) + m$ |
# | `all` | Every triplet |
# | `hardest` | Each anchor, with its farthest positive and its nearest negative |
#
# Written plainly, the loss is a loop over the triplets.


# %%
def plain_triplet_loss(x, labels, margin, mining):
    # d[i, j] is the squared distance from i to j.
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
# with. The way out is to sort each anchor's negatives by distance. The negatives that count for a
# positive are then one unbroken stretch of that row, and their $k$ costs add up to
#
# $$
# k \, \big(d(a, p) + m\big) - \sum_{n \text{ in the stretch}} d(a, n).
# $$
#
# A binary search finds the ends of the stretch, and a running sum along the row gives the last
# term. No triplet is ever listed.

# %% tags=["remove-input"]
show.source(losses.triplet_loss)

# %% [markdown]
# The two forms should agree on any batch, in value and in gradient. Try them on random points.

# %%
generator = torch.Generator().manual_seed(0)
points = torch.randn(20, 2, generator=generator, dtype=torch.double, requires_grad=True)
labels = torch.randint(4, [20], generator=generator)
for rule in ("semi-hard", "all", "hardest"):
    plain = plain_triplet_loss(points, labels, margin=1, mining=rule)
    fast = losses.triplet_loss(points, labels, margin=1, mining=rule, normalize=False)
    [gap] = torch.autograd.grad(plain - fast, points)
    print(
        f"{rule:>9}: plain {plain:.6f}, fast {fast:.6f}, gradients within {gap.abs().max():.0e}"
    )

# %% [markdown]
# ## The circle and the plane
#
# FaceNet scales every feature to unit length. In 2-D that leaves only a circle, on which ten evenly
# spaced classes are only $d = 2 - 2\cos 36° \approx 0.38$ from their neighbours. So we also train
# with `normalize = False`, which leaves the features free in the plane.

# %%
asked = p.configs(mnist.Config, loss="triplet", replay=p.demos)
other = [asked[0].replace(normalize=not p.normalize)] if p.demos else []
runs = mnist.train_all(asked + other)
results = chapter.results(runs[: len(asked)])
run = runs[0]

# %% tags=["hide-input"]
pictured = [run, *runs[len(asked) :]]
chapter.figure(
    plots.features.feature_grid(pictured),
    "circle_and_plane",
    caption="Test features under triplet loss, trained live.",
    alt="Scatter plots of features by class, one for each run of triplet loss",
    slider=plots.sliders.replay_slider(pictured) if p.demos else None,
)
measures = ["nearest_center_accuracy", "knn_accuracy", "within_between"]
chapter.table(stats.summary(table(runs), ["normalize"], measures), "measures", "Live.")

# %% [markdown]
# On a circle, a class can only be an arc with two neighbours. Without unit length, look at where the
# classes sit: with no classifier, nothing ties them to a ring around the origin. There is no
# `accuracy` either, so we score by the nearest class mean and by nearest neighbours.
#
# ## Three losses, side by side
#
# Here are softmax, center and triplet loss, from the same start and on the same batches. On the
# website, play them together. Point at a dot, or tap it, to find the same image in all three.

# %% tags=["hide-input"]
if p.demos:
    earlier = mnist.train_all(
        asked[0].replace(loss=name) for name in ("softmax", "center")
    )
    chapter.replay(
        [*earlier, run],
        "side_by_side",
        "Test features during three live runs. White dots are centres. "
        "At width 2, the tint is the class that a classifier would give a point.",
    )

# %% [markdown]
# Softmax and center loss start with the same classifier, so compare the directions that their
# classes take. Triplet loss has only distances to go by, and finds an order of its own.
#
# ## Positive and negative pairs

# %% tags=["hide-input"]
if run.status != "diverged":
    chapter.figure(
        plots.features.pair_histograms(
            mnist.measures.pairs_early_and_late(run), run.status
        ),
        "pair_distances",
        caption="Distances between pairs of test images, early in the live run and at its end.",
        alt="Histograms of squared distance, for pairs of one class and of different classes",
    )

# %% [markdown]
# Look at the overlap. Where the two histograms part, a single threshold on distance answers "are
# these the same?", which is how FaceNet verifies a face.
#
# ## Why hardest mining collapses
#
# The hardest triplets look the most instructive. But early in training, an anchor's farthest
# positive is nearly always further than its nearest negative, so $d(a,p) - d(a,n) > 0$. The
# quickest way to lower a positive difference of distances is to shrink *all* distances. At the end
# of that road every image is at one point, the loss equals the margin, and the gradient is zero.
#
# A semi-hard triplet has $d(a,p) - d(a,n) < 0$, so shrinking would only raise its cost.

# %% tags=["hide-input"]
if p.demos:
    brief = asked[0].replace(epochs=min(run.settings["epochs"], 0.5), replay=False)
    pair = mnist.train_all(
        brief.replace(mining=rule) for rule in ("semi-hard", "hardest")
    )
    chapter.figure(
        plots.features.curves_and_features(
            {run.settings["mining"]: run for run in pair}, p.margin, "margin"
        ),
        "collapse",
        caption="Left: the loss in two brief live runs. Right: test features after hardest mining.",
        alt="Loss curves for semi-hard and hardest mining, and the features of the hardest run",
    )

# %% [markdown]
# A loss that sits flat on the margin is the sign of collapse. The axes zoom in on whatever is left,
# so a speck can look like a line: read the span that is printed under a collapsed panel. The book
# marks a triplet run as *collapsed* when more than an eighth of the pairs from different classes
# are closer together than a tenth of the margin. That also catches a run whose classes pile up on a
# few points.
#
# ## Margin and mining, across seeds

# %% tags=["hide-input", "recorded"]
chapter.table(
    stats.summary(records.table("triplet_mining"), ["mining", "margin"], measures),
    "mining",
    "The small network, on the circle. " + records.label("triplet_mining"),
)

# %% [markdown]
# Hardest mining collapses with every seed. A margin that is too wide fails in another way. Ten
# classes cannot all be that far apart on a circle, so some are merged: the clusters stay tight, and
# accuracy drops. `all` is less reliable than semi-hard mining, as its wide interval shows.
#
# ## The three losses at Wen's scale
#
# The recorded study gives every loss the same network, Wen's LeNets++, with the same seeds and two
# epochs of our short recipe. Only triplet loss in the plane differs: it takes a quarter of the
# learning rate.

# %% tags=["hide-input", "recorded"]
three = [run for run in records.load("lenets") if run.settings.get("lam", 0) in (0, 0.1)]
chapter.figure(
    plots.features.feature_grid([run for run in three if run.settings["seed"] == 0]),
    "three_losses",
    caption="Test features of LeNets++, from the first seed. " + records.label("lenets"),
    alt="Softmax draws petals, center loss draws dots on a ring, and triplet loss draws arcs on "
    "the circle or blobs in the plane",
)
named = table(run.described(loss=run.name) for run in three)
chapter.table(
    stats.summary(named, ["loss"], ["accuracy", *measures]),
    "three_losses",
    "The same, over all the seeds.",
)

# %% [markdown]
# Nearest-centre accuracy is unfair to the long petals of softmax, so compare by `knn_accuracy` too.
# On that measure triplet loss is a little behind, and more so in the plane, where the smaller rate
# may be the cause. But the losses differ in the shape of the classes far more than in how many
# images they get right.
#
# Why the smaller rate? A semi-hard triplet always costs less when every distance grows, and no
# layer of LeNets++ normalises its scale. In a trial at twice this rate, its features grew without
# bound. On the circle, distances cannot grow in that way.
#
# ## Verdicts
#
# Read literally, the claim is about two distances. Here they are, before training and after it.

# %% tags=["hide-input", "recorded"]
triplets = table(
    run.described(loss=run.name) for run in records.load("lenets", loss="triplet")
)
distances = {
    "positive_start": "within, before",
    "positive_last": "within, after",
    "negative_start": "between, before",
    "negative_last": "between, after",
}
chapter.table(
    triplets.set_index(["loss", "seed"])[list(distances)].rename(columns=distances),
    "pair_distances",
    "Mean squared distances of pairs of test images, within a class and between classes. "
    + records.label("lenets"),
)

# %% [markdown]
# Neither distance is a fair test alone. An untrained network puts all the images close together, so
# in the plane the distances within classes *rise* too, along with everything else. They can rise
# on the circle as well. And there, every layout that is balanced about the origin has
# nearly the same mean distance between classes, so that number says little about how good it is.
#
# So we judge the claim free of scale: by the distance within classes over the distance between
# them, trained against untrained. We made this rule after we had seen the first results.

# %% tags=["hide-input", "recorded"]
chapter.table(
    claims.table(claims.features.triplet()),
    "verdicts",
    "Computed from LeNets++. " + records.label("lenets"),
)

# %% [markdown]
# FaceNet works in many dimensions, on faces, with batches of about 1,800. Two dimensions are far
# more cramped, so take these as pictures of the mechanism. See
# [Departures](departures.md#triplet-loss).
#
# ## Exercises
#
# **1.** Put every feature at the same point. What is the loss under each kind of mining, and what
# is its gradient?
#
# <details><summary>Solution</summary>
#
# `all` and `hardest` give the margin. `semi-hard` finds no triplet and gives 0. Every gradient is
# zero, so no rule can climb out of a full collapse.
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
# **2.** A margin of 2 cannot be met by ten classes on the circle. Does it harm the free plane too?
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
